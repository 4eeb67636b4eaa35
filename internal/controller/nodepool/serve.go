package nodepool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/validation"
)

// releaseTimeout leaves time to read all of a release's layers.
const releaseTimeout = 30 * time.Minute

// serve has the spec's configuration served. Where a part of the spec is wrong, the last good one stays.
func (s *scope) serve(ctx context.Context) error {
	next := s.served
	releaseIsGood := s.admitRelease(&next)
	configIsGood, err := s.readConfig(ctx, &next)
	switch {
	case err != nil:
		return err
	case s.paused || len(s.problems.Unsupported) > 0:
		return nil
	case meta.IsStatusConditionPresentAndEqual(s.pool.Status.Conditions, v1beta1.ValidReleaseImage, metav1.ConditionUnknown):
		return nil // an edit of both the release and the rest is to roll the nodes once
	case !s.serving && (!releaseIsGood || !configIsGood):
		return nil
	}
	config := s.plane.Config(next)
	next.Shape = config.NamedShape()
	due, err := s.secrets.Ensure(ctx, next, config, s.Clock.Now())
	if apierrors.IsAlreadyExists(err) {
		return &report.Stalled{
			Reason:  v1beta1.ReasonInvalidConfiguration,
			Err:     fmt.Errorf("%w\n  that Secret is another's: delete or rename it", err),
			Recheck: 3 * time.Second,
		}
	}
	if err != nil {
		return err
	}
	s.served, s.serving = next, true
	s.recheckAfter(due)
	status := &s.pool.Status.Hangar
	if status.ConfigHash != config.Hash() {
		log.FromContext(ctx).Info("Serving a new configuration", "hash", config.Hash(), "release", next.Release.Image)
	}
	status.ConfigHash = config.Hash()
	status.KubernetesVersion = next.Release.KubernetesVersion
	status.UserData = &corev1.LocalObjectReference{Name: s.secrets.UserDataName()}
	return nil
}

func (s *scope) readConfig(ctx context.Context, into *bootstrap.Served) (bool, error) {
	custom, found, err := references.ReadPoolConfig(ctx, s.pool, references.LookupIn(s.Live, s.pool.Namespace))
	if err != nil {
		return false, err
	}
	wrong := slices.Concat(s.problems.Nodes, found.Malformed, found.Absent, references.NeedsCoreOS(custom, into.Release))
	if len(wrong) == 0 {
		into.Custom = custom
		into.Taints = bootstrap.Taints(s.pool)
	} else if s.serving {
		wrong.Add("", "machines go on getting the last configuration that was valid", "")
	}
	s.conditions.Evaluate(v1beta1.ValidMachineConfig, v1beta1.ReasonValidationFailed, "the configuration is valid", wrong.Err())
	return len(wrong) == 0, nil
}

// admitRelease takes the spec's release if it can be had, and its kubelet suits the API server.
func (s *scope) admitRelease(into *bootstrap.Served) bool {
	if !s.pinRelease() {
		s.conditions.Unknown(v1beta1.SupportedVersionSkew, "the release is not known yet")
		return false
	}
	release, hcp := s.pool.Status.Hangar.Release, s.plane.Object
	apiServer := hcp.Spec.Hangar.Release
	if committed := s.plane.Record.Committed(); committed != nil {
		apiServer = committed.Release
	}
	err := validation.WorkerRelease(release, apiServer)
	s.conditions.Evaluate(v1beta1.SupportedVersionSkew, v1beta1.ReasonUnsupportedSkew, "the kubelet suits the API server", err)
	if err != nil {
		return false
	}
	into.Release = release
	return true
}

// pinRelease asks a registry once for each spec. What it found stands, so that a pool that was valid
// does not turn invalid because the operator restarted while a registry was away.
func (s *scope) pinRelease() bool {
	spec := s.pool.Spec.DeepCopy()
	pinned := &s.pool.Status.Hangar.Release
	// A pool that is created again has no status, and its tag may have moved since.
	if pinned.Image == "" {
		*pinned = s.served.Release
	}
	known := pinned.ReleaseImage == spec.Release.Image
	checked := meta.FindStatusCondition(s.pool.Status.Conditions, v1beta1.ValidArchPlatform)
	if known && checked != nil && checked.Status == metav1.ConditionTrue && checked.ObservedGeneration == s.pool.Generation {
		return true
	}
	request := s.plane.Request(spec.Release.Image)
	hcp := s.plane.Object
	if known {
		request.Image = pinned.Image
	} else if request.Image == hcp.Spec.ReleaseImage {
		request.Image = hcp.Spec.Hangar.Release.Image
	}
	result := async.Do(s.tasks, async.Task[pin.PoolRelease]{
		Name:    "release",
		Input:   platform.Digest(request, spec.Release, spec.HasMachines()),
		Timeout: releaseTimeout,
		Run: func(ctx context.Context, _ func(pin.PoolRelease)) (pin.PoolRelease, error) {
			found := s.Resolver.CheckPool(ctx, request, spec, s.traits.BootImage)
			return found, errors.Join(found.Images...)
		},
	})
	switch {
	case result.Err != nil:
		s.conditions.Unknown(v1beta1.ValidArchPlatform, "the release cannot be read in full")
		s.conditions.Set(v1beta1.ValidReleaseImage, false, v1beta1.ReasonInvalidImage,
			"spec.release.image: "+problem.OneLine(result.Err))
		return false
	case !result.Done:
		s.conditions.Unknown(v1beta1.ValidReleaseImage, "reading the release "+request.Image)
		s.conditions.Unknown(v1beta1.ValidArchPlatform, "reading the release "+request.Image)
		return false
	}
	*pinned = result.Value.Release
	s.conditions.MarkTrue(v1beta1.ValidReleaseImage, pinned.Image)
	s.conditions.Evaluate(v1beta1.ValidArchPlatform, v1beta1.ReasonValidationFailed,
		"the release has images for "+spec.Arch, result.Value.Architecture)
	return result.Value.Architecture == nil
}

// ensureSupply reports whether a machine that asked now would get all of its payload. No node is drained before.
func (s *scope) ensureSupply() bool {
	switch {
	case !s.serving:
		s.conditions.Unknown(v1beta1.ValidGeneratedPayload, "the pool has had no valid configuration")
		return false
	case !s.inUse() && distro.OfWorkers(s.served.Release).Traits().RendersWorkers:
		s.conditions.MarkTrue(v1beta1.ValidGeneratedPayload, "the configuration is rendered when the first machine asks")
		return false
	case !s.inUse():
		s.conditions.MarkTrue(v1beta1.ValidGeneratedPayload,
			"the configuration is served; the kubelet is fetched when the first machine asks")
		return false
	}
	supply := s.supplies.Get(s.plane, s.pool, s.served)
	if !supply.Done && supply.Err == nil {
		s.conditions.Unknown(v1beta1.ValidGeneratedPayload, cmp.Or(supply.Value.Progress, "reading the release"))
		return false
	}
	fine := "the configuration is served, with a kubelet from " + cmp.Or(supply.Value.Kubelet.Source, "its image")
	if distro.OfWorkers(s.served.Release).Traits().RendersWorkers {
		fine = "the configuration is served, as the release's machine-config-operator rendered it"
	}
	if supply.Value.Agent.SHA256 == "" && s.pool.Spec.Arch != s.Resolver.Architecture {
		fine += "; with no node agent for " + s.pool.Spec.Arch + ", machines can join only by `hangar join`"
	}
	s.conditions.Evaluate(v1beta1.ValidGeneratedPayload, v1beta1.ReasonInvalidImage, fine, supply.Err)
	return supply.Done
}
