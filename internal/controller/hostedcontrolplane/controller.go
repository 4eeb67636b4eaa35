// Package hostedcontrolplane runs each HostedControlPlane.
package hostedcontrolplane

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/metrics"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// recheck paces the retries after a failure whose repair no watch would see.
const recheck = 3 * time.Second

// Options are what the controller works with.
type Options struct {
	Controller controller.Options
	Clock      clock.Clock
	Runtime    runtime.Runtime
	Guest      Guest
	Datastore  Datastore
	Resolver   *pin.Resolver
	// Ignition is where control planes reach the ignition server.
	Ignition workload.Address
	// Demands are those for a running etcd, and Stores is told how full each is.
	Demands *Demands
	Stores  *metrics.Stores
}

type reconciler struct {
	Options
	client client.Client
	// runner has the tasks of each control plane by its ID.
	runner *async.Runner
	pacer  *pacer
	// prepared has prepared.Data by preparedKey.
	prepared *lru.Cache
}

// Setup adds the controller to a manager. It returns the function to call when the runtime has news of a plane.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (changed func(id string), err error) {
	byID := func(ctx context.Context, id string) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &v1beta1.HostedControlPlaneList{}, client.MatchingFields{owned.ByID: id})
	}
	toOwner := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
		return byID(ctx, owned.ID(o))
	})
	triggers := &report.Triggers{}
	changed = func(id string) { triggers.Add(byID(ctx, id)...) }
	o.Demands.changed = changed
	r := &reconciler{
		Options:  o,
		client:   mgr.GetClient(),
		runner:   async.NewRunner(ctx, o.Clock, changed),
		pacer:    newPacer(changed),
		prepared: lru.New(preparedSets),
	}
	idOf := func(o client.Object) []string { return []string{owned.ID(o)} }
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1beta1.HostedControlPlane{}, owned.ByID, idOf); err != nil {
		return nil, err
	}
	return changed, builder.ControllerManagedBy(mgr).
		For(&v1beta1.HostedControlPlane{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Secret{}, toOwner).
		Watches(&corev1.Namespace{}, toOwner).
		WatchesRawSource(triggers).
		WithOptions(o.Controller).
		Complete(r)
}

// A pass is one reconcile of one control plane.
type pass struct {
	*reconciler
	hcp *v1beta1.HostedControlPlane
	// before is the object as the API has it.
	before     *v1beta1.HostedControlPlane
	conditions report.Conditions
	tasks      *async.Tasks
	now        time.Time

	// cp has the state, once that is loaded. storedRecord and storedConfig are what the Secrets hold of it.
	cp           *lifecycle.ControlPlane
	storedRecord []byte
	storedConfig *state.Config
	// shape is what the state makes of the plan, and cluster is the plan's input.
	shape   lifecycle.Shape
	cluster plan.Cluster
	// applied says that the runtime has the plan of the stored state, and newBuild that this restarted the control
	// plane for a new build of Hangar.
	applied, newBuild bool
	// next is how long until something falls due.
	next time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hcp := &v1beta1.HostedControlPlane{}
	if err := r.client.Get(ctx, request.NamespacedName, hcp); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{
		reconciler: r,
		hcp:        hcp,
		before:     hcp.DeepCopy(),
		conditions: report.Conditions{List: &hcp.Status.Conditions, Generation: hcp.Generation},
		tasks:      r.runner.For(hcp.Spec.Hangar.ID),
		now:        r.Clock.Now(),
	}
	if hcp.DeletionTimestamp != nil {
		return report.Result(p.finalize(ctx), 0)
	}
	if !owned.InOwnNamespace(ctx, r.client, hcp) {
		p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonInvalidConfiguration,
			"only Hangar makes HostedControlPlanes, each in a namespace of its own -> create a HostedCluster")
		return report.Result(report.WriteStatus(ctx, r.client, p.before, hcp), 0)
	}
	err := p.reconcile(ctx)
	if report.Raced(err) {
		return report.Result(err, 0)
	}
	if err := report.WriteStatus(ctx, r.client, p.before, hcp); err != nil {
		return report.Result(err, 0)
	}
	if p.before.Status.Plan.Rolling || hcp.Status.Plan.Rolling || p.newBuild {
		r.pacer.progressed(p.id(), !hcp.Status.Plan.Rolling)
	}
	return report.Result(err, p.next)
}

// reconcile brings the runtime to the stored state, reports what it then finds, and lets the operation that holds the
// lock take its next step. The status so always tells of a stage that was applied.
func (p *pass) reconcile(ctx context.Context) error {
	var err error
	paused, left := p.conditions.Paused(p.hcp.Spec.PausedUntil, p.now)
	if paused {
		p.tasks.CancelAll()
		p.due(left)
	} else {
		err = report.RunPhases(ctx, p.observe, p.decide, p.expose, p.persist, p.apply, p.publishCredentials)
	}
	if report.Raced(err) {
		return err
	}
	found, inspectErr := p.inspect(ctx, err)
	if inspectErr != nil {
		return p.reportUnknown(err, inspectErr)
	}
	p.report(found, err)
	if p.cp != nil {
		defer func() { p.due(p.cp.Due) }()
	}
	if err != nil || paused {
		return err
	}
	p.tasks.Prune()
	return p.advance(ctx, found.Observed)
}

func (p *pass) id() string { return p.hcp.Spec.Hangar.ID }

// due has the next pass come no later than that. 0 is no deadline.
func (p *pass) due(after time.Duration) { p.next = report.Soonest(p.next, after) }

// key names an object in the control plane's namespace.
func (p *pass) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.hcp.Namespace, Name: name}
}
