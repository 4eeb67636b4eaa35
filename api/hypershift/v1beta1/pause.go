package v1beta1

import (
	"strings"
	"time"
)

// PausedUntil is "true", "false" or an RFC 3339 time.
//
// +kubebuilder:validation:MaxLength=35
// +kubebuilder:validation:XValidation:rule=`self in ['true', 'false', 'True', 'False'] || self.matches('^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?(Z|[-+]\\d\\d:\\d\\d)$') && timestamp(self) > timestamp('0001-01-01T00:00:00Z')`,message="must be true, false or an RFC 3339 time, such as 2030-01-02T15:04:05Z"
type PausedUntil string

// Holds reports whether the pause is in force at now, and for how much longer. A pause with no end has 0 left.
func (p PausedUntil) Holds(now time.Time) (paused bool, left time.Duration) {
	if end, err := time.Parse(time.RFC3339, string(p)); err == nil && end.After(now) {
		return true, end.Sub(now)
	}
	return p.Endless(), 0
}

// Endless reports whether only a change of the field ends the pause.
func (p PausedUntil) Endless() bool { return strings.EqualFold(string(p), "true") }
