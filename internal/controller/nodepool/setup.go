package nodepool

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
)

// byConfig indexes pools by the ConfigMaps that they name, and byPool Machines by their pool.
const byConfig, byPool = "config", "nodePoolName"

// Setup adds the controller to a manager. It returns the supplies, which the ignition server hands out.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (*bootstrap.Supplies, error) {
	if err := index(ctx, mgr.GetFieldIndexer()); err != nil {
		return nil, err
	}
	triggers := &report.Triggers{}
	r := &reconciler{
		Options: o,
		client:  mgr.GetClient(),
		runner:  async.NewRunner(ctx, o.Clock, triggers.AddKey),
		nodes:   rollout.NewManager(ctx, o.Guests, o.Clock, triggers.AddKey),
		supplies: &bootstrap.Supplies{
			Resolver: o.Resolver,
			Runtime:  o.Runtime,
			Guests:   o.Guests,
			Clock:    o.Clock,
			Runner:   async.NewRunner(ctx, o.Clock, triggers.AddKey),
		},
	}
	to := handler.EnqueueRequestsFromMapFunc
	route := router{mgr.GetCache()}
	poolChanged := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	clusterChanged := predicate.Funcs{UpdateFunc: concernsPools}
	return r.supplies, builder.ControllerManagedBy(mgr).
		WithOptions(o.Controller).
		For(&v1beta1.NodePool{}, builder.WithPredicates(poolChanged)).
		Watches(&hangarv1.Machine{}, to(route.machine)).
		Watches(&v1beta1.HostedCluster{}, to(route.cluster), builder.WithPredicates(clusterChanged)).
		Watches(&v1beta1.HostedControlPlane{}, to(route.controlPlane)).
		Watches(&corev1.Secret{}, to(route.secret)).
		WatchesRawSource(source.Kind[client.Object](o.Names, owned.Metadata(references.ConfigMap), to(route.configMap))).
		WatchesRawSource(triggers).
		Complete(r)
}

func index(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		bootstrap.Index(ctx, indexer),
		indexer.IndexField(ctx, &hangarv1.Machine{}, byPool, func(o client.Object) []string {
			return []string{o.(*hangarv1.Machine).Spec.NodePoolName}
		}),
		indexer.IndexField(ctx, &v1beta1.NodePool{}, owned.ByCluster, func(o client.Object) []string {
			return []string{o.(*v1beta1.NodePool).Spec.ClusterName}
		}),
		indexer.IndexField(ctx, &v1beta1.NodePool{}, byConfig, func(o client.Object) (names []string) {
			for _, ref := range o.(*v1beta1.NodePool).Spec.Config {
				names = append(names, ref.Name)
			}
			return names
		}),
	)
}

// concernsPools leaves out most changes of a cluster's status.
func concernsPools(e event.UpdateEvent) bool {
	state := func(o client.Object) []any {
		status := &o.(*v1beta1.HostedCluster).Status
		values := []any{o.GetGeneration(), o.GetUID(), status.Hangar.ID, status.Hangar.Infrastructure}
		for _, kind := range []string{v1beta1.PlatformReady, v1beta1.CloudControllersProvided, v1beta1.AutoscalerProvided} {
			values = append(values, meta.FindStatusCondition(status.Conditions, kind))
		}
		return values
	}
	return !equality.Semantic.DeepEqual(state(e.ObjectOld), state(e.ObjectNew))
}

// A router finds the pools that an object concerns.
type router struct{ cache client.Reader }

func (r router) pools(ctx context.Context, index string, key client.ObjectKey) []reconcile.Request {
	return owned.Requests(ctx, r.cache, &v1beta1.NodePoolList{}, client.InNamespace(key.Namespace),
		client.MatchingFields{index: key.Name})
}

func (router) machine(_ context.Context, o client.Object) []reconcile.Request {
	pool := client.ObjectKey{Namespace: o.GetNamespace(), Name: o.(*hangarv1.Machine).Spec.NodePoolName}
	return []reconcile.Request{{NamespacedName: pool}}
}

func (r router) cluster(ctx context.Context, o client.Object) []reconcile.Request {
	return r.pools(ctx, owned.ByCluster, client.ObjectKeyFromObject(o))
}

func (r router) controlPlane(ctx context.Context, o client.Object) []reconcile.Request {
	return r.pools(ctx, owned.ByCluster, owned.Cluster(o))
}

func (r router) configMap(ctx context.Context, o client.Object) []reconcile.Request {
	return r.pools(ctx, byConfig, client.ObjectKeyFromObject(o))
}

func (r router) secret(ctx context.Context, o client.Object) (requests []reconcile.Request) {
	if pool := bootstrap.PoolOf(o); pool.Name != "" {
		return []reconcile.Request{{NamespacedName: pool}}
	}
	for _, cluster := range owned.Requests(ctx, r.cache, &v1beta1.HostedClusterList{},
		client.MatchingFields{owned.ByID: owned.ID(o)}) {
		requests = append(requests, r.pools(ctx, owned.ByCluster, cluster.NamespacedName)...)
	}
	return requests
}
