// Package protection labels each namespace that holds a protected cluster. An admission policy sees only the object
// of a request, and so needs that label to refuse the namespace's deletion.
package protection

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
)

// Options are what the controller works with.
type Options struct {
	// Names caches the metadata of all namespaces. The manager's cache has only those of control planes.
	Names cache.Cache
	// Live writes those namespaces. The manager's client would wait to see each write in its own cache.
	Live       client.Writer
	Controller controller.Options
}

type reconciler struct {
	client client.Reader
	names  client.Reader
	live   client.Writer
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, o Options) error {
	toNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, hc client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: hc.GetNamespace()}}}
	})
	return builder.ControllerManagedBy(mgr).Named("protection").WithOptions(o.Controller).
		Watches(&v1beta1.HostedCluster{}, toNamespace, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind[client.Object](o.Names, owned.Metadata("Namespace"), &handler.EnqueueRequestForObject{})).
		Complete(&reconciler{client: mgr.GetClient(), names: o.Names, live: o.Live})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace := owned.Metadata("Namespace")
	if err := r.names.Get(ctx, request.NamespacedName, namespace); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var clusters v1beta1.HostedClusterList
	if err := r.client.List(ctx, &clusters, client.InNamespace(namespace.Name), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	protected := slices.ContainsFunc(clusters.Items, func(hc v1beta1.HostedCluster) bool {
		return hc.Spec.Hangar.DeletionPolicy == v1beta1.DeletionProtect
	})
	if protected == metav1.HasLabel(namespace.ObjectMeta, v1beta1.ProtectedLabel) {
		return reconcile.Result{}, nil
	}

	log.FromContext(ctx).Info("changing the protection of a namespace", "protected", protected)
	changed := namespace.DeepCopy()
	if protected {
		metav1.SetMetaDataLabel(&changed.ObjectMeta, v1beta1.ProtectedLabel, "true")
	} else {
		delete(changed.Labels, v1beta1.ProtectedLabel)
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.live.Patch(ctx, changed, client.MergeFrom(namespace)))
}
