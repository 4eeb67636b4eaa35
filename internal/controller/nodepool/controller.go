// Package nodepool has each NodePool's configuration served, its Machines created and deleted, and its nodes brought
// to that configuration.
package nodepool

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/validation"
)

// Options are what the controller works with.
type Options struct {
	Runtime   runtime.Runtime
	Resolver  *pin.Resolver
	Platforms platform.Platforms
	Guests    *guestcache.Cache
	// Live reaches the ConfigMaps that pools name, and Names watches their metadata.
	Live       client.Client
	Names      cache.Cache
	Clock      clock.Clock
	Controller controller.Options
}

type reconciler struct {
	Options
	client client.Client
	// These know a pool as namespace/name.
	runner   *async.Runner
	supplies *bootstrap.Supplies
	nodes    *rollout.Manager
}

// A scope is one reconcile of one pool.
type scope struct {
	*reconciler
	pool       *v1beta1.NodePool
	key        string
	tasks      *async.Tasks
	conditions report.Conditions
	problems   validation.PoolResult
	paused     bool
	// provisioner is nil where the machines are the user's own.
	provisioner platform.Provisioner
	traits      platform.Traits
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
	key := request.String()
	err := r.client.Get(ctx, request.NamespacedName, pool)
	if apierrors.IsNotFound(err) {
		r.runner.For(key).CancelAll()
		r.supplies.Forget(key)
		r.nodes.Drop(key)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.addFinalizer(ctx, pool); err != nil {
		return report.Result(client.IgnoreNotFound(err), 0)
	}
	stored := pool.DeepCopy()
	s := &scope{
		reconciler: r,
		pool:       pool,
		key:        key,
		tasks:      r.runner.For(key),
		conditions: report.Conditions{List: &pool.Status.Conditions, Generation: pool.Generation},
	}
	err = s.reconcile(ctx)
	if report.Raced(err) || !controllerutil.ContainsFinalizer(pool, v1beta1.Finalizer) {
		return report.Result(err, 0)
	}
	s.reportReady(err)
	if err := report.WriteStatus(ctx, r.client, stored, pool); err != nil {
		return report.Result(err, 0)
	}
	return report.Result(err, s.next)
}

func (r *reconciler) addFinalizer(ctx context.Context, pool *v1beta1.NodePool) error {
	if pool.DeletionTimestamp != nil || controllerutil.ContainsFinalizer(pool, v1beta1.Finalizer) {
		return nil
	}
	before := pool.DeepCopy()
	controllerutil.AddFinalizer(pool, v1beta1.Finalizer)
	return r.client.Patch(ctx, pool, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (s *scope) reconcile(ctx context.Context) error {
	if err := s.observe(ctx); err != nil {
		return err
	}
	if s.pool.DeletionTimestamp != nil {
		return s.finalize(ctx)
	}
	s.paused, s.next = s.conditions.Paused(s.pool.Spec.PausedUntil, s.Clock.Now())
	s.reportSpec()
	if s.plane == nil {
		if s.cluster == nil {
			s.nodes.Drop(s.key)
		}
		s.tasks.Prune()
		return &report.Waiting{
			Reason:  v1beta1.ReasonWaitingForAvailable,
			Message: fmt.Sprintf("waiting for the HostedCluster %s", s.pool.Spec.ClusterName),
		}
	}
	serveErr := s.serve(ctx)
	deliverable := s.ensureSupply()
	nodes := s.reconcileNodes(deliverable)
	machinesErr := s.reconcileMachines(ctx, nodes)
	s.runCloudControllers()
	if serveErr != nil || machinesErr != nil {
		return errors.Join(serveErr, machinesErr)
	}
	s.tasks.Prune()
	return nil
}

func (s *scope) observe(ctx context.Context) error {
	s.problems = validation.Pool(&s.pool.Spec, s.Platforms)
	s.provisioner = s.Platforms.Provisioner(s.pool.Spec.Platform.Type)
	s.traits = s.Platforms.Traits(&s.pool.Spec)
	cluster := &v1beta1.HostedCluster{}
	err := s.client.Get(ctx, client.ObjectKey{Namespace: s.pool.Namespace, Name: s.pool.Spec.ClusterName}, cluster)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil {
		s.cluster = cluster
		s.plane, err = owned.FindPlane(ctx, s.client, cluster.Status.Hangar.ID)
		if err != nil {
			return err
		}
	}
	s.secrets, err = bootstrap.SecretsOf(ctx, s.client, s.pool, s.plane)
	if err != nil {
		return err
	}
	s.served, s.serving = s.secrets.Served()
	return nil
}

func (s *scope) recheckAfter(d time.Duration) { s.next = report.Soonest(s.next, d) }

// inUse spares a pool that no machine has come to a kubelet in the store, and its cluster four watches.
func (s *scope) inUse() bool {
	status := &s.pool.Status.Hangar
	switch {
	case s.reached():
		return true
	case s.provisioner != nil:
		return s.pool.Spec.HasMachines() || len(status.Machines) > 0 || status.Nodes > 0
	}
	// A cluster that was restored may have brought its nodes along.
	return s.pool.Spec.HasMachines() && s.plane != nil && s.plane.Object.Status.Hangar.Restore != nil
}

// reached reports whether a machine has ever fetched the pool's configuration.
func (s *scope) reached() bool {
	return s.secrets.Reached() || meta.IsStatusConditionTrue(s.pool.Status.Conditions, v1beta1.ReachedIgnitionEndpoint)
}

func (s *scope) asleep() bool { return s.plane != nil && s.plane.Asleep() }

// standalone reports whether the pool's machines never talk to the ignition server.
func (s *scope) standalone() bool { return s.traits.ConfigStore != "" }
