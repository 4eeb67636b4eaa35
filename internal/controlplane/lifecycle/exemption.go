package lifecycle

import (
	"time"

	"github.com/hangar-project/hangar/internal/controlplane/state"
)

// exemptionTimeout is how long an operation waits for the cluster's webhooks to exempt it. A cluster whose API is down
// gives no exemption, and an upgrade may be what repairs it.
const exemptionTimeout = time.Minute

func (c *ControlPlane) askExemption() {
	if c.Exemption == nil && (c.Rotating() || c.Upgrading()) {
		c.Exemption = &state.Exemption{Since: c.Now}
	}
}

// SettleExemption ends the wait once the cluster has been tried, or time is up.
func (c *ControlPlane) SettleExemption(tried bool) {
	left := exemptionTimeout - c.Now.Sub(c.Exemption.Since)
	if tried || left <= 0 {
		c.Exemption.Settled = true
	}
	if !c.Exemption.Settled {
		c.due(left)
	}
}
