// Package hostedcluster resolves each HostedCluster into a HostedControlPlane, and reports on both.
package hostedcluster

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/backups"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/dryrun"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
)

// Options are what the controller works with.
type Options struct {
	Controller controller.Options
	Clock      clock.Clock
	Runtime    runtime.Runtime
	Resolver   *pin.Resolver
	// Live reaches the objects that the manager does not cache: those that are not Hangar's own.
	Live client.Client
	// Names watches the metadata, and never the data, of all Secrets and ConfigMaps.
	Names     cache.Cache
	Taker     backups.Taker
	Guests    *guestcache.Cache
	Platforms platform.Platforms
	// Standbys is nil where there are none.
	Standbys *standby.Pool
}

type reconciler struct {
	Options
	client   client.Client
	recorder events.EventRecorder
	checker  *dryrun.Checker
	// runner has the tasks of each cluster by its namespace/name.
	runner *async.Runner
}

const (
	// byReference indexes clusters by Kind/name of each object that they name.
	byReference = "references"
	// byOwner indexes control planes' namespaces by the namespace/name of their cluster.
	byOwner = "cluster"
)

// Setup adds the controller to a manager. It returns the function to call when the runtime has news of a plane.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (changed func(id string), err error) {
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return nil, err
	}
	clusters := func(ctx context.Context, match ...client.ListOption) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &v1beta1.HostedClusterList{}, match...)
	}
	triggers := &report.Triggers{}
	changed = func(id string) { triggers.Add(clusters(ctx, client.MatchingFields{owned.ByID: id})...) }
	r := &reconciler{
		Options:  o,
		client:   mgr.GetClient(),
		recorder: mgr.GetEventRecorder("hangar"),
		checker:  dryrun.NewChecker(o.Runtime),
		runner:   async.NewRunner(ctx, o.Clock, triggers.AddKey),
	}

	byID := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
		return clusters(ctx, client.MatchingFields{owned.ByID: owned.ID(o)})
	})
	byAnnotation := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: owned.Cluster(o)}}
	})
	byClusterName := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		name := o.(*v1beta1.NodePool).Spec.ClusterName
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: o.GetNamespace(), Name: name}}}
	})
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	b := builder.ControllerManagedBy(mgr).
		For(&v1beta1.HostedCluster{}, builder.WithPredicates(edited)).
		Watches(&v1beta1.HostedControlPlane{}, byAnnotation).
		Watches(&corev1.Namespace{}, byAnnotation).
		Watches(&corev1.Secret{}, byID).
		Watches(&v1beta1.NodePool{}, byClusterName).
		Watches(&hangarv1.Backup{}, backups.ToCluster()).
		WatchesRawSource(triggers).
		WithOptions(o.Controller)
	for _, kind := range []string{references.Secret, references.ConfigMap} {
		toUsers := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return clusters(ctx, client.InNamespace(o.GetNamespace()), client.MatchingFields{
				byReference: kind + "/" + o.GetName(),
			})
		})
		b = b.WatchesRawSource(source.Kind[client.Object](o.Names, owned.Metadata(kind), toUsers))
	}
	return changed, b.Complete(r)
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	id := func(o client.Object) []string { return []string{o.(*v1beta1.HostedCluster).Status.Hangar.ID} }
	owner := func(o client.Object) []string { return []string{owned.Cluster(o).String()} }
	references := func(o client.Object) (keys []string) {
		for _, ref := range references.Of(&o.(*v1beta1.HostedCluster).Spec) {
			keys = append(keys, ref.Kind+"/"+ref.Name)
		}
		return keys
	}
	return errors.Join(
		indexer.IndexField(ctx, &v1beta1.HostedCluster{}, owned.ByID, id),
		indexer.IndexField(ctx, &v1beta1.HostedCluster{}, byReference, references),
		indexer.IndexField(ctx, &corev1.Namespace{}, byOwner, owner),
	)
}

