package guest

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/release/manifests"
)

// Access is how the operator reaches one hosted cluster.
type Access struct {
	ID     string
	Config *rest.Config
}

// API does the control plane controller's work in hosted clusters.
type API struct {
	// Payload loads a release's manifests by their SHA-256.
	Payload func(ctx context.Context, sha256 string) (manifests.Manifests, error)
}

// AwaitUsable returns once a new cluster would admit a Pod.
func (API) AwaitUsable(ctx context.Context, a Access) error { return AwaitUsable(ctx, a.Config) }

// AwaitAnswers returns once a waking API server gives right answers.
func (API) AwaitAnswers(ctx context.Context, a Access) error { return AwaitAnswers(ctx, a.Config) }

// AwaitOpenShift returns once the API server has found the aggregated ones.
func (API) AwaitOpenShift(ctx context.Context, a Access, groups []string, implicit string) error {
	return AwaitOpenShift(ctx, a.Config, groups, implicit)
}

// Nodes lists a cluster's.
func (API) Nodes(ctx context.Context, a Access) (Census, error) { return TakeCensus(ctx, a.Config) }

// Exempt has the cluster's webhooks skip some requests.
func (API) Exempt(ctx context.Context, a Access, e Exemption) error { return Exempt(ctx, a.Config, e) }

// RepublishClientCAs ends aggregated servers' trust in CAs that were dropped.
func (API) RepublishClientCAs(ctx context.Context, a Access) error {
	return RepublishClientCAs(ctx, a.Config)
}

// RewriteSecrets has all that is encrypted stored under the key that encrypts now.
func (API) RewriteSecrets(ctx context.Context, a Access, withRoutes bool) error {
	if withRoutes {
		return RewriteSecretsAndRoutes(ctx, a.Config)
	}
	return RewriteSecrets(ctx, a.Config)
}

// ReissueTokenSecrets has each long-lived token signed anew.
func (API) ReissueTokenSecrets(ctx context.Context, a Access) error {
	return ReissueTokenSecrets(ctx, a.Config)
}

// SyncPayload keeps a release's manifests applied until ctx ends.
func (api API) SyncPayload(ctx context.Context, _ Access, target Target, from Report, publish func(Report)) error {
	worker := &syncer{Target: target, load: api.Payload, report: from, publish: publish}
	worker.run(ctx)
	return ctx.Err()
}

// Begin is the report of a payload that has yet to be looked at.
func Begin(stored Report, target Target) Report { return begin(stored, target) }
