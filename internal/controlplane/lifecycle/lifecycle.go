// Package lifecycle decides on the changes of a control plane that take several steps. It is pure: it reads a spec and
// observations, and changes the state record. Each stage is stored before it is acted on, so a reconcile can be
// killed anywhere.
package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/state"
)

// An operation is one kind of change. Only the holder of the lock shapes the plan and advances.
type operation interface {
	name() v1beta1.Operation
	// wanted reports whether the spec asks for a run that has not begun.
	wanted(*ControlPlane) bool
	// underway reports whether a run has begun and not ended, also while another operation has the lock.
	underway(*ControlPlane) bool
	// yields reports whether a run gives the lock to an operation that is listed before it, or to a new run of its
	// own. It goes on once the other operation has ended.
	yields(c *ControlPlane, to operation) bool
	begin(*ControlPlane) error
	// shape bends the plan to the stored stage.
	shape(*ControlPlane, *Shape)
	// task is the slow work that the stage waits for now.
	task(*ControlPlane, Observed) Task
	// advance takes at most one step, forwards or back.
	advance(*ControlPlane, Observed) error
	report(*ControlPlane, Observed) Report
}

// operations are in their order of precedence.
func operations() []operation {
	return []operation{restoring{}, reconfiguring{}, readdressing{}, growing{}, upgrading{}, rotating{}, sleeping{}}
}

// A ControlPlane is all that the operations decide on.
type ControlPlane struct {
	state.State
	// Wanted is what the spec asks for, at Generation. LastGood is what last worked, or nil.
	Wanted     state.Config
	Generation int64
	LastGood   *state.Config
	// Order is nil unless a restore is asked for.
	Order *restore.Order
	Now   time.Time

	// DataLost says that the keys or the volume are gone, and Failing that an essential component was failing, as far
	// as the last reconcile saw.
	DataLost, Failing bool
	// PayloadDue says that manifests are going into the cluster, or are about to.
	PayloadDue bool
	// EtcdDemanded says that a backup needs etcd to run.
	EtcdDemanded bool
	Activity     Activity

	// Due is how soon time alone could call for another step, or 0.
	Due time.Duration

	offer offer
}

// Admit takes up what the spec asks for, as far as the lock allows.
func (c *ControlPlane) Admit() error {
	c.trackRelease()
	c.trackAvailability()
	c.trackSettings()
	c.trackPower()
	if err := c.replaceAtOnce(); err != nil {
		return err
	}
	holder := c.holder()
	for _, op := range operations() {
		if op.wanted(c) && (holder == nil || holder.yields(c, op)) {
			if err := op.begin(c); err != nil {
				return err
			}
			break
		}
		if op == holder {
			break
		}
	}
	c.passLock()
	c.askExemption()
	return nil
}

// holder is the first operation that is under way, or nil. Any other that is under way has yielded to it.
func (c *ControlPlane) holder() operation {
	for _, op := range operations() {
		if op.underway(c) {
			return op
		}
	}
	return nil
}

func (c *ControlPlane) passLock() {
	var name v1beta1.Operation
	if holder := c.holder(); holder != nil {
		name = holder.name()
	}
	if name != c.Lock {
		c.Lock = name
		c.LockedSince = c.Now
	}
}

// Busy reports whether something is under way, or about to be, that needs a running control plane.
func (c *ControlPlane) Busy() bool {
	return c.PayloadDue || slices.ContainsFunc([]operation{restoring{}, upgrading{}, rotating{}}, func(op operation) bool {
		return op.underway(c) || op.wanted(c)
	})
}

// A Shape is what the stored state makes of the plan.
type Shape struct {
	// Config has the settings to run with.
	state.Config
	// Release has the binaries, which behave as the older minor Emulate if that is set.
	Release v1beta1.PinnedRelease
	Emulate string
	Runs    plan.Extent
	// Hold, if not empty, keeps clients waiting.
	Hold string
	// NewVolume allows an empty volume in place of one that is lost.
	NewVolume bool
	// WatchNodes asks for Observed.Nodes.
	WatchNodes bool
}

// Shape says what has to run. Admit must have been called.
func (c *ControlPlane) Shape() Shape {
	shape := Shape{Config: c.settings(), Release: c.Running.Release, Runs: plan.Everything, Hold: c.Hold()}
	shape.Spec.ControllerAvailabilityPolicy = c.Availability
	if holder := c.holder(); holder != nil {
		holder.shape(c, &shape)
	}
	return shape
}

// Hold names the reason for which clients are kept waiting, or is "". Each sleep has its own.
func (c *ControlPlane) Hold() string {
	if c.Power.Holds() {
		return fmt.Sprint("sleep-", c.Power.Sleeps)
	}
	if c.Restoring() && c.Restore.Reversible {
		return "restore" // what they wrote to data on trial might be rolled back
	}
	return ""
}

// Task names the slow work to do now, whose result Advance takes.
func (c *ControlPlane) Task(seen Observed) Task {
	if holder := c.holder(); holder != nil {
		return holder.task(c, seen)
	}
	return Task{}
}

// Advance lets the holder of the lock take one step.
func (c *ControlPlane) Advance(seen Observed) error {
	c.verifyAddresses(seen)
	holder := c.holder()
	if holder == nil {
		c.keepFirstSettings(seen)
		return nil
	}
	err := holder.advance(c, seen)
	c.passLock()
	return err
}

// Report describes the stored stage, and is called before Advance.
func (c *ControlPlane) Report(seen Observed) Report {
	var all Report
	holder := c.holder()
	if holder != nil {
		all = holder.report(c, seen)
	}
	for _, op := range operations() {
		if op == holder {
			continue
		}
		other := op.report(c, seen)
		if all.Progress.Reason == "" {
			all.Progress = other.Progress
		}
		if all.Unfulfilled.Reason == "" {
			all.Unfulfilled = other.Unfulfilled
		}
	}
	return all
}

// due asks for another step no later than that.
func (c *ControlPlane) due(after time.Duration) {
	if c.Due == 0 || after < c.Due {
		c.Due = after
	}
}

const defaultDeadline = 5 * time.Minute

// deadline is how long new binaries, new settings or restored data have to become healthy.
func (c *ControlPlane) deadline() time.Duration {
	if own := c.Wanted.Spec.Hangar.Upgrade.Deadline; own != nil {
		return own.Duration
	}
	return defaultDeadline
}

// overdue reports whether a stage has outlasted the deadline. Time before it last got the lock does not count.
func (c *ControlPlane) overdue(since time.Time) bool {
	left := c.deadline() - min(c.Now.Sub(since), c.Now.Sub(c.LockedSince))
	if left > 0 {
		c.due(left)
	}
	return left <= 0
}
