package hostedcluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/backups"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
)

// orderClone orders a restore whose snapshot comes straight from another cluster's etcd.
func (p *pass) orderClone(ctx context.Context, source *v1beta1.RestoreSource) error {
	if p.hc.Status.Hangar.Standby != "" {
		return nil // that has the data already
	}
	const field = clusterspec.CloneField
	name := p.hc.Spec.Hangar.CloneFrom
	original := &v1beta1.HostedCluster{}
	switch err := p.client.Get(ctx, client.ObjectKey{Namespace: p.hc.Namespace, Name: name}, original); {
	case apierrors.IsNotFound(err), name == p.hc.Name:
		return refuse(fmt.Errorf("%s: there is no other cluster %s in this namespace\n  name one that exists", field, name))
	case err != nil:
		return err
	case original.Spec.Etcd.Unmanaged != nil:
		return refuse(fmt.Errorf("%s: %w", field, clusterspec.ErrOwnEtcd))
	}
	from, err := p.Taker.Describe(ctx, original)
	if errors.Is(err, backups.ErrNotYet) || original.Status.Hangar.FirstAvailable.IsZero() {
		p.due(time.Second)
		return &report.Waiting{
			Condition: v1beta1.HostedClusterRestoredFromBackup,
			Reason:    v1beta1.ReasonRestoring,
			Message:   "waiting for the cluster " + name,
		}
	} else if err != nil {
		return err
	}
	if err := p.admitArchive(source, &from); err != nil {
		return err
	}
	if err := p.takeClone(ctx); err != nil || p.hc.Status.Hangar.Standby != "" {
		return err
	}
	order := restore.Order{URL: source.URL, Source: original.Status.Hangar.ID}
	if err := p.takeArchive(ctx, &order, &from); err != nil {
		return err
	}
	p.place(ctx, order)
	return nil
}
