package lifecycle

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// Settle is how long the binaries on trial must stay ready. A controller manager passes its probe before it has
// started its controllers.
const Settle = 5 * time.Second

// upgrading moves a control plane to another release: Snapshot, Trial, Commit, or back from Trial.
type upgrading struct{}

func (upgrading) name() v1beta1.Operation { return v1beta1.OperationUpgrade }

func (c *ControlPlane) wantedRelease() *v1beta1.RunningRelease {
	spec := &c.Wanted.Spec
	return &v1beta1.RunningRelease{ReleaseImage: spec.ReleaseImage, Release: *spec.Hangar.Release.DeepCopy()}
}

// trackRelease takes the spec's release where that needs no upgrade, and forgets a failure once the user asks anew.
func (c *ControlPlane) trackRelease() {
	want := c.wantedRelease()
	if committed := c.Committed(); committed == nil || committed.Named() == want.Named() {
		c.Running = want // the same release may be pinned anew
	}
	if u := c.Upgrade; u != nil && (u.To != want.Named() || u.Retry != c.Wanted.Spec.Hangar.Upgrade.Retry) {
		u.FailedGeneration = 0
	}
}

// NeedsUpgrade reports whether the spec names another release than the one that runs.
func (c *ControlPlane) NeedsUpgrade() bool { return c.Running.Named() != c.wantedRelease().Named() }

func (upgrading) wanted(c *ControlPlane) bool {
	return c.NeedsUpgrade() && (c.Upgrade == nil || c.Upgrade.FailedGeneration == 0)
}

func (upgrading) underway(c *ControlPlane) bool { return c.Upgrading() }

// yields to whatever may repair a control plane that is stuck. A trial ends by itself.
func (upgrading) yields(c *ControlPlane, to operation) bool {
	stage := c.Upgrade.Stage
	switch to.(type) {
	case restoring:
		return true
	case reconfiguring, readdressing:
		return stage != v1beta1.UpgradeTrial
	case upgrading:
		return c.Failing && (stage == v1beta1.UpgradeCommit || stage == v1beta1.UpgradeRollingBack)
	}
	return false
}

func (upgrading) begin(c *ControlPlane) error {
	c.Upgrade = &state.Upgrade{Retry: c.Wanted.Spec.Hangar.Upgrade.Retry}
	c.Upgrade.To = c.wantedRelease().Named()
	c.enterUpgrade(v1beta1.UpgradeSnapshot)
	return nil
}

func (c *ControlPlane) enterUpgrade(stage v1beta1.UpgradeStage) {
	c.Upgrade.Stage = stage
	c.Upgrade.Since = metav1.NewTime(c.Now)
	c.Upgrade.HealthySince = nil
}

func (upgrading) shape(c *ControlPlane, shape *Shape) {
	want := c.wantedRelease()
	if c.Upgrade.Stage != v1beta1.UpgradeTrial || c.Upgrade.To != want.Named() {
		return
	}
	// etcd cannot be rolled back, so a new one waits for the commit.
	for i, p := range want.Release.Programs {
		if p.Name == v1beta1.HangarProgram {
			want.Release.Programs[i] = c.Running.Release.Program(p.Name)
		}
	}
	// The gates are the new release's too. The old one may have had some that were backported to its minor, which a
	// new binary refuses while it emulates that.
	shape.Release = want.Release
	shape.Emulate = Emulation(c.Running.Release, want.Release)
}

// Emulation is the version that a release's binaries emulate in their trial, or "" within one minor.
func Emulation(from, to v1beta1.PinnedRelease) string {
	if old := kubeversion.Minor(from.KubernetesVersion); old < kubeversion.Minor(to.KubernetesVersion) {
		return fmt.Sprintf("1.%d", old)
	}
	return ""
}

func (upgrading) task(c *ControlPlane, seen Observed) Task {
	if c.Upgrade.Stage == v1beta1.UpgradeSnapshot && !c.Exemption.Awaited() && seen.Component(v1beta1.Etcd).Serves() {
		return Task{Kind: TakeSnapshot, Run: c.Upgrade.To.Image}
	}
	return Task{}
}

