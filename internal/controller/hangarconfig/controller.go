// Package hangarconfig gives each Machine of Cluster API its bootstrap data, and the machine's Node its provider ID. The
// Machines that are configured alike share a NodePool of the platform None, which serves them as it would a user's own.
package hangarconfig

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	bootstrapv1 "github.com/hangar-project/hangar/api/clusterapi/bootstrap/v1beta1"
	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/hangarcontrolplane"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=hangarconfigs,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=hangarconfigs/status;hangarconfigs/finalizers,verbs=update

// Options are what the controller works with.
type Options struct {
	Guests     *guestcache.Cache
	Clock      clock.Clock
	Controller controller.Options
}

type reconciler struct {
	Options
	client client.Client
	runner *async.Runner
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	triggers := &report.Triggers{}
	configs := func(ctx context.Context, match ...client.ListOption) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &bootstrapv1.HangarConfigList{}, match...)
	}
	to := handler.EnqueueRequestsFromMapFunc
	ofCluster := to(func(ctx context.Context, o client.Object) []reconcile.Request {
		return configs(ctx, owned.OfCluster(o)...)
	})
	return builder.ControllerManagedBy(mgr).
		WithOptions(o.Controller).
		For(&bootstrapv1.HangarConfig{}).
		Owns(&corev1.Secret{}).
		Watches(&clusterv1.Cluster{}, ofCluster, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&controlplanev1.HangarControlPlane{}, ofCluster).
		Watches(&clusterv1.Machine{}, to(func(_ context.Context, o client.Object) []reconcile.Request {
			name := o.(*clusterv1.Machine).Spec.Bootstrap.ConfigRef.Name
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: o.GetNamespace(), Name: name}}}
		})).
		Watches(&v1beta1.NodePool{}, to(func(ctx context.Context, o client.Object) []reconcile.Request {
			return configs(ctx, client.InNamespace(o.GetNamespace()), client.MatchingLabels{bootstrapv1.PoolLabel: o.GetName()})
		})).
		WatchesRawSource(triggers).
		Complete(&reconciler{Options: o, client: mgr.GetClient(), runner: async.NewRunner(ctx, o.Clock, triggers.AddKey)})
}

// A pass is one reconcile of one config. Each phase fills in what the later ones need.
type pass struct {
	*reconciler
	config  *bootstrapv1.HangarConfig
	tasks   *async.Tasks
	machine clusterv1.Machine
	cluster clusterv1.Cluster
	hc      v1beta1.HostedCluster
	pool    v1beta1.NodePool
	// next is how long until something falls due.
	next time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, config: &bootstrapv1.HangarConfig{}, tasks: r.runner.For(request.String())}
	err := r.client.Get(ctx, request.NamespacedName, p.config)
	if apierrors.IsNotFound(err) {
		p.tasks.CancelAll()
		return reconcile.Result{}, r.revoke(ctx, request.NamespacedName)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	stored := p.config.Status.DeepCopy()
	err = p.findOwners(ctx)
	paused := owned.Paused(&p.cluster, p.config)
	if err == nil && !paused {
		err = report.RunPhases(ctx, p.findHostedCluster, p.ensurePool, p.ensureData, p.nameNode)
	}
	if report.Raced(err) {
		return report.Result(err, 0)
	}
	p.tasks.Prune()
	before := p.config.DeepCopy()
	before.Status = *stored
	p.deriveStatus(paused, err)
	if err := report.WriteStatus(ctx, r.client, before, p.config); err != nil {
		return report.Result(err, 0)
	}
	return report.Result(err, p.next)
}

func waitingFor(what string) error {
	return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for " + what}
}

func invalid(text string) error {
	return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Err: errors.New(text)}
}

func (p *pass) findOwners(ctx context.Context) error {
	if slices.ContainsFunc(p.config.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == "MachinePool" }) {
		return invalid("Hangar does not support MachinePools\n  use a MachineDeployment")
	}
	found, err := owned.Owner(ctx, p.client, p.config, "Machine", &p.machine)
	if err != nil || !found {
		return cmp.Or(err, waitingFor("a Machine to name this config"))
	}
	err = p.client.Get(ctx, client.ObjectKey{Namespace: p.config.Namespace, Name: p.machine.Spec.ClusterName}, &p.cluster)
	if apierrors.IsNotFound(err) {
		return waitingFor("the Cluster " + p.machine.Spec.ClusterName)
	}
	return err
}

func (p *pass) findHostedCluster(ctx context.Context) error {
	ref := p.cluster.Spec.ControlPlaneRef
	if ref.IsDefined() && ref.Kind != "HangarControlPlane" {
		return invalid("the Cluster's control plane is a " + ref.Kind + ", and a HangarConfig joins only a HangarControlPlane\n" +
			"  use that control plane's own bootstrap provider")
	}
	var cp controlplanev1.HangarControlPlane
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.config.Namespace, Name: ref.Name}, &cp)
	if err == nil && cp.Status.Initialization.ControlPlaneInitialized {
		err = p.client.Get(ctx, hangarcontrolplane.HostedClusterOf(&cp), &p.hc)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if p.hc.Status.Hangar.Running == nil || p.hc.DeletionTimestamp != nil {
		return waitingFor("the control plane")
	}
	return nil
}

func (p *pass) deriveStatus(paused bool, err error) {
	status := &p.config.Status
	conditions := report.Conditions{List: &status.Conditions, Generation: p.config.Generation}
	conditions.ClusterPaused(paused)
	switch {
	case paused:
	case status.Initialization.DataSecretCreated:
		conditions.Set(clusterv1.ReadyCondition, true, clusterv1.ReadyReason, "")
	case err != nil:
		conditions.Set(clusterv1.ReadyCondition, false, clusterv1.NotReadyReason, problem.OneLine(err))
	}
}
