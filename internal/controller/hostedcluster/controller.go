// Package hostedcluster resolves each HostedCluster into a HostedControlPlane, and reports on both.
package hostedcluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/dryrun"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/runtime"
)

// Options are what the controller works with.
type Options struct {
	Runtime  runtime.Runtime
	Resolver *resolve.Resolver
	// Live reaches the objects that the manager does not cache: those that are not Hangar's own.
	Live client.Client
	// Names watches the metadata, and never the data, of all Secrets and ConfigMaps.
	Names     cache.Cache
	Taker     backups.Taker
	Platforms platform.Platforms
	// Standbys is nil where there are none.
	Standbys *standby.Pool
}

type reconciler struct {
	Options
	client   client.Client
	recorder events.EventRecorder
	checker  *dryrun.Checker
	// All of these are keyed by ID.
	releases *async.Jobs[v1beta1.PinnedRelease]
	backups  *async.Jobs[verified]
	finals   *async.Jobs[backup.Stored]
	issuers  *async.Jobs[map[string]signin.Issuer]
	dryRuns  *async.Jobs[dryrun.Result]

	infrastructure *async.Loops[machines.Need, machines.Outcome]
}

// byReference indexes clusters by Kind/name of each object that they name.
const byReference = "references"

// Setup adds the controller to a manager. It returns the function to call when the runtime has news of a plane.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (changed func(id string), err error) {
	clusters := func(ctx context.Context, match ...client.ListOption) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &v1beta1.HostedClusterList{}, match...)
	}
	nudges := &report.Nudges{}
	changed = func(id string) { nudges.Add(clusters(ctx, client.MatchingFields{owned.ByID: id})...) }
	maxReplicas := 1
	if o.Resolver.Pods {
		maxReplicas = 3
	}
	r := &reconciler{Options: o, client: mgr.GetClient(), recorder: mgr.GetEventRecorder("hangar"),
		releases: async.New[v1beta1.PinnedRelease](ctx, changed), backups: async.New[verified](ctx, changed), finals: async.New[backup.Stored](ctx, changed),
		issuers: async.New[map[string]signin.Issuer](ctx, changed), infrastructure: machines.NewClusters(ctx, changed),
		dryRuns: async.New[dryrun.Result](ctx, changed), checker: dryrun.NewChecker(o.Runtime, maxReplicas),
	}

	for name, keys := range map[string]func(*v1beta1.HostedCluster) []string{
		owned.ByID: func(hc *v1beta1.HostedCluster) []string { return []string{resolve.ID(hc)} },
		byReference: func(hc *v1beta1.HostedCluster) (keys []string) {
			for _, ref := range resolve.References(&hc.Spec) {
				keys = append(keys, ref.Kind+"/"+ref.Name)
			}
			return keys
		},
	} {
		err := mgr.GetFieldIndexer().IndexField(ctx, &v1beta1.HostedCluster{}, name, func(o client.Object) []string {
			hc, _ := o.(*v1beta1.HostedCluster)
			return keys(hc)
		})
		if err != nil {
			return nil, err
		}
	}

	toOwner := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
		return clusters(ctx, client.MatchingFields{owned.ByID: owned.ID(o)})
	})
	b := builder.ControllerManagedBy(mgr).
		For(&v1beta1.HostedCluster{}, builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		Watches(&v1beta1.HostedControlPlane{}, toOwner).
		Watches(&corev1.Secret{}, toOwner).
		Watches(&corev1.Namespace{}, toOwner).
		Watches(&v1beta1.NodePool{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
			pool, _ := o.(*v1beta1.NodePool)
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pool.Namespace, Name: pool.Spec.ClusterName}}}
		})).
		Watches(&hangarv1.Backup{}, backups.ToCluster()).
		WatchesRawSource(nudges)
	for _, kind := range []string{resolve.Secret, resolve.ConfigMap} {
		b = b.WatchesRawSource(source.Kind[client.Object](o.Names, owned.Metadata(kind), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return clusters(ctx, client.InNamespace(o.GetNamespace()), client.MatchingFields{byReference: kind + "/" + o.GetName()})
		})))
	}
	return changed, b.Complete(r)
}