// A pass is one reconcile of one cluster.
type pass struct {
	*reconciler
	hc         *v1beta1.HostedCluster
	conditions report.Conditions
	tasks      *async.Tasks
	now        time.Time

	// id is empty, and namespace and hcp are nil, until the cluster has them. record is empty until there are keys.
	id        string
	namespace *corev1.Namespace
	hcp       *v1beta1.HostedControlPlane
	record    state.Record
	// orphans are the control planes of earlier HostedClusters of this name, while the cluster has none of its own.
	orphans []orphan

	inputs  references.Inputs
	release v1beta1.PinnedRelease
	// These are nil unless they are to run.
	autoscaler, cloudController, kmsPlugin *v1beta1.PinnedController
	// order is the restore that is asked for or under way, or nil.
	order *restore.Order
	// admitted is what the control plane is made from: hc or, while its settings are refused, a copy with the last ones.
	admitted *v1beta1.HostedCluster
	// signInTrouble is what is wrong with the identity providers, and settingsTrouble with the gates, flags and files.
	signInTrouble, settingsTrouble report.Verdict
	// workersTrouble and backupTrouble make the cluster Degraded, and hold nothing up.
	workersTrouble, backupTrouble report.Verdict
	// deletionHeld says that the cluster was deleted, and runs on.
	deletionHeld bool
	// next is how long until something falls due.
	next time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	tasks := r.runner.For(request.String())
	hc := &v1beta1.HostedCluster{}
	if err := r.client.Get(ctx, request.NamespacedName, hc); apierrors.IsNotFound(err) {
		tasks.CancelAll()
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{reconciler: r, hc: hc, admitted: hc, tasks: tasks, now: r.Clock.Now()}
	if err := report.RunPhases(ctx, p.findControlPlane, p.completeObject); err != nil {
		return report.Result(client.IgnoreNotFound(err), 0)
	}
	before := hc.DeepCopy()
	p.conditions = report.Conditions{List: &hc.Status.Conditions, Generation: hc.Generation}
	err := p.reconcile(ctx)
	if report.Raced(err) || !controllerutil.ContainsFinalizer(hc, v1beta1.Finalizer) {
		return report.Result(err, 0)
	}
	p.deriveStatus(err)
	if err := report.WriteStatus(ctx, r.client, before, hc); err != nil {
		return report.Result(err, 0)
	}
	report.Events(r.recorder, hc, before.Status.Conditions, hc.Status.Conditions)
	if p.lacksInitializedMark() {
		p.due(time.Millisecond)
	}
	return report.Result(err, p.next)
}

func (p *pass) reconcile(ctx context.Context) error {
	if p.hc.DeletionTimestamp != nil {
		return p.finalize(ctx)
	}
	paused, left := p.conditions.Paused(p.hc.Spec.PausedUntil, p.now)
	p.due(left)
	if paused {
		p.tasks.CancelAll()
		return report.RunPhases(ctx, p.passOnPause, p.observeHealth, p.copyCredentials)
	}
	// The kubeconfig comes early, so that a fault in the spec does not keep a renewed one from the user.
	return report.RunPhases(ctx, p.expire, p.adoptOrphan, p.passOnPause, p.observeHealth, p.copyCredentials, p.carryOut)
}

// carryOut validates the spec, pins its release, and hands both to the HostedControlPlane.
func (p *pass) carryOut(ctx context.Context) error {
	err := report.RunPhases(ctx,
		p.findOrder, p.validate, p.pinRelease, p.admitRelease, p.admitRestore, p.pinKMSPlugin, p.takeStandby,
		p.ensureNamespace, p.admitSignIn, p.admitSettings, p.pinAutoscaler, p.pinCloudController,
		p.writeOrder, p.writeControlPlane, p.provide)
	if _, refused := errors.AsType[*report.Stalled](err); refused && p.hcp == nil {
		if err := p.reviveControlPlane(ctx); err != nil {
			return err
		}
	}
	return err
}

// due has the next pass come no later than that. 0 is no deadline.
func (p *pass) due(after time.Duration) { p.next = report.Soonest(p.next, after) }

func (p *pass) pools(ctx context.Context) ([]v1beta1.NodePool, error) {
	var pools v1beta1.NodePoolList
	err := p.client.List(ctx, &pools, client.InNamespace(p.hc.Namespace), client.MatchingFields{owned.ByCluster: p.hc.Name})
	return pools.Items, err
}
