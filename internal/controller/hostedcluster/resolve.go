package hostedcluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/validation"
)

// validate reports every fault of the spec at once.
func (p *pass) validate(ctx context.Context) error {
	if known := p.pinnedBefore(); known != nil {
		p.release = *known
	} else if p.hcp != nil {
		p.release = p.hcp.Spec.Hangar.Release
	}
	p.reportIgnored()
	inputs, found, err := references.ReadInputs(ctx, p.hc, references.LookupIn(p.Live, p.hc.Namespace))
	if err != nil {
		return err
	}
	p.inputs = inputs

	result := p.validateSpec(p.hc)
	var reason string
	var all problem.List
	evaluate := func(kind, failure, fine string, problems problem.List) {
		p.conditions.Evaluate(kind, failure, fine, problems.Err())
		all = append(all, problems...)
		if len(problems) > 0 && reason == "" {
			reason = failure
		}
	}
	evaluate(v1beta1.SupportedHostedCluster, v1beta1.ReasonUnsupported, "Hangar supports this cluster", result.Unsupported)
	invalid := slices.Concat(result.Invalid, found.Malformed)
	if p.hcp != nil && p.initialized() {
		invalid = append(invalid, validation.Change(p.hc, &p.hcp.Spec)...)
	}
	failure := v1beta1.ReasonInvalidConfiguration
	if len(invalid) == 0 {
		failure = v1beta1.ReasonSecretNotFound
	}
	evaluate(v1beta1.ValidConfiguration, failure, "the spec and all that it names are valid", append(invalid, found.Absent...))
	if reason == "" {
		return nil
	}
	p.tasks.Cancel(releaseTask)
	if p.hcp != nil && p.hcp.Spec.ReleaseImage == p.hc.Spec.Release.Image {
		p.releaseIsValid(p.hcp.Spec.Hangar.Release)
	} else {
		p.conditions.Unknown(v1beta1.ValidReleaseImage, "the release is read once the spec is valid")
	}
	return &report.Stalled{Reason: reason, Err: all}
}

func (p *pass) reportIgnored() {
	p.conditions.Ignored(p.validateSpec(p.hc).Ignored)
}

const releaseTask = "pin the release"

// pinning is how far a release has been read.
type pinning struct {
	Progress string
	Release  v1beta1.PinnedRelease
}

// pinRelease asks a registry only when the spec names a new release, or the store has lost a part.
func (p *pass) pinRelease(context.Context) error {
	request := resolve.NewRequest(p.hc, p.inputs)
	if known := p.pinnedBefore(); known != nil {
		restart := p.hcp != nil && p.hcp.Spec.Hangar.RestartDate != p.hc.Annotations[v1beta1.RestartDateAnnotation]
		if release, whole := p.Resolver.Keep(*known, restart); whole {
			p.tasks.Cancel(releaseTask)
			p.release = release
			return nil
		}
		request.Image = known.Image
	}
	input, err := json.Marshal(request)
	if err != nil {
		return err
	}
	outcome := async.Do(p.tasks, async.Task[pinning]{
		Name:    releaseTask,
		Input:   owned.Digest(input),
		Timeout: async.NoTimeout, // each download has its own
		Run: func(ctx context.Context, publish func(pinning)) (pinning, error) {
			release, err := p.Resolver.Release(ctx, request, func(progress string) { publish(pinning{Progress: progress}) })
			return pinning{Release: release}, err
		},
	})
	if outcome.Err != nil {
		return &report.Stalled{
			Condition: v1beta1.ValidReleaseImage,
			Reason:    v1beta1.ReasonInvalidImage,
			Err:       fmt.Errorf("spec.release.image: %w", outcome.Err),
		}
	}
	if !outcome.Done {
		message := cmp.Or(outcome.Value.Progress, "reading the release "+request.Image)
		p.conditions.Unknown(v1beta1.ValidReleaseImage, message)
		return &report.Waiting{Reason: v1beta1.ReasonResolvingRelease, Message: message}
	}
	p.release = *outcome.Value.Release.DeepCopy()
	return nil
}

// running is the release that the cluster's data belongs to, or nil for a cluster that was never usable.
func (p *pass) running() *v1beta1.RunningRelease {
	switch {
	case p.record.Running != nil:
		return p.record.Committed()
	case p.hcp == nil || p.hcp.Status.Hangar.Running == nil:
		return p.hc.Status.Hangar.Running
	case p.hcp.Status.Initialized:
		return p.hcp.Status.Hangar.Running
	}
	return nil
}

// pinnedBefore finds the spec's release where it is being moved to or, after a rollback, running.
func (p *pass) pinnedBefore() *v1beta1.PinnedRelease {
	image := p.hc.Spec.Release.Image
	if p.hcp != nil && p.hcp.Spec.ReleaseImage == image {
		return &p.hcp.Spec.Hangar.Release
	}
	if running := p.running(); running != nil && running.ReleaseImage == image {
		return &running.Release
	}
	return nil
}

// upgradeGoesOn reports whether one is under way, and will end by itself.
func (p *pass) upgradeGoesOn() bool {
	return p.hcp != nil && p.record.Upgrading() && !report.IsBlocked(p.hcp.Status.Conditions)
}

// admitRelease leaves a cluster as it is if its release does not suit the spec, or may not be moved to.
func (p *pass) admitRelease(ctx context.Context) error {
	if running := p.running(); running != nil && p.pinnedBefore() == nil {
		pools, err := p.pools(ctx)
		if err != nil {
			return err
		}
		// An upgrade under way may commit at any moment, so the next is evaluated once it has ended.
		if p.upgradeGoesOn() {
			return &report.Waiting{
				Reason:  v1beta1.ReasonUpgrading,
				Message: "waiting for the upgrade to " + p.record.Upgrade.To.Version + " to end",
			}
		}
		if err := validation.Upgrade(p.hc, pools, running.Release, p.release).Err(); err != nil {
			return &report.Stalled{Condition: v1beta1.ValidReleaseImage, Reason: v1beta1.ReasonUpgradeRefused, Err: err}
		}
	}
	p.releaseIsValid(p.release)
	p.reportIgnored()
	if err := p.validateSpec(p.hc).ForRelease.Err(); err != nil {
		return &report.Stalled{Condition: v1beta1.ValidConfiguration, Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	}
	return nil
}

func (p *pass) releaseIsValid(release v1beta1.PinnedRelease) {
	p.conditions.MarkTrue(v1beta1.ValidReleaseImage,
		fmt.Sprintf("%s, with Kubernetes %s from %s",
			release.Image, release.KubernetesVersion, release.Program(v1beta1.KubeAPIServer).Source))
}

// validateSpec applies the rules to a spec, with the release as far as it is known.
func (p *pass) validateSpec(hc *v1beta1.HostedCluster) validation.ClusterResult {
	env := validation.Environment{
		Runtime: p.Runtime.Capabilities(), Platforms: p.Platforms, AllowedEgress: p.Resolver.AllowedEgress,
	}
	return validation.Cluster(hc, p.release, env)
}
