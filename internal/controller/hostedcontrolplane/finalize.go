package hostedcontrolplane

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
)

// finalize leaves the data alone while there is a HostedCluster: that either makes this object again or, when it is
// deleted itself, removes the data.
func (p *pass) finalize(ctx context.Context) error {
	if owned.InOwnNamespace(ctx, p.client, p.hcp) {
		p.tasks.CancelAll()
		p.Stores.Forget(p.id())
		p.pacer.progressed(p.id(), true)
		if done, err := p.removeIfOrphaned(ctx); !done {
			return err
		}
	}
	if !controllerutil.RemoveFinalizer(p.hcp, v1beta1.Finalizer) {
		return nil
	}
	return client.IgnoreNotFound(p.client.Update(ctx, p.hcp))
}

// removeIfOrphaned deletes the data of a control plane that no HostedCluster has, but only along with its namespace.
// Until then the object stays, since nothing else would stop its processes.
func (p *pass) removeIfOrphaned(ctx context.Context) (done bool, err error) {
	var namespace corev1.Namespace
	if err := p.client.Get(ctx, client.ObjectKey{Name: p.hcp.Namespace}, &namespace); err != nil {
		return false, err
	}
	var cluster v1beta1.HostedCluster
	err = p.client.Get(ctx, owned.Cluster(p.hcp), &cluster)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return false, err
	case err == nil && owned.BelongsTo(&namespace, &cluster):
		return true, nil
	case namespace.DeletionTimestamp != nil:
		log.FromContext(ctx).Info("removing the data of a control plane that has no HostedCluster", "id", p.id())
		return p.Runtime.Remove(ctx, p.plane())
	}
	orphaned := &report.Stalled{Reason: v1beta1.ReasonDeleting, Recheck: recheck, Err: fmt.Errorf(
		"the control plane has no HostedCluster, and keeps its data\n"+
			"  create %s again, or annotate this namespace with %s=true and delete it",
		owned.Cluster(p.hcp), v1beta1.AllowDeletionAnnotation)}
	p.conditions.Conclude(orphaned, report.Verdict{}, report.Verdict{})
	if err := report.WriteStatus(ctx, p.client, p.before, p.hcp); err != nil {
		return false, err
	}
	return false, orphaned
}
