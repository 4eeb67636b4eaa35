package lifecycle

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
)

// sleeping stops a control plane until a client connects. It has the lock for as long as the cluster sleeps, and yields
// to every other operation, which then runs while clients are still held. Waking needs no lock: a client is waiting.
type sleeping struct{}

func (sleeping) name() v1beta1.Operation { return v1beta1.OperationSleep }

// Activity is what decides on sleep and waking.
type Activity struct {
	// WakeRequested says that a client waits at the gateway, and Stopping that a process is still on its way out.
	WakeRequested, Stopping bool
	// APIReady says that the API server gives right answers, and Serving that all essential components serve.
	APIReady, Serving bool
	// LastClient is when one was last known to be connected.
	LastClient time.Time
	// Nodes is how many the cluster has that do not stop with it, or nil if that is not known.
	Nodes *int
}

// Heartbeat is how often the gateway tells of clients that stay connected, or 0 if nobody asks.
func Heartbeat(spec *v1beta1.HangarSpec) time.Duration {
	if spec.SleepAfter == nil {
		return 0
	}
	return min(spec.SleepAfter.Duration/5, time.Minute)
}

// asked reports whether the spec has a new request for that state.
func (c *ControlPlane) asked(state v1beta1.PowerState) bool {
	request := c.Wanted.Spec.Hangar.Power
	return request != c.Power.Request && request.State == state
}

// WantsSleep reports whether the spec asks for a sleep, now or in time, so that the nodes have to be counted.
func (c *ControlPlane) WantsSleep() bool {
	return c.Power.State == v1beta1.PowerAwake && (c.Wanted.Spec.Hangar.SleepAfter != nil || c.asked(v1beta1.PowerAsleep))
}

// resting reports whether the cluster sleeps, and nothing needs it to run.
func (c *ControlPlane) resting() bool { return c.Power.State == v1beta1.PowerAsleep && !c.Busy() }

func (c *ControlPlane) enterPower(state v1beta1.PowerState) {
	c.Power = v1beta1.PowerStatus{State: state, Since: metav1.NewTime(c.Now), Sleeps: c.Power.Sleeps, Request: c.Power.Request}
}

func (c *ControlPlane) acceptPowerRequest() { c.Power.Request = c.Wanted.Spec.Hangar.Power }

// trackPower takes every step but that of falling asleep.
func (c *ControlPlane) trackPower() {
	if c.Power.State == "" {
		c.enterPower(v1beta1.PowerAwake)
		if !c.Used && c.asked(v1beta1.PowerAsleep) {
			c.fallAsleep()
		}
	}
	switch c.Power.State {
	case v1beta1.PowerAsleep:
		wake := c.Activity.WakeRequested || c.asked(v1beta1.PowerAwake)
		if wake && c.Activity.Stopping {
			return // an API server that is on its way out would pass for one that answers
		}
		if wake {
			c.enterPower(v1beta1.PowerWaking)
		}
		c.acceptPowerRequest()
	case v1beta1.PowerWaking:
		c.Power.Answering = c.Power.Answering || c.Activity.APIReady
		if c.Power.Answering && c.Activity.Serving {
			c.enterPower(v1beta1.PowerAwake)
		}
	case v1beta1.PowerAwake:
		c.trackAwake()
	}
}

func (c *ControlPlane) trackAwake() {
	nodes := c.Activity.Nodes
	switch {
	case !c.WantsSleep():
		if c.Wanted.Spec.Hangar.Power.State != v1beta1.PowerAsleep {
			c.Power.Refusal = ""
		}
	case nodes != nil && *nodes > 0:
		c.Power.Refusal = fmt.Sprintf("it has Nodes (%d), whose pods need a control plane"+
			" -> have them leave, or destroy their pools, and ask again", *nodes)
		c.acceptPowerRequest()
	case nodes != nil:
		c.Power.Refusal = ""
		if left := c.idleTimeLeft(); left > 0 {
			c.due(left)
		}
	}
	if !c.asked(v1beta1.PowerAsleep) {
		c.acceptPowerRequest()
	}
}

// idleTimeLeft is how long a cluster that wants to sleep has yet to wait.
func (c *ControlPlane) idleTimeLeft() time.Duration {
	if c.asked(v1beta1.PowerAsleep) {
		return 0
	}
	spec := &c.Wanted.Spec.Hangar.HangarSpec
	idle := min(c.Now.Sub(c.Activity.LastClient), c.Now.Sub(c.Power.Since.Time))
	// A client may have stayed for up to a heartbeat after the last one.
	return spec.SleepAfter.Duration + Heartbeat(spec) - idle
}

func (c *ControlPlane) fallAsleep() {
	c.enterPower(v1beta1.PowerAsleep)
	c.Power.Sleeps++
	c.acceptPowerRequest()
}

func (sleeping) wanted(c *ControlPlane) bool {
	nodes := c.Activity.Nodes
	return c.WantsSleep() && nodes != nil && *nodes == 0 && !c.Busy() && c.idleTimeLeft() <= 0
}

func (sleeping) underway(c *ControlPlane) bool { return c.Power.State == v1beta1.PowerAsleep }

func (sleeping) yields(*ControlPlane, operation) bool { return true }

func (sleeping) begin(c *ControlPlane) error {
	c.fallAsleep()
	return nil
}

func (sleeping) shape(c *ControlPlane, shape *Shape) {
	switch {
	case c.Busy():
	case c.EtcdDemanded:
		shape.Runs = plan.OnlyEtcd
	default:
		shape.Runs = plan.Nothing
	}
}

func (sleeping) task(*ControlPlane, Observed) Task { return Task{} }

func (sleeping) advance(*ControlPlane, Observed) error { return nil }

func (sleeping) report(c *ControlPlane, seen Observed) (report Report) {
	newRequest := c.Wanted.Spec.Hangar.Power != c.Power.Request
	apiServerRuns := seen.first(func(c v1beta1.ComponentStatus) bool { return c.Name == v1beta1.KubeAPIServer }) != nil
	switch {
	case c.Power.State == v1beta1.PowerAsleep:
		if seen.Stopping || apiServerRuns && !c.Busy() || newRequest {
			report.Progress = Note{v1beta1.ReasonAsleep, "waiting for the control plane to stop"}
		}
	case !seen.Usable:
	case c.Power.State == v1beta1.PowerWaking:
		report.Progress = Note{v1beta1.ReasonWaking, "letting the clients through"}
	case c.asked(v1beta1.PowerAsleep):
		report.Progress = Note{v1beta1.ReasonAsleep, "going to sleep, once nothing is under way and the nodes are counted"}
	case newRequest:
		report.Progress = Note{v1beta1.ReasonWaking, "awake, and finishing what is under way"}
	}
	return report
}
