package hostedcontrolplane

import (
	"context"

	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/guest/payload"
)

// Guest is all that the controller does through a hosted cluster's own API. Each method is called from a task.
type Guest interface {
	// AwaitUsable returns once a new cluster would admit a Pod.
	AwaitUsable(context.Context, guest.Access) error
	// AwaitAnswers returns once a starting API server gives right answers.
	AwaitAnswers(context.Context, guest.Access) error
	// AwaitOpenShift returns once the API server has found the aggregated ones of these groups.
	AwaitOpenShift(ctx context.Context, access guest.Access, groups []string, implicitRedirect string) error
	Nodes(context.Context, guest.Access) (guest.Nodes, error)
	Exempt(context.Context, guest.Access, guest.Exemption) error
	CheckKMS(context.Context, guest.Access) error
	RepublishClientCAs(context.Context, guest.Access) error
	RewriteSecrets(ctx context.Context, access guest.Access, withRoutes bool) error
	ReissueTokenSecrets(context.Context, guest.Access) error
	// SyncPayload keeps a release's manifests applied until ctx ends, going on from a report.
	SyncPayload(ctx context.Context, target payload.Target, from payload.Report, publish func(payload.Report)) error
}

func (p *pass) access() guest.Access {
	return guest.Access{ID: p.id(), Config: p.cluster.OperatorConfig()}
}

// credential is part of the input of each task that calls the control plane, which so goes on with a renewed certificate.
func (p *pass) credential() string {
	config := p.cluster.OperatorConfig()
	return digest([]any{config.Host, config.TLSClientConfig, p.cluster.Etcd()})
}
