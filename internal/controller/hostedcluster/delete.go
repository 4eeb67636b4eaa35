package hostedcluster

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/resolve"
	"github.com/hangar-project/hangar/internal/runtime"
)

// finalize removes all that was made for the cluster. Each step looks at what is left, so it can be
// cut short anywhere. A pause does not hold it up.
func (p *pass) finalize(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.hc, v1beta1.Finalizer) {
		return nil
	}
	p.releases.Forget(p.id)
	for _, step := range []func(context.Context) error{p.deletePools, p.deleteControlPlane, p.deleteBesideCluster} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	released := p.hc.DeepCopy()
	controllerutil.RemoveFinalizer(released, v1beta1.Finalizer)
	err := client.IgnoreNotFound(p.client.Patch(ctx, released, client.MergeFromWithOptions(p.hc, client.MergeFromWithOptimisticLock{})))
	if err == nil {
		controllerutil.RemoveFinalizer(p.hc, v1beta1.Finalizer)
	}
	return err
}

func waitingFor(what string) error {
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "waiting for " + what}
}

// remove asks once for an object's deletion.
func (p *pass) remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(p.client.Delete(ctx, object))
}

func (p *pass) deletePools(ctx context.Context) (waiting error) {
	pools, err := p.pools(ctx)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		if err := p.remove(ctx, &pool); err != nil {
			return err
		}
		waiting = waitingFor("the NodePool " + pool.Name + " to go")
	}
	return waiting
}

// deleteControlPlane first sees the HostedControlPlane gone, after which nothing can start a process again.
func (p *pass) deleteControlPlane(ctx context.Context) error {
	if p.hcp != nil {
		if err := p.remove(ctx, p.hcp); err != nil {
			return err
		}
		return waitingFor("the control plane to stop")
	}
	plane := runtime.Plane{ID: p.id}
	if p.namespace != nil {
		plane.Namespace = p.namespace.Name
		if err := p.remove(ctx, p.namespace); err != nil {
			return err
		}
	}
	if done, err := p.Runtime.Remove(ctx, plane); err != nil {
		return err
	} else if !done {
		return waitingFor("the control plane to stop")
	}
	if p.namespace != nil {
		return waitingFor("the namespace " + p.namespace.Name + " to go")
	}
	return nil
}

// deleteBesideCluster removes the kubeconfigs, and what the spec names if that is labelled to go with it.
func (p *pass) deleteBesideCluster(ctx context.Context) error {
	for name := range p.kubeconfigs() {
		if err := owned.DeleteSecret(ctx, p.client, p.id, p.besideCluster(name)); err != nil {
			return err
		}
	}
	for _, ref := range resolve.References(&p.hc.Spec) {
		if shared, err := p.namedByAnother(ctx, ref); err != nil {
			return err
		} else if shared || len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
			continue
		}
		object := owned.Metadata(ref.Kind)
		err := p.Live.Get(ctx, client.ObjectKey{Namespace: p.hc.Namespace, Name: ref.Name}, object)
		if err == nil && object.Labels[v1beta1.DeleteWithClusterLabel] == "true" {
			object.TypeMeta = owned.Metadata(ref.Kind).TypeMeta
			err = p.Live.Delete(ctx, object)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (p *pass) namedByAnother(ctx context.Context, ref resolve.Reference) (bool, error) {
	var users v1beta1.HostedClusterList
	err := p.client.List(ctx, &users, client.InNamespace(p.hc.Namespace), client.MatchingFields{byReference: ref.Kind + "/" + ref.Name})
	for _, user := range users.Items {
		if user.DeletionTimestamp == nil {
			return true, nil
		}
	}
	return false, err
}
