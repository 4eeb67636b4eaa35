package hostedcontrolplane

import (
	"context"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest"
)

// unfounded reports whether a new OpenShift cluster still lacks what all but its API server need in order to start.
func (p *pass) unfounded() bool {
	return p.hcp.Spec.Hangar.Release.IsOpenShift() && !p.cluster.Used && !p.hcp.Status.Hangar.Payload.Founded
}

// prepareSignIn keeps kubeadmin only while there is no identity provider.
func (p *pass) prepareSignIn(keys lifecycle.Keys, now time.Time) error {
	if !plan.UsesOAuth(&p.hcp.Spec) {
		return nil
	}
	return keys.PrepareSignIn(p.cluster.Inputs.SignIn.Providers() == nil, now)
}

func (p *pass) publishKubeadmin(ctx context.Context) error {
	key := p.key(owned.KubeadminPassword)
	if !plan.UsesOAuth(&p.hcp.Spec) || p.keys.SignIn.Kubeadmin == "" {
		return owned.DeleteSecret(ctx, p.client, p.plane().ID, key)
	}
	return owned.PutSecret(ctx, p.client, p.plane().ID, key, map[string][]byte{v1beta1.PasswordKey: []byte(p.keys.SignIn.Kubeadmin)})
}

// kubeadminUnderway lasts until the OAuth server runs with the kubeadmin, or the lack of one, that the keys have.
func (p *pass) kubeadminUnderway() report.Verdict {
	if p.cluster.Runs != plan.Everything || p.cluster.GivenKubeadmin == p.cluster.Kubeadmin() {
		return report.Verdict{}
	}
	return report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "adding, changing or removing kubeadmin"}
}

func (p *pass) reportOAuthEndpoint() {
	status := &p.hcp.Status
	status.OAuthEndpoint, status.OAuthCallbackURLTemplate = v1beta1.APIEndpoint(p.cluster.Topology.Published[plan.OAuthPort()]), ""
	if plan.UsesOAuth(&p.hcp.Spec) {
		status.OAuthCallbackURLTemplate = string(p.cluster.OAuthServer()) + "/oauth2callback/[identity-provider-name]"
	}
	status.Hangar.DNSRecords = p.cluster.DNSRecords()
}

// judgeAggregation holds an OpenShift cluster back, after each start, until its API server has found the
// aggregated ones. That lags behind their own probes.
func (p *pass) judgeAggregation(f *findings) {
	id := p.plane().ID
	if !p.hcp.Spec.Hangar.Release.IsOpenShift() || len(f.unready) > 0 || p.stored.Status.Ready && p.hcp.Status.Hangar.Power.State != v1beta1.PowerWaking {
		p.aggregation.Forget(id)
		return
	}
	if !p.applied && p.hcp.Status.Initialized {
		return // as when it is paused: only the components can tell
	} else if p.applied {
		config, groups, implicit := p.cluster.OperatorConfig(), p.cluster.AggregatedAPIs(), ""
		if plan.UsesOAuth(&p.hcp.Spec) {
			implicit = p.cluster.OAuthServer().Implicit()
		}
		if p.aggregation.Get(id, digest([]any{groups, implicit})+p.credential(), func(ctx context.Context, _ func(string)) (struct{}, error) {
			return struct{}{}, guest.AwaitOpenShift(ctx, config, groups, implicit)
		}).Done {
			return
		}
	}
	f.unready = append(f.unready, "OpenShift's APIs")
}
