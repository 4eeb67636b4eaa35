package recovery

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/home"
)

// Options are what the controller works with.
type Options struct {
	Home home.Home
	// Live reaches the Secrets and ConfigMaps that the manager does not cache.
	Live       client.Client
	Controller controller.Options
}

type reconciler struct {
	Options
	client client.Reader
}

// Setup adopts the control planes that the management API has lost, and adds the controller that keeps the copies.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	if err := adoptAll(ctx, o.Live, o.Home); err != nil {
		return err
	}
	byID := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &v1beta1.HostedClusterList{}, client.MatchingFields{
			owned.ByID: owned.ID(object),
		})
	})
	byClusterName := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		key := client.ObjectKey{Namespace: object.GetNamespace(), Name: object.(*v1beta1.NodePool).Spec.ClusterName}
		return []reconcile.Request{{NamespacedName: key}}
	})
	declared := builder.WithPredicates(predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{},
	))
	return builder.ControllerManagedBy(mgr).Named("recovery").WithOptions(o.Controller).
		For(&v1beta1.HostedCluster{}, declared).
		Watches(&v1beta1.HostedControlPlane{}, byID, declared).
		Watches(&corev1.Secret{}, byID).
		// A change to a pool's ConfigMap shows in the pool's status.
		Watches(&v1beta1.NodePool{}, byClusterName).
		Complete(&reconciler{Options: o, client: mgr.GetClient()})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hc := &v1beta1.HostedCluster{}
	if err := r.client.Get(ctx, request.NamespacedName, hc); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if hc.Status.Hangar.Namespace == "" || hc.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	// While a part of the control plane is missing or damaged, the last copy is the better one.
	objects, err := r.gather(ctx, hc)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !objects.hasKeys() {
		return reconcile.Result{}, nil
	}
	changed, err := write(r.Home, hc.Status.Hangar.ID, objects)
	if changed {
		log.FromContext(ctx).Info("copied the cluster's objects beside its data")
	}
	return reconcile.Result{}, err
}

func (r *reconciler) gather(ctx context.Context, hc *v1beta1.HostedCluster) (*Objects, error) {
	objects := &Objects{Cluster: v1beta1.HostedCluster{ObjectMeta: portable(hc), Spec: hc.Spec}}
	if err := r.addControlPlane(ctx, objects, hc.Status.Hangar.Namespace); err != nil {
		return nil, err
	}
	var pools v1beta1.NodePoolList
	err := r.client.List(ctx, &pools, client.InNamespace(hc.Namespace), client.MatchingFields{owned.ByCluster: hc.Name})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(pools.Items, func(a, b v1beta1.NodePool) int { return strings.Compare(a.Name, b.Name) })
	inputs := references.Of(&hc.Spec)
	for _, pool := range pools.Items {
		objects.Pools = append(objects.Pools, v1beta1.NodePool{ObjectMeta: portable(&pool), Spec: pool.Spec})
		for _, config := range pool.Spec.Config {
			inputs = append(inputs, references.Reference{Kind: references.ConfigMap, Name: config.Name})
		}
	}
	for _, ref := range inputs {
		err := r.addInput(ctx, objects, ref.Kind, client.ObjectKey{Namespace: hc.Namespace, Name: ref.Name})
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (r *reconciler) addControlPlane(ctx context.Context, objects *Objects, namespaceName string) error {
	var namespace corev1.Namespace
	if err := r.client.Get(ctx, client.ObjectKey{Name: namespaceName}, &namespace); err != nil {
		return err
	}
	var hcp v1beta1.HostedControlPlane
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: namespaceName, Name: objects.Cluster.Name}, &hcp); err != nil {
		return err
	}
	objects.Namespace = corev1.Namespace{ObjectMeta: portable(&namespace)}
	objects.ControlPlane = v1beta1.HostedControlPlane{ObjectMeta: portable(&hcp), Spec: hcp.Spec}
	// The cache has only Hangar's own.
	var secrets corev1.SecretList
	if err := r.client.List(ctx, &secrets, client.InNamespace(namespaceName)); err != nil {
		return err
	}
	slices.SortFunc(secrets.Items, func(a, b corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	for i := range secrets.Items {
		objects.addSecret(&secrets.Items[i])
	}
	return nil
}

func (r *reconciler) addInput(ctx context.Context, objects *Objects, kind string, key client.ObjectKey) error {
	if kind == references.Secret {
		var secret corev1.Secret
		if err := r.Live.Get(ctx, key, &secret); err != nil {
			return err
		}
		objects.addSecret(&secret)
		return nil
	}
	var config corev1.ConfigMap
	if err := r.Live.Get(ctx, key, &config); err != nil {
		return err
	}
	config.ObjectMeta = portable(&config)
	objects.ConfigMaps = append(objects.ConfigMaps, config)
	return nil
}

func (o *Objects) hasKeys() bool {
	for _, secret := range o.Secrets {
		if secret.Namespace == o.Namespace.Name && secret.Name == owned.Authorities {
			_, err := state.Load(pki.Stored{Roots: secret.Data})
			return err == nil
		}
	}
	return false
}

func (o *Objects) addSecret(secret *corev1.Secret) {
	o.Secrets = append(o.Secrets, corev1.Secret{ObjectMeta: portable(secret), Type: secret.Type, Data: secret.Data})
}

// portable is the metadata that means the same in another API server. An owner's UID does not.
func portable(object client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:   object.GetNamespace(),
		Name:        object.GetName(),
		Labels:      maps.Clone(object.GetLabels()),
		Annotations: maps.Clone(object.GetAnnotations()),
		Finalizers:  object.GetFinalizers(),
	}
}
