// Package nodepool reports on each NodePool.
package nodepool

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
)

type reconciler struct{ client client.Client }

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1beta1.NodePool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(&reconciler{client: mgr.GetClient()})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool := &v1beta1.NodePool{}
	if err := r.client.Get(ctx, request.NamespacedName, pool); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	stored := pool.DeepCopy()
	conditions := report.Conditions{List: &pool.Status.Conditions, Generation: pool.Generation}
	conditions.Paused(pool.Spec.PausedUntil)
	conditions.Set(v1beta1.Ready, false, v1beta1.ReasonWorkersUnsupported, "Hangar keeps this pool but joins no workers")
	return report.Result(report.WriteStatus(ctx, r.client, stored, pool), 0)
}
