package lifecycle

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// PowerFacts are what decides whether a control plane runs.
type PowerFacts struct {
	Now time.Time
	// Busy says that another operation is under way, which a sleep waits for.
	Busy bool
	// Knocked says that a client waits at the gateway, and Stopping that a process is still on its way out.
	Knocked, Stopping bool
	// Answering says that the API server gives right answers, and Serving that all components serve.
	Answering, Serving bool
	// LastClient is when one was last known to be connected.
	LastClient time.Time
	// Nodes is how many the cluster has, or nil if that is not known.
	Nodes *int
}

// Heartbeat is how often the gateway tells of clients that stay connected, or 0 if nobody asks.
func Heartbeat(spec *v1beta1.HangarSpec) time.Duration {
	if spec.SleepAfter == nil {
		return 0
	}
	return min(spec.SleepAfter.Duration/5, time.Minute)
}

// WantsSleep reports whether the spec asks for a sleep, now or in time, so that the nodes have to be counted.
func WantsSleep(spec *v1beta1.HangarSpec, status v1beta1.PowerStatus) bool {
	return status.State == v1beta1.PowerAwake && (spec.SleepAfter != nil || spec.Power != status.Request && spec.Power.State == v1beta1.PowerAsleep)
}

// AdvancePower takes at most one step. fresh says that the control plane has never run. It returns how
// soon time alone could call for another, or 0.
func AdvancePower(spec *v1beta1.HangarSpec, s *v1beta1.PowerStatus, fresh bool, f PowerFacts) time.Duration {
	enter := func(state v1beta1.PowerState) {
		if s.State, s.Since, s.Answering, s.Refusal = state, metav1.NewTime(f.Now), false, ""; state == v1beta1.PowerAsleep {
			s.Sleeps++
		}
	}
	asked := func(state v1beta1.PowerState) bool { return spec.Power != s.Request && spec.Power.State == state }
	if s.State == "" {
		if enter(v1beta1.PowerAwake); fresh && asked(v1beta1.PowerAsleep) {
			enter(v1beta1.PowerAsleep)
		}
	}
	switch s.State {
	case v1beta1.PowerAsleep:
		// An API server that is on its way out would pass for one that answers.
		if wanted := f.Knocked || asked(v1beta1.PowerAwake); wanted && f.Stopping {
			return 0
		} else if wanted {
			enter(v1beta1.PowerWaking)
		}
	case v1beta1.PowerWaking:
		if s.Answering = s.Answering || f.Answering; s.Answering && f.Serving {
			enter(v1beta1.PowerAwake)
			return time.Millisecond // what was asked for meanwhile is now due
		}
		return 0
	case v1beta1.PowerAwake:
		if !WantsSleep(spec, *s) {
			if spec.Power != s.Request || spec.Power.State != v1beta1.PowerAsleep {
				s.Refusal = ""
			}
			break
		} else if f.Nodes == nil || f.Busy {
			return 0
		}
		if s.Refusal = ""; *f.Nodes > 0 {
			s.Refusal = fmt.Sprintf("it has Nodes (%d), whose pods need a control plane -> have them leave, or destroy their pools, and ask again", *f.Nodes)
			break
		}
		if !asked(v1beta1.PowerAsleep) {
			// A client may have stayed for up to a heartbeat after the last one.
			left := spec.SleepAfter.Duration + Heartbeat(spec) - min(f.Now.Sub(f.LastClient), f.Now.Sub(s.Since.Time))
			if s.Request = spec.Power; left > 0 {
				return left
			}
		}
		enter(v1beta1.PowerAsleep)
	}
	s.Request = spec.Power
	return 0
}
