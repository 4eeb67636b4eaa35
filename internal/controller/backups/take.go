// Package backups takes the backups that are asked for, and asks for those that a schedule calls for.
package backups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"time"

	"filippo.io/age"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/validation"
)

// A Taker writes archives.
type Taker struct {
	// Client is the manager's, and Live reaches what that does not cache.
	Client, Live client.Reader
	// DemandEtcd has a control plane's etcd run until done is called.
	DemandEtcd func(id string) (done func())
	// Snapshot is etcd.Access.Snapshot, but in tests.
	Snapshot func(ctx context.Context, from etcd.Access, keep func(content io.Reader, revision int64) error) error
	Clock    clock.Clock
	// Runtime says whether a backup may go to a path.
	Runtime runtime.Capabilities
	// DefaultRecipients are the public keys for a target that names none.
	DefaultRecipients []string
	Defaults          backup.Defaults
}

// A Request is for one archive. Asking twice makes one.
type Request struct {
	ID      string
	Cluster *v1beta1.HostedCluster
	Target  v1beta1.BackupTarget
	// At is when it was first made.
	At time.Time
}

// name sorts by time within a cluster.
func (r Request) name() string {
	at := r.At.UTC().Format(backup.TimeLayout)
	return fmt.Sprintf("%s-%.150s-%s-%.5s", r.Cluster.Namespace, r.Cluster.Name, at, owned.Digest([]byte(r.ID)))
}

// A requestError is one that only another request would avoid.
type requestError struct{ error }

func (e requestError) Unwrap() error { return e.error }

// Take returns once the archive is whole.
func (t Taker) Take(ctx context.Context, r Request) (backup.Stored, error) {
	id := r.Cluster.Status.Hangar.ID
	if err := validation.BackupTarget("spec", r.Target, t.Runtime).Err(); err != nil {
		return backup.Stored{}, requestError{err}
	}
	if r.Cluster.Spec.Etcd.Unmanaged != nil {
		return backup.Stored{}, requestError{clusterspec.ErrOwnEtcd}
	}
	recipients, err := t.recipients(r.Target)
	if err != nil {
		return backup.Stored{}, requestError{err}
	}
	plane, err := t.plane(ctx, id)
	if err != nil {
		return backup.Stored{}, err
	}
	place, err := t.place(ctx, r.Cluster.Namespace, r.Target.To, r.Target, plane)
	if err != nil {
		return backup.Stored{}, err
	}
	// An earlier try may have ended before it could report its success.
	place = place.Named(r.name())
	switch found, err := place.Describe(ctx); {
	case err == nil && found.ID == r.ID:
		return found, nil
	case err == nil, errors.Is(err, backup.ErrForeign), errors.Is(err, backup.ErrDamaged), errors.Is(err, backup.ErrEmpty):
		return backup.Stored{}, requestError{backup.Exists(place)}
	case !errors.Is(err, fs.ErrNotExist):
		return backup.Stored{}, err
	}
	defer t.DemandEtcd(id)()
	if err := t.write(ctx, r, plane, place, recipients); err != nil {
		return backup.Stored{}, err
	}
	return place.Describe(ctx)
}

// recipients returns none only for a target that asks for that.
func (t Taker) recipients(target v1beta1.BackupTarget) ([]age.Recipient, error) {
	switch {
	case len(target.AgeRecipients) > 0:
		return backup.ParseRecipients(target.AgeRecipients)
	case target.Unencrypted:
		return nil, nil
	case len(t.DefaultRecipients) > 0:
		return backup.ParseRecipients(t.DefaultRecipients)
	}
	return nil, errors.New("there is no key to encrypt the backup to, and nothing was written\n" +
		"  name one in ageRecipients, or give the management side a default with --backup-recipient; " +
		"unencrypted: true writes it in the clear")
}

// ErrNotYet is for a cluster that will soon be fit for a backup.
var ErrNotYet = errors.New("waiting for the control plane")

func (t Taker) plane(ctx context.Context, id string) (*bootstrap.Plane, error) {
	plane, err := owned.FindPlane(ctx, t.Client, id)
	switch {
	case err != nil:
		return nil, err
	case plane == nil || plane.Object.Status.Hangar.Running == nil:
		return nil, ErrNotYet
	case plane.Record.Restoring():
		return nil, fmt.Errorf("%w, which is being restored", ErrNotYet)
	}
	return plane, nil
}

// place reaches a URL with a target's credentials. It falls back on the control plane's copy of its own, whose original
// may have gone with the cluster's namespace.
func (t Taker) place(
	ctx context.Context, namespace, url string, target v1beta1.BackupTarget, plane *bootstrap.Plane,
) (backup.Place, error) {
	if t.Defaults.Covers(target) {
		return clusterspec.BackupLocation(url, t.Defaults.Access, t.Runtime)
	}
	access, err := references.ReadSecret(ctx, references.LookupIn(t.Live, namespace), "credentials", target.Credentials,
		references.CheckAccess)
	if err != nil && plane != nil {
		if policy := plane.Object.Spec.Hangar.Backup; policy != nil && ptr.Equal(policy.Credentials, target.Credentials) {
			access, err = plane.Cluster.Inputs.BackupAccess, nil
		}
	}
	if err != nil {
		return backup.Place{}, err
	}
	return clusterspec.BackupLocation(url, access, t.Runtime)
}

func (t Taker) write(
	ctx context.Context, r Request, before *bootstrap.Plane, place backup.Place, recipients []age.Recipient,
) error {
	return t.Snapshot(ctx, before.Cluster.Etcd(), func(snapshot io.Reader, revision int64) error {
		// The snapshot is fixed by now. If the keys are still the same, they are those that it was written with.
		plane, err := t.plane(ctx, before.ID())
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(plane.Cluster.PKI.Keyring, before.Cluster.PKI.Keyring) ||
			!reflect.DeepEqual(plane.Record.Restore, before.Record.Restore) {
			return fmt.Errorf("%w, whose keys are being changed", ErrNotYet)
		}
		contents, err := t.gather(ctx, r, plane)
		if err != nil {
			return err
		}
		contents.State.Revision = revision
		return place.Put(ctx, func(w io.Writer) error { return backup.Write(w, contents, snapshot, recipients) })
	})
}
