package lifecycle

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
)

// restoring replaces a control plane's data and keys: Stopping, Loading, Starting, or back from either of the last two.
type restoring struct{}

func (restoring) name() v1beta1.Operation { return v1beta1.OperationRestore }

func (restoring) wanted(c *ControlPlane) bool {
	return c.Order != nil && (c.Restore == nil || c.Restore.ID != c.Order.ID)
}

func (restoring) underway(c *ControlPlane) bool { return c.Restoring() }

// yields to another backup if there is no way back, since it would otherwise wait for ever.
func (restoring) yields(c *ControlPlane, _ operation) bool { return !c.Restore.Reversible }

func (restoring) begin(c *ControlPlane) error {
	reversible := c.Used && !c.DataLost && !c.Restoring()
	c.Restore = &state.Restore{RestoreStatus: v1beta1.RestoreStatus{
		ID:         c.Order.ID,
		URL:        backup.Redact(c.Order.URL),
		Replace:    c.Order.Replace,
		Reversible: reversible,
	}}
	c.enterRestore(v1beta1.RestoreStopping)
	// The restored data may need the settings that came with the request.
	if !reversible {
		c.LastGood = nil
		c.Change = nil
	} else if settings := (reconfiguring{}); settings.wanted(c) {
		return settings.begin(c)
	}
	return nil
}

func (c *ControlPlane) enterRestore(stage v1beta1.RestoreStage) {
	c.Restore.Stage = stage
	c.Restore.Since = metav1.NewTime(c.Now)
}

func (restoring) shape(c *ControlPlane, shape *Shape) {
	switch c.Restore.Stage {
	case v1beta1.RestoreStopping:
		shape.Runs = plan.Nothing
		shape.NewVolume = c.hasOrder()
	case v1beta1.RestoreLoading:
		shape.Runs = plan.OneMember
		shape.NewVolume = c.hasOrder()
	case v1beta1.RestoreRollingBack:
		shape.Runs = plan.Nothing
	}
}

// EtcdStep says which store etcd runs on, or "" if it has only ever had one.
func (c *ControlPlane) EtcdStep() (id string, step datadir.RestoreStep) {
	switch r := c.Restore; {
	case r == nil:
		return "", ""
	case r.Stage == v1beta1.RestoreCompleted:
		return r.ID, datadir.Commit
	case r.Stage == v1beta1.RestoreRolledBack:
		return r.ID, datadir.RollBack
	default:
		return r.ID, datadir.Try
	}
}

func (c *ControlPlane) hasOrder() bool { return c.Order != nil && c.Order.ID == c.Restore.ID }

func (restoring) task(c *ControlPlane, seen Observed) Task {
	if c.Restore.Stage == v1beta1.RestoreLoading && c.hasOrder() && seen.Component(v1beta1.Etcd).Serves() {
		return Task{Kind: LoadBackup, Run: c.Restore.ID}
	}
	return Task{}
}

// restoreTrouble is what keeps the stage from its end, or "". lasting says that it will not pass.
func (c *ControlPlane) restoreTrouble(seen Observed) (trouble string, lasting bool) {
	needsOrder := c.Restore.Stage == v1beta1.RestoreStopping || c.Restore.Stage == v1beta1.RestoreLoading
	switch {
	case needsOrder && !c.hasOrder():
		return "the Secret `restore` in the control plane's namespace is gone", true
	case seen.Failure != "":
		return seen.Failure, true
	}
	return seen.Task.Error, seen.Task.Lasting
}

func (restoring) advance(c *ControlPlane, seen Observed) error {
	r := c.Restore
	switch {
	case r.Stage == v1beta1.RestoreStopping && seen.Stopped && c.hasOrder():
		return c.takeBackupKeys()
	case r.Stage == v1beta1.RestoreLoading && seen.Task.Done:
		c.enterRestore(v1beta1.RestoreStarting)
	case r.Stage == v1beta1.RestoreStarting && seen.Component(v1beta1.KubeAPIServer).Serves():
		if c.hasOrder() && c.Order.State.Version != nil {
			c.SetPayload(c.Order.State.Version, c.Order.State.Payload)
		}
		r.Before = nil
		c.enterRestore(v1beta1.RestoreCompleted)
	case r.Stage == v1beta1.RestoreRollingBack:
		if seen.Stopped {
			return c.takeOldKeys()
		}
	case r.Reversible:
		c.considerRestoreRollback(seen)
	}
	return nil
}

func (c *ControlPlane) takeBackupKeys() error {
	before, err := c.Portable()
	if err != nil {
		return err
	}
	if c.Order.State.Keys != nil && c.Order.Copy == nil {
		if err := c.TakeKeys(c.Order.State.Keys); err != nil {
			return err
		}
	}
	c.Restore.Before = before
	c.enterRestore(v1beta1.RestoreLoading)
	return nil
}

func (c *ControlPlane) takeOldKeys() error {
	if before := c.Restore.Before; before != nil {
		if err := c.TakeKeys(before); err != nil {
			return err
		}
	}
	c.Restore.Before = nil
	c.enterRestore(v1beta1.RestoreRolledBack)
	return nil
}

func (c *ControlPlane) considerRestoreRollback(seen Observed) {
	r := c.Restore
	trouble, lasting := c.restoreTrouble(seen)
	overdue := c.overdue(r.Since.Time)
	switch {
	case lasting, overdue && trouble != "":
		r.Cause = trouble
	case overdue && r.Stage == v1beta1.RestoreStarting:
		r.Cause = fmt.Sprint("the API server did not serve after ", c.deadline())
	default:
		return // a load that goes well takes as long as its size asks for
	}
	c.enterRestore(v1beta1.RestoreRollingBack)
}

// DescribeRestore says in a few words what the latest restore is doing, or what became of it.
func (c *ControlPlane) DescribeRestore() string {
	r := c.Restore
	var doing string
	switch r.Stage {
	case v1beta1.RestoreCompleted:
		return "restored from " + r.URL
	case v1beta1.RestoreRolledBack:
		return fmt.Sprintf("the restore of %s was rolled back, with all of the old data, because %s", r.URL, r.Cause)
	case v1beta1.RestoreStopping:
		doing = "stopping the control plane"
	case v1beta1.RestoreLoading:
		doing = "loading the snapshot into etcd"
	case v1beta1.RestoreStarting:
		doing = "starting the control plane on it"
	case v1beta1.RestoreRollingBack:
		doing = "putting the old data back, because " + r.Cause
	}
	return "restoring " + r.URL + ": " + doing
}

func (restoring) report(c *ControlPlane, seen Observed) (report Report) {
	r, asked := c.Restore, c.Wanted.Spec.Hangar.RestoreFrom
	if !c.Restoring() {
		if r != nil && r.Stage == v1beta1.RestoreRolledBack && asked != nil && asked.Replace == r.Replace {
			report.Unfulfilled = Note{v1beta1.ReasonRestoreFailed,
				c.DescribeRestore() + " -> remove spec.hangar.restoreFrom, or give its replace another value to try once more"}
		}
		return report
	}
	report.Progress = Note{v1beta1.ReasonRestoring, c.DescribeRestore()}
	report.OnTrial = r.Reversible
	if seen.Task.Error != "" {
		report.Progress.Message += "; trying again after: " + seen.Task.Error
	}
	if trouble, lasting := c.restoreTrouble(seen); lasting && !r.Reversible {
		report.Blocked = Note{v1beta1.ReasonRestoreFailed, fmt.Sprintf("the restore of %s cannot go on: %s", r.URL, trouble)}
	}
	return report
}
