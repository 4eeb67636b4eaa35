package hostedcontrolplane

import (
	"context"
	"io"

	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// Datastore is all that the controller does with a cluster's etcd. Each method is called from a task.
type Datastore interface {
	// Reach returns once an etcd that is the user's own has answered.
	Reach(context.Context, etcd.Access) error
	Usage(context.Context, etcd.Access) (etcd.Usage, error)
	Snapshot(ctx context.Context, from etcd.Access, keep func(content io.Reader, revision int64) error) error
	Restore(ctx context.Context, to etcd.Access, order *restore.Order, into restore.Import) error
}

// Etcd is the real Datastore.
type Etcd struct{}

// Reach implements Datastore.
func (Etcd) Reach(ctx context.Context, a etcd.Access) error { return a.Reach(ctx) }

// Usage implements Datastore.
func (Etcd) Usage(ctx context.Context, a etcd.Access) (etcd.Usage, error) { return a.Usage(ctx) }

// Snapshot implements Datastore.
func (Etcd) Snapshot(ctx context.Context, from etcd.Access, keep func(io.Reader, int64) error) error {
	return from.Snapshot(ctx, keep)
}

// Restore implements Datastore.
func (Etcd) Restore(ctx context.Context, to etcd.Access, order *restore.Order, into restore.Import) error {
	return order.Deliver(ctx, to, into)
}
