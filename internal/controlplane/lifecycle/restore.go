package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// A RestoreOrder is a backup that was read in full and found to suit its cluster, with all that it
// takes to read it again.
type RestoreOrder struct {
	// ID tells one order from another.
	ID      string `json:"id"`
	URL     string `json:"url"`
	Replace string `json:"replace,omitempty"`
	// Backup is the ID of the archive. It is empty for a plain snapshot, which brings no keys either.
	Backup   string        `json:"backup,omitempty"`
	Access   backup.Access `json:"access,omitempty"`
	Identity []byte        `json:"identity,omitempty"`
	State    backup.State  `json:"state"`
	// Copy is nil unless the archive is another cluster's.
	Copy *Copy `json:"copy,omitempty"`
}

// Deliver gives etcd the snapshot, and makes its data fit this cluster. It can be cut short anywhere and run again.
func (o *RestoreOrder) Deliver(ctx context.Context, to etcd.Access, into Import) error {
	if err := o.load(ctx, to); err != nil {
		return err
	}
	store, err := to.Open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	prefix, found, err := into.findPrefix(ctx, store)
	plain := o.Backup == ""
	switch {
	case err != nil:
		return err
	case found:
		if err := into.move(ctx, store, prefix); err != nil {
			return err
		}
	case plain: // an archive may be of a cluster that never ran
		return fmt.Errorf("%w: it holds no Kubernetes cluster\n  use a snapshot of the etcd that the cluster's API server ran on", ErrUnusable)
	}
	if o.Copy != nil {
		into.Keyring = slices.Concat(into.Keyring, o.Copy.Keyring)
		into.KeepTokens = false
	} else if !plain {
		return nil
	}
	return store.Rewrite(ctx, "/", into.adopt)
}

// load gives etcd the snapshot, unless it has it.
func (o *RestoreOrder) load(ctx context.Context, to etcd.Access) error {
	if loaded, err := to.Loaded(ctx); loaded || err != nil {
		return err
	}
	place, placeErr := backup.Parse(o.URL, o.Access)
	identities, identityErr := backup.ParseIdentities(o.Identity)
	if err := errors.Join(placeErr, identityErr); err != nil {
		return err
	}
	if o.Backup != "" {
		if found, err := place.Describe(ctx); err != nil {
			return err
		} else if found.ID != o.Backup {
			return fmt.Errorf("%s: it is no longer the backup that was checked\n  put that one back, or ask for the restore anew", place)
		}
	}
	load := func(snapshot io.Reader) error { return to.Load(ctx, snapshot, o.State.Revision) }
	_, err := place.Get(ctx, func(content io.Reader) error {
		if o.Backup == "" {
			return backup.ReadSnapshot(content, load)
		}
		_, err := backup.Read(content, identities, load)
		return err
	})
	return err
}

// A Restore is the record of one.
type Restore struct {
	v1beta1.RestoreStatus
	// Before has the keys of the old data, for as long as that is kept.
	Before map[string][]byte `json:"before,omitempty"`
}

// BeginRestore takes up an order, unless it was before. reversible says that the keys belong to data that is worth keeping.
func (k *Keys) BeginRestore(order *RestoreOrder, reversible bool, now time.Time) {
	if was := k.Restore; was != nil && (was.ID == order.ID || was.Underway() && was.Reversible) {
		return
	}
	k.Restore = &Restore{RestoreStatus: v1beta1.RestoreStatus{
		ID: order.ID, URL: backup.Redact(order.URL), Replace: order.Replace, Stage: v1beta1.RestoreStopping, Since: metav1.NewTime(now), Reversible: reversible && !k.Restoring(),
	}}
}

// RestoreFacts are what was seen after the plan of the stored stage was applied.
type RestoreFacts struct {
	Now time.Time
	// Stopped says that nothing runs, Loaded that etcd has the snapshot, and Serving that the API server serves.
	Stopped, Loaded, Serving bool
	// Trouble is what keeps the stage from its end, if that is known. Fatal says that it will not pass.
	Trouble string
	Fatal   bool
}

// AdvanceRestore takes at most one step. It returns how soon time alone could call for another, or 0.
func (k *Keys) AdvanceRestore(order *RestoreOrder, deadline time.Duration, f RestoreFacts) (due time.Duration, err error) {
	r := k.Restore
	enter := func(stage v1beta1.RestoreStage) { r.Stage, r.Since = stage, metav1.NewTime(f.Now) }
	left := deadline - f.Now.Sub(r.Since.Time)
	switch {
	case r.Stage == v1beta1.RestoreStopping && f.Stopped && order != nil:
		if r.Before, err = k.Portable(); err == nil && order.State.Keys != nil && order.Copy == nil {
			err = k.swap(order.State.Keys)
		}
		enter(v1beta1.RestoreLoading)
	case r.Stage == v1beta1.RestoreRollingBack && f.Stopped:
		if r.Before != nil {
			err = k.swap(r.Before)
		}
		r.Before = nil
		enter(v1beta1.RestoreRolledBack)
	case r.Stage == v1beta1.RestoreLoading && f.Loaded:
		enter(v1beta1.RestoreStarting)
	case r.Stage == v1beta1.RestoreStarting && f.Serving:
		r.Before = nil
		enter(v1beta1.RestoreCompleted)
	case !r.Reversible, r.Stage == v1beta1.RestoreRollingBack:
	// A load that goes well takes as long as its size asks for.
	case f.Fatal, left <= 0 && (r.Stage == v1beta1.RestoreStarting || f.Trouble != ""):
		r.Cause = cmp.Or(f.Trouble, fmt.Sprint("the API server did not serve after ", deadline))
		enter(v1beta1.RestoreRollingBack)
	default:
		due = max(left, 0)
	}
	return due, err
}

// swap takes the keys of other data, with whatever rotation was under way there.
func (k *Keys) swap(roots map[string][]byte) error {
	other, err := LoadKeys(pki.Stored{Roots: roots})
	if err == nil {
		other.Restore, other.Certificates = k.Restore, k.Certificates
		*k = other
	}
	return err
}

// EtcdStep says which store etcd runs on, or "" if it has only ever had one.
func (l Ledger) EtcdStep() (id string, step etcd.RestoreStep) {
	switch r := l.Restore; {
	case r == nil:
		return "", ""
	case r.Stage == v1beta1.RestoreCompleted:
		return r.ID, etcd.Commit
	case r.Stage == v1beta1.RestoreRolledBack:
		return r.ID, etcd.RollBack
	default:
		return r.ID, etcd.Try
	}
}

// Describe says in a few words what a restore that is under way is doing.
func (r *Restore) Describe() string {
	return "restoring " + r.URL + ": " + map[v1beta1.RestoreStage]string{
		v1beta1.RestoreStopping:    "stopping the control plane",
		v1beta1.RestoreLoading:     "loading the snapshot into etcd",
		v1beta1.RestoreStarting:    "starting the control plane on it",
		v1beta1.RestoreRollingBack: "putting the old data back, because " + r.Cause,
	}[r.Stage]
}
