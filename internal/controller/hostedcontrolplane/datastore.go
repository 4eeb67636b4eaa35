package hostedcontrolplane

import (
	"context"
	"io"

	"github.com/hangar-project/hangar/internal/controlplane/prepared"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// Datastore is all that the controller does with a cluster's etcd. Each method is called from a task.
type Datastore interface {
	// Reach returns once an etcd that is the user's own has answered.
	Reach(context.Context, etcd.Access) error
	Usage(context.Context, etcd.Access) (etcd.Usage, error)
	Snapshot(ctx context.Context, from etcd.Access, keep func(content io.Reader, revision int64) error) error
	Restore(ctx context.Context, order *restore.Order, read restore.Reader, to etcd.Access, into restore.Import) error
	Collect(ctx context.Context, from etcd.Access, prefix string) (prepared.Data, error)
	Prepare(ctx context.Context, to etcd.Access, prefix string, data prepared.Data) error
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
func (Etcd) Restore(ctx context.Context, order *restore.Order, read restore.Reader, to etcd.Access, into restore.Import) error {
	return order.Deliver(ctx, read, to, into)
}

// Collect implements Datastore.
func (Etcd) Collect(ctx context.Context, from etcd.Access, prefix string) (prepared.Data, error) {
	return prepared.Collect(ctx, from, prefix)
}

// Prepare implements Datastore.
func (Etcd) Prepare(ctx context.Context, to etcd.Access, prefix string, data prepared.Data) error {
	return data.Write(ctx, to, prefix)
}
