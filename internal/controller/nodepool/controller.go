// Package nodepool has each NodePool's configuration served, its machines made, and its nodes brought to that configuration.
package nodepool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/runtime"
)

// Options are what the controller works with.
type Options struct {
	Runtime   runtime.Runtime
	Resolver  *resolve.Resolver
	Platforms platform.Platforms
	Guests    *guestcache.Cache
	// Live reaches the ConfigMaps that pools name, and Names watches their metadata.
	Live  client.Client
	Names cache.Cache
}

type reconciler struct {
	Options
	client client.Client
	// All of these are keyed by namespace/name.
	releases *async.Jobs[resolve.PoolRelease]
	supplies *bootstrap.Supplies
	nodes    *rollout.Manager
	keepers  *async.Loops[machines.Want, machines.Report]
}

// byConfig indexes pools by the ConfigMaps that they name.
const byConfig = "config"

// Setup adds the controller to a manager. It returns the supplies, which the ignition server hands out.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (*bootstrap.Supplies, error) {
	nudges := &report.Nudges{}
	changed := nudges.AddKey
	r := &reconciler{Options: o, client: mgr.GetClient(),
		releases: async.New[resolve.PoolRelease](ctx, changed), supplies: bootstrap.NewSupplies(ctx, o.Resolver, o.Runtime, o.Guests, changed),
		nodes:   rollout.NewManager(ctx, o.Guests, clock.RealClock{}, changed),
		keepers: machines.NewPools(ctx, changed),
	}
	err := errors.Join(
		bootstrap.Index(ctx, mgr.GetFieldIndexer()),
		mgr.GetFieldIndexer().IndexField(ctx, &v1beta1.NodePool{}, owned.ByCluster, func(o client.Object) []string { return []string{o.(*v1beta1.NodePool).Spec.ClusterName} }),
		mgr.GetFieldIndexer().IndexField(ctx, &v1beta1.NodePool{}, byConfig, func(o client.Object) (names []string) {
			for _, ref := range o.(*v1beta1.NodePool).Spec.Config {
				names = append(names, ref.Name)
			}
			return names
		}),
	)
	if err != nil {
		return nil, err
	}
	pools := func(ctx context.Context, index string, key client.ObjectKey) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &v1beta1.NodePoolList{}, client.InNamespace(key.Namespace), client.MatchingFields{index: key.Name})
	}
	return r.supplies, builder.ControllerManagedBy(mgr).
		For(&v1beta1.NodePool{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		Watches(&v1beta1.HostedCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return pools(ctx, owned.ByCluster, client.ObjectKeyFromObject(o))
		}), builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.Funcs{UpdateFunc: platformChanged}))).
		Watches(&v1beta1.HostedControlPlane{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return pools(ctx, owned.ByCluster, owned.Cluster(o))
		})).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
			if pool := bootstrap.PoolOf(o); pool.Name != "" {
				return []reconcile.Request{{NamespacedName: pool}}
			}
			for _, cluster := range owned.Requests(ctx, mgr.GetCache(), &v1beta1.HostedClusterList{}, client.MatchingFields{owned.ByID: owned.ID(o)}) {
				requests = append(requests, pools(ctx, owned.ByCluster, cluster.NamespacedName)...)
			}
			return requests
		})).
		WatchesRawSource(source.Kind[client.Object](o.Names, owned.Metadata(resolve.ConfigMap), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return pools(ctx, byConfig, client.ObjectKeyFromObject(o))
		}))).
		WatchesRawSource(nudges).
		Complete(r)
}

func platformChanged(e event.UpdateEvent) bool {
	state := func(o client.Object) []any {
		status := &o.(*v1beta1.HostedCluster).Status
		return []any{status.Hangar.Infrastructure, meta.FindStatusCondition(status.Conditions, v1beta1.PlatformReady)}
	}
	return !equality.Semantic.DeepEqual(state(e.ObjectOld), state(e.ObjectNew))
}

