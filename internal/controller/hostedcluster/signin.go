package hostedcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

const issuersTask = "ask the OpenID issuers"

// admitSignIn takes the spec's identity providers if all are in order. If not, people go on signing in
// as they did, and the rest of the spec is carried out.
func (p *pass) admitSignIn(ctx context.Context) error {
	if !distro.Of(p.release).UsesOAuth(&p.hc.Spec.ClusterSettings) {
		p.tasks.Cancel(issuersTask)
		meta.RemoveStatusCondition(&p.hc.Status.Conditions, v1beta1.ValidIDPConfiguration)
		return nil
	}
	last, lastErr := owned.LastInputs(ctx, p.client, p.namespace.Name)
	config, found, err := references.ReadSignIn(ctx, p.hc, references.LookupIn(p.Live, p.hc.Namespace))
	if err := errors.Join(lastErr, err); err != nil {
		return err
	}
	p.inputs.SignIn = last.SignIn
	wrong := slices.Concat(found.Malformed, found.Absent)
	reason := v1beta1.ReasonInvalidConfiguration
	if len(found.Malformed) == 0 && len(wrong) > 0 {
		reason = v1beta1.ReasonSecretNotFound
	}
	if len(wrong) > 0 {
		p.tasks.Cancel(issuersTask)
	} else if outcome := p.askIssuers(config, last.SignIn); outcome.Err != nil {
		wrong.Add("", outcome.Err.Error(), "")
	} else if outcome.Done {
		config.Issuers = outcome.Value
	} else {
		const message = "asking the OpenID issuers for their endpoints"
		p.conditions.Unknown(v1beta1.ValidIDPConfiguration, message)
		return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: message}
	}
	if len(wrong) > 0 {
		wrong.Add("", "sign-in stays as it was", "")
		p.signInTrouble = report.Verdict{Reason: reason, Message: problem.OneLine(wrong)}
		p.conditions.Set(v1beta1.ValidIDPConfiguration, false, reason, p.signInTrouble.Message)
		return nil
	}
	p.inputs.SignIn = config
	if names := config.Providers(); names != nil {
		p.conditions.MarkTrue(v1beta1.ValidIDPConfiguration, "people sign in with "+strings.Join(names, ", "))
	} else {
		p.conditions.MarkTrue(v1beta1.ValidIDPConfiguration, "there is no identity provider")
	}
	return nil
}

// askIssuers asks only those that have not answered before, so that a running cluster does not depend on them.
func (p *pass) askIssuers(config, last signin.Config) async.Result[map[string]signin.Issuer] {
	var open []signin.Question
	known := map[string]signin.Issuer{}
	for _, q := range config.Questions() {
		if issuer, answered := last.Issuers[q.Key()]; answered {
			known[q.Key()] = issuer
		} else {
			open = append(open, q)
		}
	}
	if open == nil {
		p.tasks.Cancel(issuersTask)
		return async.Result[map[string]signin.Issuer]{Done: true, Value: known}
	}
	proxy := clusterspec.SignInProxy(&p.hc.Spec.ClusterSettings, *httpproxy.FromEnvironment())
	input, _ := json.Marshal([]any{open, known, proxy})
	ask := func(ctx context.Context, _ func(map[string]signin.Issuer)) (map[string]signin.Issuer, error) {
		for _, q := range open {
			issuer, err := q.Ask(ctx, proxy)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", q.Field, err)
			}
			known[q.Key()] = issuer
		}
		return known, nil
	}
	return async.Do(p.tasks, async.Task[map[string]signin.Issuer]{Name: issuersTask, Input: owned.Digest(input), Run: ask})
}
