package lifecycle

import (
	"fmt"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/state"
)

// reconfiguring rolls out new settings, and puts back those that last worked if the control plane does not come back.
type reconfiguring struct{}

func (reconfiguring) name() v1beta1.Operation { return v1beta1.OperationReconfigure }

// settings are those to run with. New ones wait until their trial begins.
func (c *ControlPlane) settings() state.Config {
	if c.LastGood == nil || c.settingsOnTrial() {
		return c.Wanted
	}
	return c.LastGood.WithRequestsOf(&c.Wanted.Spec)
}

func (c *ControlPlane) settingsOnTrial() bool {
	return c.Change != nil && c.Change.Stage == state.ChangeTrial
}

// trackSettings forgets a change that has nothing to go back to, and a failed one that the spec no longer asks for.
func (c *ControlPlane) trackSettings() {
	if c.Change == nil {
		return
	}
	withdrawn := c.Change.Stage == state.ChangeRolledBack && c.Wanted.Digest() != c.Change.Digest
	if c.LastGood == nil || withdrawn {
		c.Change = nil
	}
}

// keepFirstSettings gives a healthy control plane something to go back to.
func (c *ControlPlane) keepFirstSettings(seen Observed) {
	if c.LastGood == nil && seen.Settled {
		c.LastGood = new(c.Wanted)
	}
}

func (reconfiguring) wanted(c *ControlPlane) bool {
	if c.LastGood == nil {
		return false
	}
	digest := c.Wanted.Digest()
	if c.Change == nil {
		return digest != c.LastGood.Digest()
	}
	retried := c.Change.Stage != state.ChangeTrial && c.Change.Retry != c.Wanted.Spec.Hangar.Upgrade.Retry
	return digest != c.Change.Digest || retried
}

// underway is false while nothing runs: a sleeping cluster has its trial when it next starts.
func (reconfiguring) underway(c *ControlPlane) bool {
	return c.Change != nil && c.Change.Stage != state.ChangeRolledBack && !c.resting()
}

func (reconfiguring) yields(*ControlPlane, operation) bool { return true }

func (reconfiguring) begin(c *ControlPlane) error {
	failingOnLastGood := c.Failing && !c.settingsOnTrial()
	if failingOnLastGood {
		// The new settings may be part of the repair, and the old ones are no better.
		c.LastGood = nil
		c.Change = nil
		return nil
	}
	c.Change = &state.Change{Digest: c.Wanted.Digest(), Stage: state.ChangeTrial, Since: c.Now}
	return nil
}

func (reconfiguring) shape(*ControlPlane, *Shape) {}

func (reconfiguring) task(*ControlPlane, Observed) Task { return Task{} }

func (reconfiguring) advance(c *ControlPlane, seen Observed) error {
	change := c.Change
	healthy := seen.unready() == nil
	cause := c.trialFailure(change.Since, seen)
	switch {
	case change.Stage == state.ChangeRollingBack:
		// If the old settings fail too, the components say why, and the lock is free for a repair.
		if healthy || cause != "" {
			change.Stage = state.ChangeRolledBack
		}
	case healthy:
		c.LastGood = new(c.Wanted)
		c.Change = nil
	case cause != "" && change.Digest == c.LastGood.Digest():
		c.Change = nil // these are the old settings
	case cause != "":
		change.Stage = state.ChangeRollingBack
		change.Since = c.Now
		change.Cause = cause
		change.Retry = c.Wanted.Spec.Hangar.Upgrade.Retry
	}
	return nil
}

func (op reconfiguring) report(c *ControlPlane, _ Observed) Report {
	switch {
	case op.wanted(c):
		return Report{Progress: Note{v1beta1.ReasonReconfiguring, "the new settings wait for what is under way"}}
	case op.underway(c) && c.settingsOnTrial():
		return Report{Progress: Note{v1beta1.ReasonReconfiguring, "rolling out the new settings"}, OnTrial: true}
	case op.underway(c):
		return Report{Progress: Note{v1beta1.ReasonReconfiguring, "putting the old settings back, because " + c.Change.Cause}}
	case c.Change != nil && !c.settingsOnTrial():
		return Report{Unfulfilled: Note{v1beta1.ReasonChangeRolledBack, fmt.Sprintf(
			"the last change of settings was rolled back, with all data, because %s"+
				" -> correct or undo that change, or give spec.hangar.upgrade.retry a new value to try it once more",
			c.Change.Cause)}}
	}
	return Report{}
}