// A pass is one reconcile of one pool.
type pass struct {
	*reconciler
	pool       *v1beta1.NodePool
	key        string
	conditions report.Conditions
	paused     bool
	// platform is nil where the machines are the user's own.
	platform platform.Platform
	// cluster and plane are nil until they exist.
	cluster *v1beta1.HostedCluster
	plane   *bootstrap.Plane
	secrets *bootstrap.Secrets
	// served begins as what was last valid, and takes each part of the spec that is valid now.
	served  bootstrap.Served
	serving bool
	// next is how long until something falls due.
	next time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool := &v1beta1.NodePool{}
	if err := r.client.Get(ctx, request.NamespacedName, pool); apierrors.IsNotFound(err) {
		r.releases.Forget(request.String())
		r.supplies.Forget(request.String())
		r.nodes.Drop(request.String())
		r.keepers.Forget(request.String())
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if before := pool.DeepCopy(); pool.DeletionTimestamp == nil && controllerutil.AddFinalizer(pool, v1beta1.Finalizer) {
		if err := r.client.Patch(ctx, pool, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return report.Result(client.IgnoreNotFound(err), 0)
		}
	}
	stored := pool.DeepCopy()
	p := &pass{reconciler: r, pool: pool, key: request.String(), platform: r.Platforms[pool.Spec.Platform.Type], conditions: report.Conditions{List: &pool.Status.Conditions, Generation: pool.Generation}}
	err := p.run(ctx)
	if report.Raced(err) || !controllerutil.ContainsFinalizer(pool, v1beta1.Finalizer) {
		return report.Result(err, 0)
	}
	p.judgeReady(err)
	return report.Result(cmp.Or(report.WriteStatus(ctx, r.client, stored, pool), err), p.next)
}

func (p *pass) run(ctx context.Context) error {
	if err := p.find(ctx); err != nil {
		return err
	} else if p.pool.DeletionTimestamp != nil {
		return p.finalize(ctx)
	}
	p.paused, p.next = p.conditions.Paused(p.pool.Spec.PausedUntil)
	p.judgeSpec()
	if p.plane == nil {
		waiting := &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: fmt.Sprintf("waiting for the HostedCluster %s", p.pool.Spec.ClusterName)}
		if p.cluster == nil {
			p.nodes.Drop(p.key)
		}
		p.keepers.Forget(p.key)
		return waiting
	}
	err := p.serve(ctx)
	deliverable := p.judgePayload()
	if nodes := p.tendNodes(deliverable); p.platform != nil {
		p.tendMachines(nodes, deliverable)
	}
	return err
}

func (p *pass) find(ctx context.Context) (err error) {
	var hc v1beta1.HostedCluster
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.pool.Namespace, Name: p.pool.Spec.ClusterName}, &hc); client.IgnoreNotFound(err) != nil {
		return err
	} else if err == nil {
		p.cluster = &hc
		if p.plane, err = bootstrap.FindPlane(ctx, p.client, hc.Status.Hangar.ID); err != nil {
			return err
		}
	}
	if p.secrets, err = bootstrap.SecretsOf(ctx, p.client, p.pool, p.plane); err == nil {
		p.served, p.serving = p.secrets.Served()
	}
	return err
}

// inUse spares a pool that no machine has come to a kubelet in the store, and its cluster four watches.
// A cluster that was restored may have brought its nodes along.
func (p *pass) inUse() bool {
	expected := p.platform != nil || p.plane != nil && p.plane.Object.Status.Hangar.Restore != nil
	return p.reached() || expected && p.pool.Spec.HasMachines() || p.platform != nil && len(p.pool.Status.Hangar.Machines)+int(p.pool.Status.Hangar.Nodes) > 0
}

func (p *pass) reached() bool {
	return p.secrets.Reached() || meta.IsStatusConditionTrue(p.pool.Status.Conditions, v1beta1.ReachedIgnitionEndpoint)
}

// asleep reports whether the cluster is, and so has no node.
func (p *pass) asleep() bool { return p.plane != nil && p.plane.Object.Status.Hangar.Power.Holds() }
