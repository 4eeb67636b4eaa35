package hostedcluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/runtime"
)

// finalize removes all that was made for the cluster. Each step looks at what is left, so it can be
// cut short anywhere. A pause does not hold it up.
func (p *pass) finalize(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.hc, v1beta1.Finalizer) {
		return nil
	}
	if err := p.holdDeletion(ctx); err != nil {
		return err
	}
	for _, task := range []string{
		releaseTask, verifyTask, finalBackupTask, issuersTask, dryRunTask, autoscalerTask, cloudControllerTask, kmsPluginTask,
	} {
		p.tasks.Cancel(task)
	}
	if err := report.RunPhases(ctx, p.deleteLoadBalancers, p.deletePools, p.deleteInfrastructure,
		p.deletePortableServers, p.deleteControlPlane, p.deleteBesideCluster); err != nil {
		return err
	}
	if others := heldBy(p.hc); others != "" {
		p.recorder.Eventf(p.hc, nil, corev1.EventTypeNormal, v1beta1.ReasonDeleting, "Delete",
			"all of the cluster is gone but this object%s", others)
	}
	released := p.hc.DeepCopy()
	controllerutil.RemoveFinalizer(released, v1beta1.Finalizer)
	err := client.IgnoreNotFound(p.client.Patch(ctx, released,
		client.MergeFromWithOptions(p.hc, client.MergeFromWithOptimisticLock{})))
	if err == nil {
		controllerutil.RemoveFinalizer(p.hc, v1beta1.Finalizer)
	}
	return err
}

func waitingFor(what string) error {
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "waiting for " + what}
}

// heldBy names the finalizers of other controllers.
func heldBy(object client.Object) string {
	others := slices.DeleteFunc(slices.Clone(object.GetFinalizers()), func(f string) bool { return f == v1beta1.Finalizer })
	if len(others) > 0 {
		return fmt.Sprintf("; it is held by the finalizer %s -> see to the controller that set that, or remove it",
			strings.Join(others, ", "))
	}
	return ""
}

// contentOf repeats why Kubernetes cannot empty a namespace, which may be nil.
func contentOf(namespace *corev1.Namespace) (text string) {
	if namespace == nil {
		return ""
	}
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			text += "; " + c.Message
		}
	}
	return text
}

// remove asks once for an object's deletion.
func (p *pass) remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	log.FromContext(ctx).Info("deleting a part of the cluster", "kind", fmt.Sprintf("%T", object), "object", object.GetName())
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
		waiting = waitingFor("the NodePool " + pool.Name + " to go" + heldBy(&pool))
	}
	return waiting
}

// deleteControlPlane first sees the HostedControlPlane gone, after which nothing can start a process again.
func (p *pass) deleteControlPlane(ctx context.Context) error {
	if p.hcp != nil {
		if err := p.remove(ctx, p.hcp); err != nil {
			return err
		}
		return waitingFor("the control plane to stop" + heldBy(p.hcp))
	}
	if p.id == "" {
		return nil
	}
	plane := runtime.Plane{ID: p.id}
	if p.namespace != nil {
		plane.Namespace = p.namespace.Name
	}
	if done, err := p.Runtime.Remove(ctx, plane); err != nil {
		return err
	} else if !done {
		return waitingFor("the control plane's processes and volumes to go" + contentOf(p.namespace))
	}
	return p.deleteNamespace(ctx)
}

// deleteNamespace comes after the data has gone, since the keys go with it.
func (p *pass) deleteNamespace(ctx context.Context) error {
	if p.namespace == nil {
		return nil
	}
	if p.namespace.Annotations[v1beta1.AllowDeletionAnnotation] != "true" {
		before := p.namespace.DeepCopy()
		metav1.SetMetaDataAnnotation(&p.namespace.ObjectMeta, v1beta1.AllowDeletionAnnotation, "true")
		if err := p.client.Patch(ctx, p.namespace, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	if err := p.remove(ctx, p.namespace); err != nil {
		return err
	}
	return waitingFor("the namespace " + p.namespace.Name + " to go" + heldBy(p.namespace) + contentOf(p.namespace))
}

// deleteBesideCluster removes the credentials, and what the spec names if that is labelled to go with it.
func (p *pass) deleteBesideCluster(ctx context.Context) error {
	for name := range p.credentials() {
		if err := owned.DeleteSecret(ctx, p.client, p.id, p.besideCluster(name)); err != nil {
			return err
		}
	}
	for _, ref := range references.Of(&p.hc.Spec) {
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

func (p *pass) namedByAnother(ctx context.Context, ref references.Reference) (bool, error) {
	var users v1beta1.HostedClusterList
	err := p.client.List(ctx, &users, client.InNamespace(p.hc.Namespace), client.MatchingFields{
		byReference: ref.Kind + "/" + ref.Name,
	})
	for _, user := range users.Items {
		if user.DeletionTimestamp == nil {
			return true, nil
		}
	}
	return false, err
}
