// Package hostedcontrolplane runs each HostedControlPlane: it exposes, keeps the PKI, plans and applies.
package hostedcontrolplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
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
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// recheck paces the tries after a failure that no watch would see mended.
const recheck = 3 * time.Second

// Options are what the controller works with.
type Options struct {
	Runtime  runtime.Runtime
	Resolver *resolve.Resolver
	// Ignition is where control planes reach the ignition server.
	Ignition workload.Address
	// Demands are those for a running etcd, and Stores is told how full each is.
	Demands *Demands
	Stores  *metrics.Stores
}

type reconciler struct {
	Options
	client client.Client
	turns  *turns
	// All of these are keyed by ID.
	usable, aggregation, ownEtcd, answers, deliveries, chores *async.Jobs[struct{}]
	snapshots                                                 *async.Jobs[string]
	nodes                                                     *async.Jobs[guest.Census]
	fullStores                                                *async.Jobs[bool]
	payloads                                                  *guest.Syncers
	exemptions                                                *async.Jobs[struct{}]
}

// Setup adds the controller to a manager. It returns the function to call when the runtime has news of a plane.
func Setup(ctx context.Context, mgr manager.Manager, o Options) (changed func(id string), err error) {
	byID := func(ctx context.Context, id string) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &v1beta1.HostedControlPlaneList{}, client.MatchingFields{owned.ByID: id})
	}
	nudges := &report.Nudges{}
	changed = func(id string) { nudges.Add(byID(ctx, id)...) }
	r := &reconciler{Options: o, client: mgr.GetClient(), turns: &turns{changed: changed, granted: map[string]bool{}, waiting: map[string]bool{}},
		usable: async.New[struct{}](ctx, changed), aggregation: async.New[struct{}](ctx, changed), ownEtcd: async.New[struct{}](ctx, changed),
		answers: async.New[struct{}](ctx, changed), deliveries: async.New[struct{}](ctx, changed), chores: async.New[struct{}](ctx, changed),
		nodes: async.New[guest.Census](ctx, changed), fullStores: async.New[bool](ctx, changed),
		snapshots: async.New[string](ctx, changed), payloads: guest.NewSyncers(ctx, o.Resolver.Payload, changed),
		exemptions: async.New[struct{}](ctx, changed),
	}
	o.Demands.changed = changed
	err = mgr.GetFieldIndexer().IndexField(ctx, &v1beta1.HostedControlPlane{}, owned.ByID, func(o client.Object) []string { return []string{owned.ID(o)} })
	if err != nil {
		return nil, err
	}
	return changed, builder.ControllerManagedBy(mgr).
		For(&v1beta1.HostedControlPlane{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return byID(ctx, owned.ID(o))
		})).
		WatchesRawSource(nudges).
		Complete(r)
}

