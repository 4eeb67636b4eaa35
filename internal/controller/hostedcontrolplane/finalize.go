package hostedcontrolplane

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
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

// removeIfOrphaned takes the deletion of a control plane that no HostedCluster has for the deletion of its cluster.
func (p *pass) removeIfOrphaned(ctx context.Context) (done bool, err error) {
	var namespace corev1.Namespace
	if err := p.client.Get(ctx, client.ObjectKey{Name: p.hcp.Namespace}, &namespace); err != nil {
		return false, err
	}
	var cluster v1beta1.HostedCluster
	switch err := p.client.Get(ctx, owned.Cluster(p.hcp), &cluster); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return false, err
	case owned.BelongsTo(&namespace, &cluster), namespace.DeletionTimestamp == nil:
		return true, nil // in the second case the cluster may yet adopt it
	}
	log.FromContext(ctx).Info("removing the data of a deleted control plane that has no HostedCluster", "id", p.id())
	return p.Runtime.Remove(ctx, p.plane())
}
