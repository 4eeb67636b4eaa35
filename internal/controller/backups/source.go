package backups

import (
	"context"
	"errors"
	"fmt"
	"io"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
)

// Source returns a cluster for standbys to be clones of, or nil unless it is asleep and can be cloned.
func (t Taker) Source(ctx context.Context, key client.ObjectKey) (*standby.Source, error) {
	hc := &v1beta1.HostedCluster{}
	if err := t.Client.Get(ctx, key, hc); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	id := hc.Status.Hangar.ID
	plane, err := t.plane(ctx, id)
	if errors.Is(err, ErrNotYet) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	record, keyring := plane.Record, plane.Cluster.PKI.Keyring
	if record.Power.State != v1beta1.PowerAsleep || !record.Used || record.Exemption != nil ||
		hc.Spec.Etcd.Unmanaged != nil || pki.UsesKMS(keyring) {
		return nil, nil
	}
	source := &standby.Source{Cluster: hc, Data: fmt.Sprint(id, " ", record.Power.Sleeps), Record: record, Keyring: keyring}
	if record.Restore != nil {
		source.Data += " " + record.Restore.ID
	}
	source.Read = func(ctx context.Context, load func(io.Reader, int64) error) error {
		defer t.DemandEtcd(id)()
		return t.Snapshot(ctx, plane.Cluster.Etcd(), load)
	}
	return source, nil
}
