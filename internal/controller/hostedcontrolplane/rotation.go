package hostedcontrolplane

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/operation"
	"github.com/hangar-project/hangar/internal/problem"
)

// advanceRotation does a stage's own work once every process runs with its keys, and then moves the keys on.
// It returns what is under way.
func (p *pass) advanceRotation(f *findings) (report.Verdict, error) {
	keys, status := &p.keys, &p.hcp.Status
	settled := status.Ready && len(f.short) == 0 && p.cluster.Runs == controlplane.Everything && !keys.Restoring()
	if settled {
		status.Hangar.Keys.Trust = p.cluster.Workers(false).Trust()
	}
	underway := report.Verdict{Reason: v1beta1.ReasonRotating, Message: keys.DescribeRotation()}
	if underway.Message == "" || !settled {
		p.chores.Forget(p.plane().ID)
		if underway.Message != "" {
			return underway, nil
		} else if keys.Pending(p.hcp.Spec.Hangar.Rotate) && !operation.Upgrading(p.hcp) {
			p.due(time.Second)
			return report.Verdict{Reason: v1beta1.ReasonRotating, Message: "starting the rotation"}, nil
		}
		return report.Verdict{}, nil
	}
	switch {
	case keys.Withdrawing:
		keys.Withdrawing = !p.chore(fmt.Sprint("withdraw ", keys.Epoch), guest.RepublishClientCAs, underway, f)
		return underway, nil
	case keys.Stage == v1beta1.RotationRewritingSecrets:
		rewrite := guest.RewriteSecrets
		if p.hcp.Spec.Hangar.Release.IsOpenShift() {
			rewrite = guest.RewriteSecretsAndRoutes
		}
		if !p.chore(keys.Keyring[0].Name, rewrite, underway, f) {
			return underway, nil
		}
	case keys.Stage != v1beta1.RotationReadingNewKey && keys.Stage != v1beta1.RotationDroppingOldKey:
		found := p.census(status.Hangar.Keys.Trust, time.Second)
		if behind := found.Value.Behind(status.Hangar.Keys.Trust); len(behind) > 0 {
			underway.Message += fmt.Sprintf("; waiting for %d of the nodes, such as %s -> if a machine is gone for good, delete its Node", len(behind), behind[0])
			return underway, nil
		} else if !found.Done {
			return underway, nil
		}
	}
	return underway, keys.NextRotationStage()
}

// chore has something done in the cluster, and reports whether it is.
func (p *pass) chore(name string, work func(context.Context, *rest.Config) error, of report.Verdict, f *findings) bool {
	config := p.cluster.OperatorConfig()
	outcome := p.chores.Get(p.plane().ID, name+p.credential(), func(ctx context.Context, _ func(string)) (struct{}, error) { return struct{}{}, work(ctx, config) })
	// Any other failure passes by itself.
	if apierrors.IsForbidden(outcome.Err) || apierrors.IsInternalError(outcome.Err) || apierrors.IsInvalid(outcome.Err) || apierrors.IsBadRequest(outcome.Err) {
		f.breaks(of.Reason, fmt.Sprintf("%s: %s -> nothing is lost, and Hangar keeps trying; see whether an admission webhook is in the way", of.Message, problem.OneLine(outcome.Err)))
	}
	return outcome.Done
}