// A pass is one reconcile of one cluster.
type pass struct {
	*reconciler
	hc         *v1beta1.HostedCluster
	id         string
	conditions report.Conditions
	// namespace and hcp are nil until they exist.
	namespace *corev1.Namespace
	hcp       *v1beta1.HostedControlPlane

	inputs  resolve.Inputs
	release v1beta1.PinnedRelease
	// order is the restore that is asked for or under way, or nil.
	order *lifecycle.RestoreOrder
	// admitted is what the control plane is made from: hc or, while its settings are refused, a copy with the last ones.
	admitted *v1beta1.HostedCluster
	// signInTrouble is what is wrong with the identity providers, and settingsTrouble with the gates, flags and files.
	signInTrouble, settingsTrouble report.Verdict
	// spared says that the cluster was deleted, and runs on.
	spared bool
	// next is how long until something falls due.
	next time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hc := &v1beta1.HostedCluster{}
	if err := r.client.Get(ctx, request.NamespacedName, hc); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.adopt(ctx, hc); err != nil {
		return report.Result(client.IgnoreNotFound(err), 0)
	}
	stored := hc.DeepCopy()
	p := &pass{reconciler: r, hc: hc, admitted: hc, id: resolve.ID(hc), conditions: report.Conditions{List: &hc.Status.Conditions, Generation: hc.Generation}}
	err := p.run(ctx)
	if report.Raced(err) || !controllerutil.ContainsFinalizer(hc, v1beta1.Finalizer) {
		return report.Result(err, 0)
	}
	p.deriveStatus(err)
	if writeErr := report.WriteStatus(ctx, r.client, stored, hc); writeErr != nil {
		return report.Result(writeErr, 0)
	}
	report.Events(r.recorder, hc, stored.Status.Conditions, hc.Status.Conditions)
	return report.Result(err, p.next)
}

// adopt adds the finalizer and the generated IDs, and touches no field that the user set.
func (r *reconciler) adopt(ctx context.Context, hc *v1beta1.HostedCluster) error {
	before := hc.DeepCopy()
	if hc.DeletionTimestamp != nil {
		return nil
	}
	resolve.FillIDs(hc)
	if !controllerutil.AddFinalizer(hc, v1beta1.Finalizer) && hc.Spec.ClusterID == before.Spec.ClusterID && hc.Spec.InfraID == before.Spec.InfraID {
		return nil
	}
	return r.client.Patch(ctx, hc, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (p *pass) run(ctx context.Context) error {
	if err := p.findControlPlane(ctx); err != nil {
		return err
	}
	if p.hc.DeletionTimestamp != nil {
		return p.finalize(ctx)
	}
	paused, left := p.conditions.Paused(p.hc.Spec.PausedUntil)
	if p.next = left; paused {
		p.infrastructure.Forget(p.id)
	}
	// The kubeconfig comes first, so that a fault in the spec does not keep a renewed one from the user.
	if err := report.InTurn(ctx, p.expire, p.passOnPause, p.judgeBackups, p.copyCredentials); err != nil || paused {
		return err
	}
	return p.carryOut(ctx)
}

func (p *pass) carryOut(ctx context.Context) error {
	return report.InTurn(ctx,
		p.findOrder, p.validate, p.pinRelease, p.admitRelease, p.admitRestore, p.takeStandby, p.ensureNamespace,
		p.admitSignIn, p.admitSettings, p.writeOrder, p.writeControlPlane, p.provide)
}

func (p *pass) pools(ctx context.Context) ([]v1beta1.NodePool, error) {
	var pools v1beta1.NodePoolList
	err := p.client.List(ctx, &pools, client.InNamespace(p.hc.Namespace), client.MatchingFields{owned.ByCluster: p.hc.Name})
	return pools.Items, err
}
