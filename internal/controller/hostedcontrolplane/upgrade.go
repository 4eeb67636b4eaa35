package hostedcontrolplane

import (
	"context"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
)

const snapshotFile = "before-upgrade.db"

// advanceUpgrade only changes the status. A new stage is acted on by the next pass, once it is stored.
func (p *pass) advanceUpgrade(f *findings) {
	status := &p.hcp.Status
	facts := lifecycle.Facts{Now: time.Now(), Components: status.Hangar.Components, Busy: p.keys.Busy()}
	if u := status.Hangar.Upgrade; u != nil && u.Stage == v1beta1.UpgradeSnapshot {
		p.takeSnapshot(u, &facts, f)
	} else {
		p.snapshots.Forget(p.plane().ID)
	}
	due := lifecycle.Advance(p.hcp, facts)
	if was, now := p.stored.Status.Hangar.Upgrade, status.Hangar.Upgrade; now != nil && (was == nil || was.Stage != now.Stage) {
		due = time.Millisecond
	}
	p.due(due)

	if status.ControlPlaneVersion == nil {
		status.ControlPlaneVersion = &v1beta1.VersionStatus{}
	}
	version, u := status.ControlPlaneVersion, status.Hangar.Upgrade
	version.ObservedGeneration = p.hcp.Generation
	if u.Underway() && u.Stage != v1beta1.UpgradeRollingBack {
		version.Begin(u.To, metav1.Now())
	} else if version.Begin(status.Hangar.Running.Named(), metav1.Now()); status.Ready && len(f.short) == 0 && !u.Underway() {
		version.Complete(metav1.Now())
	}
}

func (p *pass) takeSnapshot(u *v1beta1.UpgradeStatus, facts *lifecycle.Facts, f *findings) {
	if facts.SnapshotTaken = p.hcp.Spec.Etcd.Unmanaged != nil; facts.SnapshotTaken || !p.component(v1beta1.Etcd).Serves() {
		return
	}
	plane := p.plane()
	store := p.cluster.Etcd()
	taken := p.snapshots.Get(plane.ID, u.To.Image+p.credential(), func(ctx context.Context, _ func(string)) (where string, err error) {
		err = store.Snapshot(ctx, func(content io.Reader, _ int64) error {
			where, err = p.Runtime.Keep(ctx, plane, snapshotFile, content)
			return err
		})
		return where, err
	})
	if facts.SnapshotTaken, facts.Snapshot = taken.Done, taken.Value; taken.Err != nil && p.component(v1beta1.Etcd).State == v1beta1.ComponentReady {
		f.breaks(v1beta1.ReasonUpgradeFailed, fmt.Sprintf("the upgrade to %s has stopped nothing, and waits for a snapshot of etcd: %v", u.To.Version, taken.Err))
	}
}

// judgeUpgrade returns what is under way. A program that fails on trial is Hangar's to deal with, and no person's.
func (p *pass) judgeUpgrade(f *findings) report.Verdict {
	u, running := p.hcp.Status.Hangar.Upgrade, p.hcp.Status.Hangar.Running
	was := p.stored.Status.Hangar.Upgrade
	failing := f.broken.Reason == v1beta1.ReasonComponentFailing
	switch {
	case !u.Underway() && lifecycle.Upgrading(p.hcp) && p.applied:
		return report.Verdict{Reason: v1beta1.ReasonUpgrading, Message: "the upgrade waits for what is under way"}
	case u == nil, u.Stage == v1beta1.UpgradeCompleted:
		return report.Verdict{}
	case u.Stage == v1beta1.UpgradeRolledBack:
		if u.FailedGeneration == p.hcp.Generation {
			f.breaks(v1beta1.ReasonUpgradeRolledBack, fmt.Sprintf("the upgrade to %s was rolled back, with all data, because %s -> name %s again, or change the spec to try once more",
				u.To.Version, u.Cause, running.ReleaseImage))
		} else if running.ReleaseImage != p.hcp.Spec.ReleaseImage {
			return report.Verdict{Reason: v1beta1.ReasonUpgrading, Message: "starting the next upgrade"}
		}
		return report.Verdict{}
	case failing && u.Stage == v1beta1.UpgradeCommit:
		f.broken = report.Verdict{Reason: v1beta1.ReasonUpgradeFailed, Message: fmt.Sprintf("the upgrade to %s is past its commit point, and is not rolled back: %s", u.To.Version, f.broken.Message)}
	case u.Stage == v1beta1.UpgradeSnapshot && p.component(v1beta1.Etcd).State == v1beta1.ComponentFailing:
		// No other release mends this, and the upgrade cannot begin.
	case failing && (u.Stage != v1beta1.UpgradeRollingBack || was.Stage != u.Stage):
		f.broken = report.Verdict{}
	}
	return report.Verdict{Reason: v1beta1.ReasonUpgrading, Message: lifecycle.Describe(p.hcp)}
}