// A pass is one reconcile of one control plane.
type pass struct {
	*reconciler
	hcp *v1beta1.HostedControlPlane
	// stored is the object as the API has it.
	stored     *v1beta1.HostedControlPlane
	conditions report.Conditions
	cluster    plan.Cluster
	// keys hold cluster.PKI, once they are loaded. order is nil unless a restore is asked for.
	keys  lifecycle.Keys
	order *lifecycle.RestoreOrder
	// counted says that this pass needs to know of the nodes.
	counted bool
	// wasBusy is what busy said when the pass began.
	wasBusy bool
	// applied says that the runtime has the plan for this generation.
	applied bool
	// tookTurn says that a new build's plan was applied in this pass.
	tookTurn bool
	// next is how long until something falls due.
	next time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hcp := &v1beta1.HostedControlPlane{}
	if err := r.client.Get(ctx, request.NamespacedName, hcp); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{
		reconciler: r, hcp: hcp, stored: hcp.DeepCopy(),
		conditions: report.Conditions{List: &hcp.Status.Conditions, Generation: hcp.Generation},
		cluster:    plan.Cluster{Spec: &hcp.Spec, Used: hcp.Status.Initialized || hcp.Spec.Hangar.Initialized},
	}
	if hcp.DeletionTimestamp != nil {
		return report.Result(p.finalize(ctx), 0)
	}
	var paused bool
	var err error
	if !owned.AtHome(ctx, r.client, hcp) {
		p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonInvalidConfiguration, "only Hangar makes HostedControlPlanes, each in a namespace of its own -> create a HostedCluster")
		return report.Result(report.WriteStatus(ctx, r.client, p.stored, hcp), 0)
	} else if paused, p.next = p.conditions.Paused(hcp.Spec.PausedUntil); !paused {
		err = report.InTurn(ctx, p.readInputs, p.loadKeys, p.advancePower, p.expose, p.issue, p.markInitialized, p.apply, p.publishKubeconfigs, p.publishKubeadmin)
	} else {
		r.payloads.Stop(p.plane().ID)
	}
	if report.Raced(err) {
		return report.Result(err, 0)
	}
	if err = p.deriveStatus(ctx, err); report.Raced(err) {
		return report.Result(err, 0)
	} else if !p.counted {
		r.nodes.Forget(p.plane().ID)
	}
	if writeErr := report.WriteStatus(ctx, r.client, p.stored, hcp); writeErr != nil {
		err = writeErr
	} else if p.stored.Status.Plan.Rolling || hcp.Status.Plan.Rolling || p.tookTurn {
		r.turns.news(p.plane().ID, !hcp.Status.Plan.Rolling)
	}
	return report.Result(err, p.next)
}

func (p *pass) plane() runtime.Plane {
	plane := owned.Plane(p.hcp, p.cluster.Inputs)
	plane.Hold, plane.Heartbeat = p.hold(), lifecycle.Heartbeat(&p.hcp.Spec.Hangar.HangarSpec)
	if plane.Priority = workload.Start; p.hcp.Status.Hangar.Power.State == v1beta1.PowerWaking {
		plane.Priority = workload.Wake
	}
	return plane
}

// due has the next pass come no later than that. 0 is no deadline.
func (p *pass) due(after time.Duration) { p.next = report.Soonest(p.next, after) }

// credential is part of the input of each job that calls the control plane, which so goes on with a renewed certificate.
func (p *pass) credential() string {
	return digest([]any{p.cluster.OperatorConfig().TLSClientConfig, p.cluster.Etcd()})
}

func (p *pass) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.hcp.Namespace, Name: name}
}

func (p *pass) readInputs(ctx context.Context) error {
	inputs, found, err := owned.ReadInputs(ctx, p.client, p.hcp)
	if p.cluster.Inputs = inputs; !found && err == nil {
		return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for the copies of the Secrets that the spec names"}
	}
	return err
}

func (p *pass) expose(ctx context.Context) (err error) {
	plane, needs := p.plane(), plan.Needs(&p.hcp.Spec)
	p.exposeForRestore(&plane, needs)
	p.cluster.Topology, err = p.Runtime.Expose(ctx, plane, needs)
	switch pending, isPending := errors.AsType[*runtime.Pending](err); {
	case isPending && !pending.Overdue:
		return &report.Waiting{Condition: v1beta1.InfrastructureReady, Reason: v1beta1.ReasonWaitingForAvailable, Message: problem.OneLine(pending)}
	case isPending:
		return &report.Stalled{Condition: v1beta1.InfrastructureReady, Reason: v1beta1.ReasonEndpointUnavailable, Err: pending}
	case errors.Is(err, runtime.ErrDataLost):
		return &report.Stalled{Condition: v1beta1.InfrastructureReady, Reason: v1beta1.ReasonDataLost, Err: err, Recheck: recheck}
	case errors.Is(err, runtime.ErrAddressTaken):
		return &report.Stalled{Condition: v1beta1.InfrastructureReady, Reason: v1beta1.ReasonEndpointUnavailable, Err: err, Recheck: recheck}
	case err != nil:
		return fmt.Errorf("making addresses and volumes: %w", err)
	}
	status, topology := &p.hcp.Status, &p.cluster.Topology
	topology.Operator, status.RoutedByName = p.Ignition, topology.ByName
	topology.AllowedEgress, topology.Proxy = p.Resolver.AllowedEgress, *httpproxy.FromEnvironment()
	status.ControlPlaneEndpoint = v1beta1.APIEndpoint(topology.Published[plan.APIPort()])
	status.InternalEndpoint = v1beta1.APIEndpoint(topology.Internal[plan.APIPort()])
	status.EtcdEndpoint = v1beta1.APIEndpoint(topology.Internal[plan.EtcdPort()])
	status.KonnectivityEndpoint = v1beta1.APIEndpoint(topology.Published[plan.KonnectivityPort()])
	status.IgnitionEndpoint = topology.Published[plan.IgnitionPort()].String()
	p.reportOAuthEndpoint()
	return nil
}

