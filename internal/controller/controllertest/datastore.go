package controllertest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/prepared"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Datastore stands for the etcd of every hosted cluster. A snapshot holds the identity of its volume's data, which a
// restore puts into another volume.
type Datastore struct {
	Calls
	env *Env

	// usage has an etcd.Usage by ID.
	usage sync.Map
}

// planeOf reads the ID in one of the fake runtime's internal addresses.
func planeOf(access etcd.Access) string {
	endpoint, err := url.Parse(access.Endpoint)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(endpoint.Hostname(), v1beta1.Etcd+"."), ".invalid")
}

// Reach implements hostedcontrolplane.Datastore. Its faults go by the endpoint, in place of an ID.
func (d *Datastore) Reach(ctx context.Context, access etcd.Access) error {
	return d.enter(ctx, access.Endpoint, "Reach")
}

// SetUsage says how full a cluster's etcd is.
func (d *Datastore) SetUsage(id string, usage etcd.Usage) { d.usage.Store(id, usage) }

// Usage implements hostedcontrolplane.Datastore.
func (d *Datastore) Usage(ctx context.Context, access etcd.Access) (etcd.Usage, error) {
	id := planeOf(access)
	if !d.env.Runtime.Ready(id, v1beta1.Etcd) {
		return etcd.Usage{}, errRefused
	}
	stored, _ := d.usage.Load(id)
	usage, _ := stored.(etcd.Usage)
	return usage, d.enter(ctx, id, "Usage")
}

// Snapshot implements hostedcontrolplane.Datastore. Like a real one, the snapshot ends in its checksum.
func (d *Datastore) Snapshot(ctx context.Context, from etcd.Access, keep func(io.Reader, int64) error) error {
	id := planeOf(from)
	if err := d.env.awaitWorkload(ctx, id, v1beta1.Etcd); err != nil {
		return err
	}
	if err := d.enter(ctx, id, "Snapshot"); err != nil {
		return err
	}
	data := []byte(d.env.Runtime.Volume(id, v1beta1.Etcd).Data)
	sum := sha256.Sum256(data)
	return keep(bytes.NewReader(append(data, sum[:]...)), 1)
}

// Restore implements hostedcontrolplane.Datastore. It reads the real archive.
func (d *Datastore) Restore(ctx context.Context, _ *restore.Order, read restore.Reader, to etcd.Access, _ restore.Import) error {
	id := planeOf(to)
	if err := d.env.awaitWorkload(ctx, id, v1beta1.Etcd); err != nil {
		return err
	}
	if err := d.enter(ctx, id, "Restore"); err != nil {
		return err
	}
	if d.env.Runtime.Volume(id, v1beta1.Etcd).Data != "" {
		return nil // as the real one, which takes any store for the snapshot's
	}
	var snapshot bytes.Buffer
	err := read(ctx, func(content io.Reader, _ int64) error {
		_, err := snapshot.ReadFrom(content)
		return err
	})
	if err != nil {
		return err
	}
	d.env.Runtime.SetData(id, v1beta1.Etcd, string(snapshot.Bytes()[:snapshot.Len()-sha256.Size]))
	return nil
}

// Collect implements hostedcontrolplane.Datastore. No API server has written anything here.
func (*Datastore) Collect(context.Context, etcd.Access, string) (prepared.Data, error) {
	return nil, nil
}

// Prepare implements hostedcontrolplane.Datastore.
func (*Datastore) Prepare(context.Context, etcd.Access, string, prepared.Data) error { return nil }

// bootEtcd does to a fake volume what etcd does to its own when it starts.
func bootEtcd(w workload.Workload, volume *fake.Volume) error {
	file, restored := w.Files["restore.json"]
	if !restored {
		return volume.Open()
	}
	order, err := statefile.Decode[datadir.RestoreOrder](file.Data)
	if err != nil {
		return fmt.Errorf("the restore order: %w", err)
	}
	old, setAside := volume.SetAside[order.ID]
	switch {
	case order.Step == datadir.RollBack && setAside:
		volume.Data = old
		delete(volume.SetAside, order.ID)
	case order.Step == datadir.Try && !setAside:
		volume.SetAside[order.ID] = volume.Data
		volume.Data = ""
	}
	volume.Used = true
	if order.Step == datadir.Try {
		return nil // with no data, it waits for the snapshot
	}
	return volume.Open()
}
