package lifecycle_test

import (
	"testing"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	. "github.com/hangar-project/hangar/test/framework"
)

const oldVersion, newVersion = "1.33.0", "1.34.0"

// running is a control plane that has been in use, with nothing under way.
func running(t *testing.T) *lifecycle.ControlPlane {
	c := &lifecycle.ControlPlane{Now: time.Now()}
	c.State = stored(t, Must(state.New("id", v1beta1.Rotations{}, state.OwnKeys{}, c.Now))(t))
	c.Wanted.Spec.ControllerAvailabilityPolicy = v1beta1.SingleReplica
	ask(c, oldVersion)
	step(t, c, healthy())
	c.Used = true
	return c
}

func ask(c *lifecycle.ControlPlane, version string) {
	c.Generation++
	c.Wanted.Spec.ReleaseImage = "builtin:" + version
	c.Wanted.Spec.Hangar.Release = v1beta1.PinnedRelease{
		Version:           version,
		KubernetesVersion: version,
		Programs:          []v1beta1.Program{{Name: v1beta1.HangarProgram, Version: version}},
		FeatureSets:       map[string]string{"Default": "GatesOf" + version},
	}
}

// stored is what the next pass, or the next operator, finds.
func stored(t *testing.T, s state.State) state.State {
	var requests []pki.Request
	for authority := range s.Authorities {
		requests = append(requests, pki.Request{Identity: pki.Identity(authority), Authority: authority, User: "someone"})
	}
	Must(s.Issue(requests, time.Now(), time.Hour))(t)
	return Must(state.Load(Must(s.Store())(t)))(t)
}

func withAPIServer(state v1beta1.ComponentState) lifecycle.Observed {
	ready := state == v1beta1.ComponentReady
	seen := lifecycle.Observed{
		Components: []v1beta1.ComponentStatus{{Name: v1beta1.Etcd, State: v1beta1.ComponentReady}, {Name: v1beta1.KubeAPIServer, State: state}},
		Usable:     ready,
		Settled:    ready,
		Nodes:      &lifecycle.Nodes{},
		Task:       lifecycle.TaskResult{Done: true},
	}
	if state == v1beta1.ComponentFailing {
		seen.Failure = "kube-apiserver fails"
	}
	return seen
}

func healthy() lifecycle.Observed { return withAPIServer(v1beta1.ComponentReady) }
func failing() lifecycle.Observed { return withAPIServer(v1beta1.ComponentFailing) }

// step is one reconcile. It returns the operation that had the lock, and the shape that was applied.
func step(t *testing.T, c *lifecycle.ControlPlane, seen lifecycle.Observed) (v1beta1.Operation, lifecycle.Shape) {
	Check(t, c.Admit())
	lock, shape := c.Lock, c.Shape()
	if c.Exemption != nil {
		c.SettleExemption(true)
	}
	Check(t, c.Advance(seen))
	c.Failing = seen.Failure != ""
	return lock, shape
}

func TestOperationsThatAreAskedForTogetherRunOneAfterAnother(t *testing.T) {
	c := running(t)
	spec := &c.Wanted.Spec
	c.Order = &restore.Order{ID: "order"}
	spec.Hangar.FeatureGates = map[string]bool{"Some": true}
	spec.ControllerAvailabilityPolicy = v1beta1.HighlyAvailable
	ask(c, newVersion)
	spec.Hangar.Rotate.CA = "now"
	spec.Hangar.Power.State = v1beta1.PowerAsleep
	c.Activity.Nodes = new(0)

	seen := healthy()
	seen.Stopped = true
	var order string
	var last v1beta1.Operation
	for range 30 {
		c.Now = c.Now.Add(lifecycle.Settle)
		lock, shape := step(t, c, seen)
		if lock != last {
			order += " " + string(lock)
			last = lock
		}
		if lock == v1beta1.OperationReconfigure && (shape.Release.Version != oldVersion || shape.Spec.ControllerAvailabilityPolicy != v1beta1.SingleReplica) {
			t.Errorf("the settings are tried on %s, with %s", shape.Release.Version, shape.Spec.ControllerAvailabilityPolicy)
		}
	}
	if want := " Restore Reconfigure Grow Upgrade Rotate Sleep"; order != want {
		t.Errorf("the lock went%s, want%s", order, want)
	}
}

