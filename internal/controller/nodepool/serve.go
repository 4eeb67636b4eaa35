package nodepool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/validation"
)

// serve has the spec's configuration served. Where a part of the spec is wrong, the last good one stays.
func (p *pass) serve(ctx context.Context) error {
	next := p.served
	releaseIsGood := p.admitRelease(&next)
	configIsGood, err := p.readConfig(ctx, &next)
	// An edit of both the release and the rest is to roll the nodes once.
	reading := meta.IsStatusConditionPresentAndEqual(p.pool.Status.Conditions, v1beta1.ValidReleaseImage, metav1.ConditionUnknown)
	if err != nil || p.paused || reading || len(validation.Pool(&p.pool.Spec).Unsupported) > 0 || !p.serving && (!releaseIsGood || !configIsGood) {
		return err
	}
	config := p.plane.Config(next)
	due, err := p.secrets.Keep(ctx, next, config, time.Now())
	if apierrors.IsAlreadyExists(err) {
		return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Recheck: 3 * time.Second, Err: fmt.Errorf("%w\n  that Secret is another's: delete or rename it", err)}
	} else if err != nil {
		return err
	}
	p.served, p.serving, p.next = next, true, due
	status := &p.pool.Status.Hangar
	status.ConfigHash, status.KubernetesVersion, status.UserData = config.Hash(), next.Release.KubernetesVersion, &corev1.LocalObjectReference{Name: p.secrets.Beside()}
	return nil
}

func (p *pass) readConfig(ctx context.Context, into *bootstrap.Served) (bool, error) {
	custom, found, err := resolve.ReadPoolConfig(ctx, p.pool, resolve.LookupIn(p.Live, p.pool.Namespace))
	if err != nil {
		return false, err
	}
	wrong := slices.Concat(validation.Pool(&p.pool.Spec).Nodes, found.Malformed, found.Absent)
	if len(wrong) == 0 {
		into.Custom, into.Taints = custom, bootstrap.Taints(p.pool)
	} else if p.serving {
		wrong.Add("", "machines go on getting the last configuration that was valid", "")
	}
	p.conditions.Judge(v1beta1.ValidMachineConfig, v1beta1.ReasonValidationFailed, "the configuration is valid", wrong.Err())
	return len(wrong) == 0, nil
}

// admitRelease takes the spec's release if it can be had, and its kubelet suits the API server.
func (p *pass) admitRelease(into *bootstrap.Served) bool {
	if !p.pinRelease() {
		p.conditions.Unknown(v1beta1.SupportedVersionSkew, "the release is not known yet")
		return false
	}
	release, hcp := p.pool.Status.Hangar.Release, p.plane.Object
	controlPlane := cmp.Or(p.plane.Record.Committed(), &v1beta1.RunningRelease{Release: hcp.Spec.Hangar.Release}).Release
	err := validation.WorkerRelease(release, controlPlane)
	if p.conditions.Judge(v1beta1.SupportedVersionSkew, v1beta1.ReasonUnsupportedSkew, "the kubelet suits the API server", err); err == nil {
		into.Release = release
	}
	return err == nil
}

// pinRelease asks a registry once for each spec. What it found stands, so that a pool that was valid
// does not turn invalid because the operator restarted while a registry was away.
func (p *pass) pinRelease() bool {
	spec, pinned := p.pool.Spec.DeepCopy(), &p.pool.Status.Hangar.Release
	known := pinned.ReleaseImage == spec.Release.Image
	if c := meta.FindStatusCondition(p.pool.Status.Conditions, v1beta1.ValidArchPlatform); known && c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == p.pool.Generation {
		p.releases.Forget(p.key)
		return true
	}
	// A tag may have moved since it was pinned.
	request := p.plane.Request(spec.Release.Image)
	if hcp := p.plane.Object; known {
		request.Image = pinned.Image
	} else if request.Image == hcp.Spec.ReleaseImage {
		request.Image = hcp.Spec.Hangar.Release.Image
	}
	input, _ := json.Marshal([]any{request, spec.Release, spec.HasMachines()})
	outcome := p.releases.Get(p.key, owned.Digest(input), func(ctx context.Context, _ func(string)) (resolve.PoolRelease, error) {
		found := p.Resolver.CheckPool(ctx, request, spec)
		return found, errors.Join(found.Images...)
	})
	switch {
	case outcome.Err != nil:
		p.conditions.Unknown(v1beta1.ValidArchPlatform, "the release cannot be read in full")
		p.conditions.Set(v1beta1.ValidReleaseImage, false, v1beta1.ReasonInvalidImage, "spec.release.image: "+problem.OneLine(outcome.Err))
	case outcome.Done:
		*pinned = outcome.Value.Release
		p.conditions.Fine(v1beta1.ValidReleaseImage, pinned.Image)
		p.conditions.Judge(v1beta1.ValidArchPlatform, v1beta1.ReasonValidationFailed, "the release has images for "+spec.Arch, outcome.Value.Architecture)
		return outcome.Value.Architecture == nil
	default:
		p.conditions.Unknown(v1beta1.ValidReleaseImage, "reading the release "+request.Image)
		p.conditions.Unknown(v1beta1.ValidArchPlatform, "reading the release "+request.Image)
	}
	return false
}