func (upgrading) advance(c *ControlPlane, seen Observed) error {
	u := c.Upgrade
	switch {
	case u.Stage == v1beta1.UpgradeCommit:
		if seen.unready() == nil {
			c.enterUpgrade(v1beta1.UpgradeCompleted)
		}
	case u.Stage == v1beta1.UpgradeRollingBack:
		if seen.unready() == nil {
			c.enterUpgrade(v1beta1.UpgradeRolledBack)
		}
	case u.To != c.wantedRelease().Named():
		u.Cause = "the spec now names another release"
		c.enterUpgrade(v1beta1.UpgradeRollingBack)
	case u.Stage == v1beta1.UpgradeSnapshot:
		ownEtcd := c.Wanted.Spec.Etcd.Unmanaged != nil
		if seen.Task.Done || ownEtcd && !c.Exemption.Awaited() {
			u.Snapshot = seen.Task.Location
			c.enterUpgrade(v1beta1.UpgradeTrial)
		}
	default:
		c.advanceTrial(seen)
	}
	return nil
}

func (c *ControlPlane) advanceTrial(seen Observed) {
	u := c.Upgrade
	if seen.unready() != nil {
		u.HealthySince = nil
		if cause := c.trialFailure(u.Since.Time, seen); cause != "" {
			u.Cause = cause
			u.FailedGeneration = c.Generation
			u.Retry = c.Wanted.Spec.Hangar.Upgrade.Retry
			c.enterUpgrade(v1beta1.UpgradeRollingBack)
		}
		return
	}
	if u.HealthySince == nil {
		u.HealthySince = new(metav1.NewTime(c.Now))
	}
	if left := Settle - c.Now.Sub(u.HealthySince.Time); left > 0 {
		c.due(left)
		return
	}
	c.Running = c.wantedRelease()
	c.enterUpgrade(v1beta1.UpgradeCommit)
}

// trialFailure says why a trial has to be given up, or "".
func (c *ControlPlane) trialFailure(since time.Time, seen Observed) string {
	if failing := seen.failing(); failing != nil {
		return failing.Name + " " + failing.Message
	}
	if unready := seen.unready(); unready != nil && c.overdue(since) {
		return fmt.Sprintf("%s was not ready after %s", unready.Name, c.deadline())
	}
	return ""
}

func (op upgrading) report(c *ControlPlane, seen Observed) (report Report) {
	u := c.Upgrade
	switch {
	case c.Upgrading():
	case op.wanted(c):
		return Report{Progress: Note{v1beta1.ReasonUpgrading, "the upgrade waits for what is under way"}}
	case c.NeedsUpgrade():
		return Report{Unfulfilled: Note{v1beta1.ReasonUpgradeRolledBack, fmt.Sprintf(
			"the upgrade to %s was rolled back, with all data, because %s -> name %s again, "+
				"or run `hangar upgrade cluster` to try once more",
			u.To.Version, u.Cause, c.Running.ReleaseImage)}}
	default:
		return Report{}
	}
	var doing string
	switch u.Stage {
	case v1beta1.UpgradeSnapshot:
		doing = "taking a snapshot of etcd"
		// A new release may repair any other component, but it cannot begin without etcd.
		etcd := seen.Component(v1beta1.Etcd).State
		report.OnTrial = etcd != v1beta1.ComponentFailing
		if seen.Task.Error != "" && etcd == v1beta1.ComponentReady {
			report.Blocked = Note{v1beta1.ReasonUpgradeFailed, fmt.Sprintf(
				"the upgrade to %s has stopped nothing, and waits for a snapshot of etcd: %s", u.To.Version, seen.Task.Error)}
		}
	case v1beta1.UpgradeTrial:
		doing = "trying the new binaries"
		if emulate := c.Shape().Emulate; emulate != "" {
			doing += ", which emulate Kubernetes " + emulate
		}
		report.OnTrial = true
	case v1beta1.UpgradeCommit:
		doing = "committing, after which there is no way back"
		if seen.Failure != "" {
			report.Blocked = Note{v1beta1.ReasonUpgradeFailed, fmt.Sprintf(
				"the upgrade to %s is past its commit point, and is not rolled back: %s", u.To.Version, seen.Failure)}
		}
	default:
		doing = "putting the old binaries back, because " + u.Cause
	}
	report.Progress = Note{v1beta1.ReasonUpgrading, "upgrading to " + u.To.Version + ": " + doing}
	return report
}
