package hostedcluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/problem"
	"github.com/hangar-project/hangar/internal/resolve"
)

// validate reports every fault of the spec at once.
func (p *pass) validate(ctx context.Context) error {
	if ignored := resolve.Ignored(p.hc); len(ignored) > 0 {
		p.conditions.Set(v1beta1.IgnoredFields, true, v1beta1.ReasonFieldsIgnored, "Hangar does not act on "+strings.Join(ignored, ", "))
	} else {
		p.conditions.Set(v1beta1.IgnoredFields, false, v1beta1.ReasonAsExpected, "Hangar acts on every field that is set")
	}
	inputs, found, err := resolve.ReadInputs(ctx, p.hc, p.lookup)
	if err != nil {
		return err
	}
	p.inputs = inputs

	var reason string
	var all problem.List
	judge := func(kind, failure, fine string, problems problem.List) {
		if p.conditions.Judge(kind, failure, fine, problems.Err()); len(problems) > 0 {
			reason, all = cmp.Or(reason, failure), append(all, problems...)
		}
	}
	judge(v1beta1.SupportedHostedCluster, v1beta1.ReasonUnsupported, "Hangar supports this cluster", resolve.Unsupported(&p.hc.Spec))
	invalid, failure := append(resolve.Validate(&p.hc.Spec), found.Malformed...), v1beta1.ReasonInvalidConfiguration
	if len(invalid) == 0 {
		failure = v1beta1.ReasonSecretNotFound
	}
	judge(v1beta1.ValidConfiguration, failure, "the spec and all that it names are valid", append(invalid, found.Absent...))
	if reason == "" {
		return nil
	}
	p.releases.Forget(p.id)
	if p.hcp != nil && p.hcp.Spec.ReleaseImage == p.hc.Spec.Release.Image {
		p.releaseIsValid(p.hcp.Spec.Hangar.Release)
	} else {
		p.conditions.Unknown(v1beta1.ValidReleaseImage, "the release is read once the spec is valid")
	}
	return &report.Stalled{Reason: reason, Err: all}
}

func (p *pass) lookup(ctx context.Context, kind, name string) (map[string][]byte, error) {
	key := client.ObjectKey{Namespace: p.hc.Namespace, Name: name}
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	var object client.Object = &secret
	if kind == resolve.ConfigMap {
		object = &configMap
	}
	if err := p.Live.Get(ctx, key, object); apierrors.IsNotFound(err) {
		return nil, resolve.ErrAbsent
	} else if err != nil {
		return nil, err
	}
	return resolve.Data(object), nil
}

// pinRelease asks a registry only when the spec names another release, or the store has lost a program.
func (p *pass) pinRelease(context.Context) error {
	request := resolve.NewRequest(p.hc, p.inputs)
	if p.hcp != nil && p.hcp.Spec.ReleaseImage == request.Image {
		running := p.hcp.Spec.Hangar
		restart := running.RestartDate != p.hc.Annotations[v1beta1.RestartDateAnnotation]
		if release, whole := p.Resolver.Keep(running.Release, restart); whole {
			p.releases.Forget(p.id)
			p.release = release
			p.releaseIsValid(release)
			return nil
		}
		request.Image = running.Release.Image
	}
	input, err := json.Marshal(request)
	if err != nil {
		return err
	}
	outcome := p.releases.Get(p.id, owned.Digest(input), func(ctx context.Context, progress func(string)) (v1beta1.PinnedRelease, error) {
		return p.Resolver.Release(ctx, request, progress)
	})
	if outcome.Done && p.hcp != nil && p.hcp.Status.Initialized {
		outcome.Err = resolve.CheckUpgrade(p.hcp.Spec.Hangar.Release, outcome.Value)
	}
	if outcome.Err != nil {
		return &report.Stalled{Condition: v1beta1.ValidReleaseImage, Reason: v1beta1.ReasonInvalidImage, Err: fmt.Errorf("spec.release.image: %w", outcome.Err)}
	}
	if !outcome.Done {
		message := cmp.Or(outcome.Progress, "reading the release "+request.Image)
		p.conditions.Unknown(v1beta1.ValidReleaseImage, message)
		return &report.Waiting{Reason: v1beta1.ReasonResolvingRelease, Message: message}
	}
	p.release = *outcome.Value.DeepCopy()
	p.releaseIsValid(p.release)
	return nil
}

func (p *pass) releaseIsValid(release v1beta1.PinnedRelease) {
	p.conditions.Fine(v1beta1.ValidReleaseImage, fmt.Sprintf("%s, with Kubernetes %s from %s", release.Image, release.KubernetesVersion, release.Program(v1beta1.KubeAPIServer).Source))
}
