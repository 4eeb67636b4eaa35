// Package rollouts carries out each Rollout. All that it knows is in that object's status and in the clusters.
package rollouts

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// +kubebuilder:rbac:groups=hangar.dev,resources=rollouts,verbs=get;list;watch
// +kubebuilder:rbac:groups=hangar.dev,resources=rollouts/status,verbs=update;patch

// Options are what the controller works with.
type Options struct {
	Controller controller.Options
	Clock      clock.Clock
	// Live has the managedFields, which the cache drops.
	Live client.Reader
}

type reconciler struct {
	Options
	client client.Client
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, o Options) error {
	toUnfinished := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
		var all hangarv1.RolloutList
		_ = mgr.GetCache().List(ctx, &all, client.UnsafeDisableDeepCopy) // it fails only as the operator stops
		for _, r := range all.Items {
			if !finished(&r) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&r)})
			}
		}
		return requests
	})
	o.Controller.MaxConcurrentReconciles = 1 // so that two never take the same cluster
	return builder.ControllerManagedBy(mgr).WithOptions(o.Controller).
		For(&hangarv1.Rollout{}).
		Watches(&hangarv1.Rollout{}, toUnfinished).
		Watches(&v1beta1.HostedCluster{}, toUnfinished).
		Watches(&v1beta1.NodePool{}, toUnfinished).
		Complete(&reconciler{o, mgr.GetClient()})
}

func finished(r *hangarv1.Rollout) bool {
	return r.Status.ObservedGeneration == r.Generation && (r.Status.Phase == hangarv1.RolloutCompleted ||
		r.Status.Phase == hangarv1.RolloutAborted && first(r, hangarv1.ClusterUpgrading) == nil)
}

// first returns nil if no cluster is in that state.
func first(r *hangarv1.Rollout, state hangarv1.RolloutClusterState) *hangarv1.RolloutCluster {
	if i := slices.IndexFunc(r.Status.Clusters, func(c hangarv1.RolloutCluster) bool { return c.State == state }); i >= 0 {
		return &r.Status.Clusters[i]
	}
	return nil
}

// A pass is one reconcile of one Rollout.
type pass struct {
	*reconciler
	*hangarv1.Rollout
	now time.Time
	// changes are made once the status that tells of them is stored.
	changes []change
	// waiting is what keeps the next upgrade from beginning, and next how long until that may end.
	waiting string
	next    time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, Rollout: &hangarv1.Rollout{}, now: r.Clock.Now()}
	if err := r.client.Get(ctx, request.NamespacedName, p.Rollout); err != nil || finished(p.Rollout) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	before := p.DeepCopy()
	p.Status.ObservedGeneration = p.Generation
	if faults := fleet.Validate(&p.Spec).Err(); faults != nil {
		p.Status.Phase, p.Status.Message = hangarv1.RolloutHalted, problem.OneLine(faults)
	} else if err := p.decide(ctx); err != nil {
		return reconcile.Result{}, err
	}
	err := report.WriteStatus(ctx, r.client, before, p.Rollout)
	if err == nil {
		err = p.apply(ctx)
	}
	return report.Result(err, p.next)
}

func (p *pass) decide(ctx context.Context) error {
	status := &p.Status
	if status.Wave == 0 {
		var all v1beta1.HostedClusterList
		if err := p.client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		assigned := fleet.Assign(&p.Spec, all.Items)
		if len(assigned) > fleet.MaxClusters {
			status.Phase = hangarv1.RolloutHalted
			status.Message = fmt.Sprintf("spec.selector: it picks more than %d clusters -> use several Rollouts", fleet.MaxClusters)
			return nil
		}
		status.Clusters, status.Wave = assigned, 1
	}
	if err := report.RunPhases(ctx, p.reviewEnded, p.continueUpgrades, p.beginUpgrades); err != nil {
		return err
	}
	p.endWave()
	p.conclude()
	return nil
}

// endWave lets a wave that has ended soak, and then begins the next.
func (p *pass) endWave() {
	status := &p.Status
	upgraded := false
	for _, c := range status.Clusters {
		if c.Wave == status.Wave && c.State != hangarv1.ClusterUpgraded && c.State != hangarv1.ClusterSkipped ||
			c.State == hangarv1.ClusterFailed {
			status.SoakingSince = metav1.Time{}
			return
		}
		upgraded = upgraded || c.Wave == status.Wave && c.Release != ""
	}
	if first(p.Rollout, hangarv1.ClusterPending) == nil {
		return
	}
	if status.SoakingSince.IsZero() {
		status.SoakingSince = metav1.NewTime(p.now)
	}
	if end := status.SoakingSince.Add(ptr.Deref(p.Spec.Soak, metav1.Duration{}).Duration); upgraded && p.now.Before(end) {
		p.waitUntil(end, "soaking until ")
		return
	}
	status.Wave, status.SoakingSince = first(p.Rollout, hangarv1.ClusterPending).Wave, metav1.Time{}
}

func (p *pass) waitUntil(end time.Time, what string) {
	p.waiting, p.next = what+end.UTC().Format(time.RFC3339), report.Between(p.now, end)
}

func (p *pass) conclude() {
	status := &p.Status
	status.Phase, status.Message = p.Spec.State, fleet.Tally(status.Clusters)
	failed := first(p.Rollout, hangarv1.ClusterFailed)
	switch {
	case failed == nil && first(p.Rollout, hangarv1.ClusterPending) == nil && first(p.Rollout, hangarv1.ClusterUpgrading) == nil:
		status.Phase = hangarv1.RolloutCompleted
	case status.Phase == hangarv1.RolloutAborted:
	case failed != nil:
		status.Phase = hangarv1.RolloutHalted
		status.Message = fmt.Sprintf("%s/%s failed: %s", failed.Namespace, failed.Name, failed.Message)
	case status.Phase == hangarv1.RolloutRunning:
		status.Message = fmt.Sprintf("wave %d of %d: %s", status.Wave, status.Clusters[len(status.Clusters)-1].Wave, status.Message)
		if p.waiting != "" {
			status.Message += "; " + p.waiting
		}
	}
}
