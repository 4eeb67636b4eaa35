package lifecycle

import "time"

// exemptionTimeout is how long an operation waits for its exemption. A cluster whose API is down gives none, and an
// upgrade may be what repairs it.
const exemptionTimeout = time.Minute

// An Exemption is the record that a cluster's admission webhooks and policies are to skip what an operation needs.
type Exemption struct {
	Since time.Time `json:"since"`
	// Settled says that it is in place, or could not be had.
	Settled bool `json:"settled,omitempty"`
}

// Awaited reports whether an upgrade has to wait for it.
func (e *Exemption) Awaited() bool { return e != nil && !e.Settled }

// AskExemption puts one on record, unless there is one.
func (l *Ledger) AskExemption(now time.Time) {
	if l.Exemption == nil {
		l.Exemption = &Exemption{Since: now}
	}
}

// Settle ends the wait once the cluster has been tried, or time is up. It returns how much time is left, or 0.
func (e *Exemption) Settle(tried bool, now time.Time) time.Duration {
	left := exemptionTimeout - now.Sub(e.Since)
	if e.Settled || tried || left <= 0 {
		e.Settled = true
		return 0
	}
	return left
}
