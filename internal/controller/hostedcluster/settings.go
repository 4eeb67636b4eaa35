package hostedcluster

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/dryrun"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/validation"
)

const dryRunTask = "try the settings"

// admitSettings lets gates, flags and files reach a control plane only once its own binaries have taken them. A new
// cluster has nothing to lose, and simply starts.
func (p *pass) admitSettings(ctx context.Context) error {
	if p.hcp == nil && !p.initialized() {
		return nil
	}
	change, err := p.change(ctx)
	if err != nil {
		return err
	}
	if p.hcp != nil && p.running() != nil {
		wanted := clusterspec.SettingsOf(&p.hc.Spec.ClusterSettings, &p.hc.Spec.Hangar, p.inputs.Files)
		if err := validation.SettingsChange(change.Before, wanted).Err(); err != nil {
			return p.refuseSettings(change, v1beta1.ReasonInvalidConfiguration, err)
		}
	}
	if len(change.Runs()) == 0 {
		p.tasks.Cancel(dryRunTask)
		return nil
	}
	input, err := json.Marshal(change)
	if err != nil {
		return err
	}
	plane := owned.Plane(&v1beta1.HostedControlPlane{ObjectMeta: p.ownedMeta(p.id, p.key(p.hc.Name)), Spec: change.Spec},
		change.Inputs)
	outcome := async.Do(p.tasks, async.Task[dryrun.Result]{
		Name:    dryRunTask,
		Input:   owned.Digest(input),
		Timeout: async.NoTimeout, // each run has its own
		Run: func(ctx context.Context, _ func(dryrun.Result)) (dryrun.Result, error) {
			return p.checker.Check(ctx, plane, change)
		},
	})
	switch {
	case outcome.Err != nil:
		err := fmt.Errorf("the gates, flags and files could not be checked, which is tried again: %w", outcome.Err)
		return p.refuseSettings(change, v1beta1.ReasonStatusUnknown, err)
	case !outcome.Done:
		const message = "checking the gates, flags and files with the release's binaries"
		p.conditions.Unknown(v1beta1.ValidConfiguration, message)
		return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: message}
	case outcome.Value.OnlyUpgrade:
		return &report.Stalled{
			Condition: v1beta1.ValidReleaseImage, Reason: v1beta1.ReasonUpgradeRefused, Err: outcome.Value.Problems,
		}
	case len(outcome.Value.Problems) > 0:
		return p.refuseSettings(change, v1beta1.ReasonInvalidConfiguration, outcome.Value.Problems)
	}
	return nil
}

// change compares the spec with the HostedControlPlane's, which is thereby the record of what has been checked.
func (p *pass) change(ctx context.Context) (dryrun.Change, error) {
	change := dryrun.Change{
		Spec:       p.controlPlaneSpec(p.hc, "", ""),
		Inputs:     p.inputs,
		NewRelease: p.hcp == nil || p.hcp.Spec.ReleaseImage != p.hc.Spec.Release.Image,
	}
	if running := p.running(); running != nil && running.ReleaseImage != p.hc.Spec.Release.Image {
		change.From = running.Release.DeepCopy()
	} else if running != nil {
		change.NewRelease = false // after a rollback, the spec names again what runs
	}
	if p.hcp == nil {
		return change, nil
	}
	last, err := owned.LastInputs(ctx, p.client, p.namespace.Name)
	spec := p.hcp.Spec.DeepCopy()
	change.Before = clusterspec.SettingsOf(&spec.ClusterSettings, &spec.Hangar.HangarSpec, last.Files)
	return change, err
}

// refuseSettings has the rest of the spec carried out with the settings that the control plane has, so that a renewed
// certificate or a rotation does not wait for a typo. Where the two do not fit together, everything waits.
func (p *pass) refuseSettings(change dryrun.Change, reason string, cause error) error {
	mixed, inputs := p.hc.DeepCopy(), p.inputs
	change.Before.PutInto(&mixed.Spec.ClusterSettings, &mixed.Spec.Hangar, &inputs.Files)
	if p.hcp == nil || change.NewRelease || len(p.validateSpec(mixed).Invalid) > 0 {
		return &report.Stalled{Condition: v1beta1.ValidConfiguration, Reason: reason, Err: cause}
	}
	p.admitted, p.inputs = mixed, inputs
	message := problem.OneLine(fmt.Errorf("%w\nthe control plane keeps the gates, flags and files that it had", cause))
	p.settingsTrouble = report.Verdict{Reason: reason, Message: message}
	p.conditions.Set(v1beta1.ValidConfiguration, false, reason, message)
	return nil
}