func TestNewSettings(t *testing.T) {
	onTrial := func(shape lifecycle.Shape) bool { return shape.Spec.Channel == "new" }
	rolledBack := func(t *testing.T) *lifecycle.ControlPlane {
		c := running(t)
		c.Wanted.Spec.Channel = "new"
		step(t, c, failing())
		step(t, c, healthy())
		if _, shape := step(t, c, healthy()); onTrial(shape) || c.Report(healthy()).Unfulfilled.Reason != v1beta1.ReasonChangeRolledBack {
			t.Fatalf("not rolled back: %+v", c.Change)
		}
		return c
	}
	t.Run("are not tried again for another request", func(t *testing.T) {
		c := rolledBack(t)
		c.Wanted.Spec.Hangar.Rotate.Certs = "now"
		c.Wanted.Spec.Hangar.RestartDate = "now"
		if _, shape := step(t, c, healthy()); onTrial(shape) || shape.Spec.Hangar.RestartDate != "now" {
			t.Errorf("it runs with %+v", shape.Spec)
		}
	})
	t.Run("are tried again when the user asks", func(t *testing.T) {
		c := rolledBack(t)
		c.Wanted.Spec.Hangar.Upgrade.Retry = "now"
		if _, shape := step(t, c, healthy()); !onTrial(shape) || c.LastGood.Spec.Channel != "new" {
			t.Errorf("it runs with %+v", shape.Spec)
		}
	})
	t.Run("are forgotten once undone", func(t *testing.T) {
		c := rolledBack(t)
		c.Wanted.Spec.Channel = ""
		if lock, _ := step(t, c, healthy()); lock != "" || c.Report(healthy()) != (lifecycle.Report{}) {
			t.Errorf("%q has the lock, and the report is %+v", lock, c.Report(healthy()))
		}
	})
	t.Run("are rolled back at the deadline", func(t *testing.T) {
		c := running(t)
		c.Wanted.Spec.Channel = "new"
		step(t, c, withAPIServer(v1beta1.ComponentStarting))
		c.Now = c.Now.Add(c.Due)
		step(t, c, withAPIServer(v1beta1.ComponentStarting))
		Contains(t, c.Change.Cause, "kube-apiserver was not ready after 5m")
	})
	t.Run("stay if the old ones were failing too", func(t *testing.T) {
		c := running(t)
		step(t, c, failing())
		c.Wanted.Spec.Channel = "new"
		step(t, c, failing())
		if _, shape := step(t, c, failing()); !onTrial(shape) {
			t.Error("what may be the repair was undone")
		}
	})
	t.Run("do not wait for a rotation that is stuck", func(t *testing.T) {
		c, stuck := running(t), healthy()
		stuck.Nodes.Behind = []string{"gone"}
		c.Wanted.Spec.Hangar.Rotate.CA = "now"
		step(t, c, stuck)
		c.Wanted.Spec.Channel = "new"
		first, shape := step(t, c, stuck)
		if then, _ := step(t, c, stuck); !onTrial(shape) || first != v1beta1.OperationReconfigure || then != v1beta1.OperationRotate {
			t.Errorf("the lock went to %q and then %q", first, then)
		}
	})
	t.Run("have their trial when a sleeping cluster wakes", func(t *testing.T) {
		c := running(t)
		c.Activity.Nodes = new(0)
		c.Wanted.Spec.Hangar.Power.State = v1beta1.PowerAsleep
		step(t, c, healthy())
		c.Wanted.Spec.Channel = "new"
		if lock, _ := step(t, c, lifecycle.Observed{}); lock != v1beta1.OperationSleep {
			t.Fatalf("%q has the lock", lock)
		}
		c.Now = c.Now.Add(time.Hour)
		c.Activity.WakeRequested = true
		step(t, c, withAPIServer(v1beta1.ComponentStarting))
		if _, shape := step(t, c, failing()); !onTrial(shape) || c.Change.Stage != state.ChangeRollingBack {
			t.Errorf("the change is %+v", c.Change)
		}
	})
}