// markInitialized is written before anything runs, so that keys and volumes that have been used are never made anew.
func (p *pass) markInitialized(ctx context.Context) error {
	if p.hcp.Status.Hangar.Initialized {
		return nil
	}
	return p.commit(ctx, func(s *v1beta1.HangarStatus) { s.Initialized = true })
}

// commit stores one change of the status at once, ahead of all else that this pass finds.
func (p *pass) commit(ctx context.Context, change func(*v1beta1.HangarStatus)) error {
	changed := p.stored.DeepCopy()
	change(&changed.Status.Hangar)
	if err := p.client.Status().Update(ctx, changed); err != nil {
		return err
	}
	p.stored, p.hcp.ObjectMeta = changed, changed.ObjectMeta
	change(&p.hcp.Status.Hangar)
	return nil
}

func (p *pass) apply(ctx context.Context) error {
	p.cluster.Release, p.cluster.Emulate = lifecycle.Release(p.hcp)
	// The plan is this build's, and a release that was pinned earlier may hold a Hangar that cannot run it.
	p.cluster.Release, _ = p.Resolver.Keep(p.cluster.Release, false)
	p.cluster.Runs, p.cluster.Disabled, p.cluster.GivenKubeadmin = p.extent(), resolve.Disabled(p.hcp), p.hcp.Status.Hangar.Payload.Kubeadmin
	p.cluster.Restore.ID, p.cluster.Restore.Step = p.keys.EtcdStep()
	p.hcp.Status.Hangar.HostsOLM = p.cluster.RunsOLM()
	workloads, err := plan.Plan(p.cluster)
	if err != nil {
		return &report.Stalled{Condition: v1beta1.ValidHostedControlPlaneConfiguration, Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	}
	p.conditions.Fine(v1beta1.ValidHostedControlPlaneConfiguration, "the keys and certificates are in order")
	record, err := p.awaitTurn(ctx, workloads)
	if err != nil {
		return err
	}
	// It is on record even if it is applied only in part.
	p.tookTurn, p.hcp.Status.Plan = record.Rolling, record
	err = p.Runtime.Apply(ctx, p.plane(), workloads)
	p.applied = err == nil
	return err
}

// finalize leaves the data alone while there is a HostedCluster: that either makes this object
// again or, when it is deleted itself, removes the data.
func (p *pass) finalize(ctx context.Context) error {
	if owned.AtHome(ctx, p.client, p.hcp) {
		if done, err := p.stop(ctx); !done {
			return err
		}
	}
	if !controllerutil.RemoveFinalizer(p.hcp, v1beta1.Finalizer) {
		return nil
	}
	return client.IgnoreNotFound(p.client.Update(ctx, p.hcp))
}

func (p *pass) stop(ctx context.Context) (done bool, err error) {
	id := p.plane().ID
	all := []interface{ Forget(id string) }{
		p.usable, p.aggregation, p.ownEtcd, p.answers, p.deliveries, p.chores,
		p.exemptions, p.snapshots, p.nodes, p.fullStores, p.Stores,
	}
	for _, jobs := range all {
		jobs.Forget(id)
	}
	p.payloads.Stop(id)
	p.turns.news(id, true)
	var owner v1beta1.HostedCluster
	if err = p.client.Get(ctx, owned.Cluster(p.hcp), &owner); apierrors.IsNotFound(err) || err == nil && resolve.ID(&owner) != id {
		return p.Runtime.Remove(ctx, p.plane())
	}
	return err == nil, err
}
