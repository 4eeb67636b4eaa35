// Package lifecycle holds the changes that take several steps, as pure state machines. Each stage is
// stored before it is acted on, and is one more input to the plan, so a step can be killed anywhere.
package lifecycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
)

const (
	defaultDeadline = 5 * time.Minute
	// Settle is how long the programs on trial must stay ready. A controller manager passes its probe
	// before it has started its controllers.
	Settle = 5 * time.Second
)

func wanted(hcp *v1beta1.HostedControlPlane) v1beta1.RunningRelease {
	return v1beta1.RunningRelease{ReleaseImage: hcp.Spec.ReleaseImage, Release: *hcp.Spec.Hangar.Release.DeepCopy()}
}

// Committed returns the release that a control plane's data belongs to. It is nil for one that was
// never usable, which has nothing to protect.
func Committed(hcp *v1beta1.HostedControlPlane) *v1beta1.RunningRelease {
	if !hcp.Status.Initialized && !hcp.Spec.Hangar.Initialized {
		return nil
	}
	return hcp.Status.Hangar.Running
}

// needsNoUpgrade reports whether the spec's release can simply be run. The same one may be pinned anew.
func needsNoUpgrade(hcp *v1beta1.HostedControlPlane, want v1beta1.RunningRelease) bool {
	committed := Committed(hcp)
	return committed == nil || committed.Named() == want.Named()
}

func upgradeWanted(hcp *v1beta1.HostedControlPlane) bool {
	u := hcp.Status.Hangar.Upgrade
	return !needsNoUpgrade(hcp, wanted(hcp)) && (u == nil || u.FailedGeneration != hcp.Generation)
}

// Upgrading reports whether an upgrade is under way, or about to be.
func Upgrading(hcp *v1beta1.HostedControlPlane) bool {
	return hcp.Status.Hangar.Upgrade.Underway() || upgradeWanted(hcp)
}

// Deadline is how long new programs, or restored data, have to become healthy.
func Deadline(hcp *v1beta1.HostedControlPlane) time.Duration {
	if own := hcp.Spec.Hangar.Upgrade.Deadline; own != nil {
		return own.Duration
	}
	return defaultDeadline
}

// Release returns what the stored stage has the control plane run and, during a trial of a newer
// minor, the version that the programs must emulate.
func Release(hcp *v1beta1.HostedControlPlane) (release v1beta1.PinnedRelease, emulate string) {
	running, upgrade, want := hcp.Status.Hangar.Running, hcp.Status.Hangar.Upgrade, wanted(hcp)
	switch {
	case needsNoUpgrade(hcp, want):
		return want.Release, ""
	case upgrade == nil || upgrade.Stage != v1beta1.UpgradeTrial || upgrade.To != want.Named():
		return running.Release, ""
	}
	// etcd cannot be rolled back, so a new one waits for the commit.
	for i, p := range want.Release.Programs {
		if p.Name == v1beta1.HangarProgram {
			want.Release.Programs[i] = running.Release.Program(p.Name)
		}
	}
	// The gates are the new release's too. The old one may have had some that were backported to its minor, which a
	// new program refuses while it emulates that.
	return want.Release, Emulation(running.Release, want.Release)
}

// Emulation is the version that a release's programs emulate in their trial, or "" within one minor.
func Emulation(from, to v1beta1.PinnedRelease) string {
	if old := resolve.Minor(from.KubernetesVersion); old < resolve.Minor(to.KubernetesVersion) {
		return fmt.Sprintf("1.%d", old)
	}
	return ""
}

// Facts are what was seen after the plan of the stored stage was applied.
type Facts struct {
	Now        time.Time
	Components []v1beta1.ComponentStatus
	// Busy says that another operation is under way, which an upgrade waits for.
	Busy bool
	// SnapshotTaken is true once Snapshot says where it lies, or there is no etcd of ours.
	SnapshotTaken bool
	Snapshot      string
}

