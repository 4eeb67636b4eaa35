package hostedcontrolplane

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// tokenReload is how long pods get to read their new tokens. A kubelet refreshes a Secret's volume within a minute and
// a half, and client-go reads its token's file each minute.
const tokenReload = 150 * time.Second

// advanceRotation does a stage's own work once every process runs with its keys, and then moves the keys on.
// It returns what is under way.
func (p *pass) advanceRotation(f *findings) (report.Verdict, error) {
	keys, status := &p.keys, &p.hcp.Status
	p.keepExemption(f)
	settled := status.Ready && len(f.short) == 0 && p.cluster.Runs == plan.Everything && !keys.Restoring()
	if settled {
		status.Hangar.Keys.Trust = p.cluster.Workers(false).Trust()
	}
	if !keys.Rotating() {
		p.chores.Forget(p.plane().ID)
		return p.pendingRotation(f), nil
	}
	underway := report.Verdict{Reason: v1beta1.ReasonRotating, Message: keys.DescribeRotation()}
	if !settled || keys.Exemption.Awaited() {
		p.chores.Forget(p.plane().ID)
		return underway, nil
	}
	// The first two steps of replacing the CAs wait for no chore. The third withdraws all that was dropped.
	oldCAsTrusted := keys.Others != nil
	if keys.Withdrawing && !oldCAsTrusted {
		keys.Withdrawing = !p.chore(fmt.Sprint("withdraw ", keys.Epoch), guest.RepublishClientCAs, underway, f)
		return underway, nil
	}
	done := true
	switch keys.Stage {
	case v1beta1.RotationTrustingNewCA, v1beta1.RotationReissuing, v1beta1.RotationDroppingOldCA:
		_, done = p.nodesFollow(&underway)
	case v1beta1.RotationRewritingSecrets:
		rewrite := guest.RewriteSecrets
		if p.hcp.Spec.Hangar.Release.IsOpenShift() {
			rewrite = guest.RewriteSecretsAndRoutes
		}
		done = p.chore(keys.Keyring[0].Name, rewrite, underway, f)
	case v1beta1.RotationReissuingTokens:
		done = p.reissueTokens(&underway, f)
	}
	if !done {
		return underway, nil
	}
	return underway, keys.NextRotationStage()
}

// pendingRotation tells of a request that has yet to be taken up.
func (p *pass) pendingRotation(f *findings) report.Verdict {
	asked := p.hcp.Spec.Hangar.Rotate
	if own := p.hcp.Spec.ServiceAccountSigningKey; own != nil && asked.ServiceAccountKey != "" && asked.ServiceAccountKey != p.keys.Rotated.ServiceAccountKey {
		f.breaks(v1beta1.ReasonRotating, "spec.hangar.rotate.serviceAccountKey: the tokens are signed with a key of your own, and still work"+
			" -> put a new key into the Secret "+own.Name)
		return report.Verdict{}
	}
	if !p.keys.Pending(asked) || lifecycle.Upgrading(p.hcp) {
		return report.Verdict{}
	}
	p.due(time.Second)
	return report.Verdict{Reason: v1beta1.ReasonRotating, Message: "starting the rotation"}
}

// nodesFollow reports how many nodes there are, and whether all have taken up the keys. If not, it says so in underway.
func (p *pass) nodesFollow(underway *report.Verdict) (nodes int, done bool) {
	trust := p.hcp.Status.Hangar.Keys.Trust
	found := p.census(trust, time.Second)
	behind := found.Value.Behind(trust)
	if len(behind) > 0 {
		underway.Message += fmt.Sprintf("; waiting for %d of the nodes, such as %s -> if a machine is gone for good, delete its Node", len(behind), behind[0])
	}
	return len(found.Value), found.Done && len(behind) == 0
}

// reissueTokens reports whether every pod has had the time to read a token of the new key.
func (p *pass) reissueTokens(underway *report.Verdict, f *findings) bool {
	nodes, done := p.nodesFollow(underway)
	if !done {
		return false
	}
	reissue := func(ctx context.Context, config *rest.Config) error {
		if err := guest.ReissueTokenSecrets(ctx, config); err != nil || nodes == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tokenReload):
			return nil
		}
	}
	return p.chore(fmt.Sprint("tokens ", p.keys.TokenKeyChanges), reissue, *underway, f)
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
