// Package machine creates, drains and deletes the one server that each Machine stands for. The NodePool controller
// decides which Machines there are, and reports what their servers and Nodes are.
package machine

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/platform"
)

// Options are what the controller works with.
type Options struct {
	Platforms platform.Platforms
	Supplies  *bootstrap.Supplies
	Guests    *guestcache.Cache
	// Live reaches the Secret with a cluster's cloud credentials.
	Live       client.Client
	Clock      clock.Clock
	Controller controller.Options
}

type reconciler struct {
	Options
	client client.Client
	// runner's owners are Machines, as namespace/name.
	runner *async.Runner
}

// serverTask is a Machine's only task, so a deletion begins only once the attempt to create has ended.
const serverTask = "server"

// Setup adds the controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	triggers := &report.Triggers{}
	r := &reconciler{Options: o, client: mgr.GetClient(), runner: async.NewRunner(ctx, o.Clock, triggers.AddKey)}
	err := mgr.GetFieldIndexer().IndexField(ctx, &hangarv1.Machine{}, owned.ByCluster, func(o client.Object) []string {
		return []string{o.(*hangarv1.Machine).Spec.ClusterName}
	})
	if err != nil {
		return err
	}
	ofCluster := func(clusterOf func(client.Object) client.ObjectKey) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			cluster := clusterOf(o)
			return owned.Requests(ctx, mgr.GetCache(), &hangarv1.MachineList{},
				client.InNamespace(cluster.Namespace), client.MatchingFields{owned.ByCluster: cluster.Name})
		})
	}
	return builder.ControllerManagedBy(mgr).
		WithOptions(o.Controller).
		For(&hangarv1.Machine{}).
		Watches(&v1beta1.HostedCluster{}, ofCluster(client.ObjectKeyFromObject)).
		Watches(&v1beta1.HostedControlPlane{}, ofCluster(owned.Cluster)).
		Watches(&v1beta1.NodePool{}, ofCluster(func(o client.Object) client.ObjectKey {
			return client.ObjectKey{Namespace: o.GetNamespace(), Name: o.(*v1beta1.NodePool).Spec.ClusterName}
		})).
		WatchesRawSource(triggers).
		Complete(r)
}

// A scope is one reconcile of one Machine.
type scope struct {
	*reconciler
	machine *hangarv1.Machine
	tasks   *async.Tasks
	// These are nil if they do not exist.
	cluster     *v1beta1.HostedCluster
	pool        *v1beta1.NodePool
	provisioner platform.Provisioner

	paused bool
	// next is how long until something falls due.
	next time.Duration
}

// An outcome becomes the condition ServerProvisioned.
type outcome struct{ reason, message string }

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	s := &scope{reconciler: r, machine: &hangarv1.Machine{}, tasks: r.runner.For(request.String())}
	err := r.client.Get(ctx, request.NamespacedName, s.machine)
	if apierrors.IsNotFound(err) {
		s.tasks.CancelAll()
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	err = s.reconcile(ctx)
	return report.Result(client.IgnoreNotFound(err), s.next)
}

func (s *scope) reconcile(ctx context.Context) error {
	if err := s.observe(ctx); err != nil {
		return err
	}
	var result outcome
	var err error
	switch {
	case s.machine.DeletionTimestamp != nil:
		result, err = s.delete(ctx)
	case s.pool == nil && s.cluster != nil && machines.Abandoned(s.cluster, nil):
		log.FromContext(ctx).Info("Deleting a Machine that has no pool, with its cluster")
		return s.client.Delete(ctx, s.machine)
	default:
		result, err = s.create(ctx)
	}
	if err != nil {
		return err
	}
	s.tasks.Prune()
	return s.report(ctx, result)
}

func (s *scope) observe(ctx context.Context) error {
	cluster := &v1beta1.HostedCluster{}
	pool := &v1beta1.NodePool{}
	err := s.client.Get(ctx, client.ObjectKey{Namespace: s.machine.Namespace, Name: s.machine.Spec.ClusterName}, cluster)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil {
		s.cluster = cluster
		s.observePause(cluster.Spec.PausedUntil)
	}
	err = s.client.Get(ctx, client.ObjectKey{Namespace: s.machine.Namespace, Name: s.machine.Spec.NodePoolName}, pool)
	if err == nil && pool.Spec.ClusterName == s.machine.Spec.ClusterName {
		s.pool = pool
		s.observePause(pool.Spec.PausedUntil)
	}
	if s.cluster != nil {
		s.provisioner = s.Platforms.Provisioner(s.platformType())
	}
	return client.IgnoreNotFound(err)
}

// platformType is that of the server or, failing that, of the pool. It is the cluster's if they do not tell.
func (s *scope) platformType() v1beta1.PlatformType {
	ofCluster := s.cluster.Spec.Platform.Type
	kind, known := s.Platforms.OfServer(s.machine.Spec.ProviderID)
	if !known && s.pool != nil {
		kind = s.pool.Spec.Platform.Type
	}
	if s.Platforms.Provisioner(kind) == nil || !s.Platforms.Fits(kind, ofCluster) {
		return ofCluster
	}
	return kind
}

func (s *scope) observePause(until v1beta1.PausedUntil) {
	paused, left := until.Holds(s.Clock.Now())
	s.paused = s.paused || paused
	s.next = report.Soonest(s.next, left)
}

// plane returns nil while the cluster's control plane cannot take workers.
func (s *scope) plane(ctx context.Context) (*bootstrap.Plane, error) {
	return owned.FindPlane(ctx, s.client, s.cluster.Status.Hangar.ID)
}

// patch writes a change to the Machine's metadata or spec, if there is one.
func (s *scope) patch(ctx context.Context, change func(*hangarv1.Machine)) error {
	before := s.machine.DeepCopy()
	change(s.machine)
	if equality.Semantic.DeepEqual(before, s.machine) {
		return nil
	}
	return s.client.Patch(ctx, s.machine, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// report writes only the condition. The rest of the status is the pool's to write, for as long as there is one.
func (s *scope) report(ctx context.Context, result outcome) error {
	if !controllerutil.ContainsFinalizer(s.machine, v1beta1.Finalizer) {
		return nil
	}
	before := s.machine.DeepCopy()
	status := &s.machine.Status
	conditions := report.Conditions{List: &status.Conditions, Generation: s.machine.Generation}
	conditions.Set(hangarv1.ServerProvisioned, result.reason == v1beta1.ReasonAsExpected, result.reason, result.message)
	switch {
	case s.pool != nil:
	case s.machine.DeletionTimestamp != nil:
		status.Phase = v1beta1.MachineDeleting
		status.Message = meta.FindStatusCondition(status.Conditions, hangarv1.ServerProvisioned).Message
	default:
		status.Message = "its NodePool " + s.machine.Spec.NodePoolName + " does not exist -> create that again, " +
			"or delete this Machine"
	}
	if equality.Semantic.DeepEqual(before, s.machine) {
		return nil
	}
	return s.client.Status().Patch(ctx, s.machine, client.MergeFrom(before))
}