func (f Facts) first(matches func(v1beta1.ComponentState) bool) *v1beta1.ComponentStatus {
	if i := slices.IndexFunc(f.Components, func(c v1beta1.ComponentStatus) bool { return matches(c.State) }); i >= 0 {
		return &f.Components[i]
	}
	return nil
}

// Advance takes at most one step, in the object's status. It returns how soon time alone could call for another, or 0.
func Advance(hcp *v1beta1.HostedControlPlane, f Facts) time.Duration {
	status, want := &hcp.Status.Hangar, wanted(hcp)
	if needsNoUpgrade(hcp, want) {
		status.Running = &want
	}
	u := status.Upgrade
	enter := func(stage v1beta1.UpgradeStage) { u.Stage, u.Since, u.HealthySince = stage, metav1.NewTime(f.Now), nil }
	failing := f.first(func(s v1beta1.ComponentState) bool { return s == v1beta1.ComponentFailing })
	unready := f.first(func(s v1beta1.ComponentState) bool { return s != v1beta1.ComponentReady })

	// A control plane that fails after the commit or the rollback can be mended with another release.
	stuck := u.Underway() && failing != nil && (u.Stage == v1beta1.UpgradeCommit || u.Stage == v1beta1.UpgradeRollingBack)
	switch {
	case (!u.Underway() && !f.Busy || stuck) && upgradeWanted(hcp):
		status.Upgrade = &v1beta1.UpgradeStatus{To: want.Named(), Stage: v1beta1.UpgradeSnapshot, Since: metav1.NewTime(f.Now)}
	case !u.Underway():
	case u.Stage == v1beta1.UpgradeCommit && unready == nil:
		enter(v1beta1.UpgradeCompleted)
	case u.Stage == v1beta1.UpgradeRollingBack && unready == nil:
		enter(v1beta1.UpgradeRolledBack)
	case u.Stage == v1beta1.UpgradeCommit, u.Stage == v1beta1.UpgradeRollingBack:
	case u.To != want.Named():
		u.Cause = "the spec now names another release"
		enter(v1beta1.UpgradeRollingBack)
	case u.Stage == v1beta1.UpgradeSnapshot:
		if u.Snapshot = f.Snapshot; f.SnapshotTaken {
			enter(v1beta1.UpgradeTrial)
		}
	case unready == nil && u.HealthySince == nil:
		u.HealthySince = new(metav1.NewTime(f.Now))
		return Settle
	case unready == nil:
		if left := Settle - f.Now.Sub(u.HealthySince.Time); left > 0 {
			return left
		}
		status.Running = &want
		enter(v1beta1.UpgradeCommit)
	default:
		deadline := Deadline(hcp)
		u.HealthySince = nil
		if left := deadline - f.Now.Sub(u.Since.Time); failing != nil {
			u.Cause = failing.Name + " " + failing.Message
		} else if left > 0 {
			return left
		} else {
			u.Cause = fmt.Sprintf("%s was not ready after %s", unready.Name, deadline)
		}
		u.FailedGeneration = hcp.Generation
		enter(v1beta1.UpgradeRollingBack)
	}
	return 0
}

// Describe says in a few words what an upgrade that is under way is doing.
func Describe(hcp *v1beta1.HostedControlPlane) string {
	u := hcp.Status.Hangar.Upgrade
	doing := "taking a snapshot of etcd"
	switch _, emulate := Release(hcp); {
	case u.Stage == v1beta1.UpgradeTrial && emulate != "":
		doing = "trying the new programs, which emulate Kubernetes " + emulate
	case u.Stage == v1beta1.UpgradeTrial:
		doing = "trying the new programs"
	case u.Stage == v1beta1.UpgradeCommit:
		doing = "committing, after which there is no way back"
	case u.Stage == v1beta1.UpgradeRollingBack:
		doing = "putting the old programs back, because " + u.Cause
	}
	return "upgrading to " + u.To.Version + ": " + doing
}
