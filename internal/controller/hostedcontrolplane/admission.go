package hostedcontrolplane

import (
	"context"
	"fmt"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/guest"
)

// exemptionPeriod is how soon an exemption is put back. Many operators rewrite their webhooks' configurations.
const exemptionPeriod = 2 * time.Second

// keepExemption has the cluster's webhooks skip what a rotation or an upgrade needs, and takes that back afterwards.
func (p *pass) keepExemption(f *findings) {
	id, record := p.plane().ID, p.keys.Exemption
	if record == nil {
		p.exemptions.Forget(id)
		return
	}
	exempt, period := guest.ExemptNobody, time.Duration(0)
	if p.keys.Rotating() {
		exempt, period = guest.ExemptControlPlaneAndNodes, exemptionPeriod
	} else if lifecycle.Upgrading(p.hcp) || p.payloadDue() {
		exempt, period = guest.ExemptControlPlane, exemptionPeriod
	}
	var done, failed bool
	if p.component(v1beta1.KubeAPIServer).Serves() {
		config := p.cluster.OperatorConfig()
		outcome := p.exemptions.Poll(id, fmt.Sprint(exempt, p.credential()), period, func(ctx context.Context, _ func(string)) (struct{}, error) {
			return struct{}{}, guest.Exempt(ctx, config, exempt)
		})
		done, failed = outcome.Done, outcome.Err != nil
	} else {
		p.exemptions.Forget(id)
	}
	p.due(record.Settle(done || failed || f.broken.Reason != "", time.Now()))
	if exempt == guest.ExemptNobody && done {
		p.keys.Exemption = nil
	}
}
