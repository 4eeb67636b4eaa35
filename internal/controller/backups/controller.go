package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

type reconciler struct {
	Taker
	client client.Client
	// jobs is keyed by namespace/name.
	jobs  *async.Jobs[backup.Stored]
	slots *slots
}

// Setup adds the controllers of Backups and of schedules to a manager.
func Setup(ctx context.Context, mgr manager.Manager, t Taker) error {
	nudges := &report.Nudges{}
	r := &reconciler{Taker: t, client: mgr.GetClient(), jobs: async.New[backup.Stored](ctx, nudges.AddKey), slots: newSlots()}
	err := mgr.GetFieldIndexer().IndexField(ctx, &hangarv1.Backup{}, owned.ByCluster, func(o client.Object) []string { return []string{o.(*hangarv1.Backup).Spec.ClusterName} })
	if err != nil {
		return err
	}
	return errors.Join(setupSchedules(ctx, mgr, t), builder.ControllerManagedBy(mgr).
		For(&hangarv1.Backup{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1beta1.HostedCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return owned.Requests(ctx, mgr.GetCache(), &hangarv1.BackupList{}, client.InNamespace(o.GetNamespace()), client.MatchingFields{owned.ByCluster: o.GetName()})
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(nudges).
		Complete(r))
}

// Of lists a cluster's Backups, oldest first, without those of an earlier cluster of its name.
func Of(ctx context.Context, c client.Reader, hc *v1beta1.HostedCluster) ([]hangarv1.Backup, error) {
	var list hangarv1.BackupList
	err := c.List(ctx, &list, client.InNamespace(hc.Namespace), client.MatchingFields{owned.ByCluster: hc.Name})
	own := slices.DeleteFunc(list.Items, func(b hangarv1.Backup) bool {
		return whole(b) && b.Status.Taken.Before(&hc.CreationTimestamp) || isAnothers(b, hc)
	})
	slices.SortFunc(own, func(a, b hangarv1.Backup) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return own, err
}

// whole reports whether a Backup's archive is.
func whole(b hangarv1.Backup) bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, v1beta1.Ready)
}

// isAnothers reports whether the schedule of another cluster made it.
func isAnothers(b hangarv1.Backup, hc *v1beta1.HostedCluster) bool {
	id := b.Labels[hangarv1.ScheduledLabel]
	return id != "" && id != hc.Status.Hangar.ID
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	b, hc := &hangarv1.Backup{}, &v1beta1.HostedCluster{}
	if err := r.client.Get(ctx, request.NamespacedName, b); err != nil || whole(*b) {
		r.jobs.Forget(request.String())
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	stored, conditions := b.DeepCopy(), report.Conditions{List: &b.Status.Conditions, Generation: b.Generation}
	switch err := r.client.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.ClusterName}, hc); {
	case client.IgnoreNotFound(err) != nil:
		return reconcile.Result{}, err
	case isAnothers(*b, hc):
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, b))
	case err != nil:
		r.jobs.Forget(request.String())
		conditions.Set(v1beta1.Ready, false, v1beta1.ReasonBackupFailed, fmt.Sprintf("spec.clusterName: there is no cluster %s in this namespace -> name one that exists", b.Spec.ClusterName))
	default:
		r.take(b, hc, conditions)
	}
	return report.Result(report.WriteStatus(ctx, r.client, stored, b), 0)
}

func (r *reconciler) take(b *hangarv1.Backup, hc *v1beta1.HostedCluster, conditions report.Conditions) {
	request := Request{ID: string(b.UID), Cluster: hc, Target: b.Spec.BackupTarget, At: b.CreationTimestamp.Time}
	taken := r.jobs.Get(client.ObjectKeyFromObject(b).String(), request.ID+string(hc.UID), func(ctx context.Context, _ func(string)) (backup.Stored, error) {
		release, err := r.slots.acquire(ctx, request.Cluster.Namespace)
		if err != nil {
			return backup.Stored{}, err
		}
		defer release()
		return r.Take(ctx, request)
	})
	switch found := taken.Value; {
	case taken.Done:
		conditions.Fine(v1beta1.Ready, "backed up to "+found.URL)
		b.Status.URL, b.Status.Size, b.Status.Taken, b.Status.Version, b.Status.Encrypted = found.URL, found.Size, metav1.NewTime(found.Taken), found.Version, found.Encrypted
	case errors.Is(taken.Err, errNotYet):
		conditions.Set(v1beta1.Ready, false, v1beta1.ReasonBackingUp, taken.Err.Error())
	case taken.Err != nil:
		conditions.Set(v1beta1.Ready, false, v1beta1.ReasonBackupFailed, problem.OneLine(taken.Err))
	default:
		conditions.Set(v1beta1.Ready, false, v1beta1.ReasonBackingUp, "taking a snapshot of etcd")
	}
}
