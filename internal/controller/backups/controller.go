package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// A Backup is retried for this long after its first error. It waits longer for a control plane that is starting or
// being restored.
const (
	retryFor = 15 * time.Minute
	waitFor  = time.Hour
	// attemptTimeout allows the largest store to be written at 1 MB/s.
	attemptTimeout = 3 * time.Hour
)

// Options are what the controllers of Backups and of schedules work with.
type Options struct {
	Taker
	Controller controller.Options
}

type reconciler struct {
	Taker
	client client.Client
	runner *async.Runner
	slots  *slots
}

// Setup adds both controllers to a manager.
func Setup(ctx context.Context, mgr manager.Manager, o Options) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &hangarv1.Backup{}, owned.ByCluster, func(b client.Object) []string {
		return []string{b.(*hangarv1.Backup).Spec.ClusterName}
	})
	if err != nil {
		return err
	}
	if err := setupSchedules(ctx, mgr, o); err != nil {
		return err
	}
	toBackups := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, hc client.Object) []reconcile.Request {
		return owned.Requests(ctx, mgr.GetCache(), &hangarv1.BackupList{},
			client.InNamespace(hc.GetNamespace()), client.MatchingFields{owned.ByCluster: hc.GetName()})
	})
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	triggers := &report.Triggers{}
	return builder.ControllerManagedBy(mgr).WithOptions(o.Controller).
		For(&hangarv1.Backup{}, specChanged).
		Watches(&v1beta1.HostedCluster{}, toBackups, specChanged).
		WatchesRawSource(triggers).
		Complete(&reconciler{
			Taker:  o.Taker,
			client: mgr.GetClient(),
			runner: async.NewRunner(ctx, o.Clock, triggers.AddKey),
			slots:  newSlots(),
		})
}

// Of lists a cluster's Backups, oldest first, without those of an earlier cluster of its name.
func Of(ctx context.Context, c client.Reader, hc *v1beta1.HostedCluster) ([]hangarv1.Backup, error) {
	var list hangarv1.BackupList
	err := c.List(ctx, &list, client.InNamespace(hc.Namespace), client.MatchingFields{owned.ByCluster: hc.Name})
	own := slices.DeleteFunc(list.Items, func(b hangarv1.Backup) bool {
		if scheduled(b) {
			return isAnothers(b, hc)
		}
		return completed(b) && b.Status.Taken.Before(&hc.CreationTimestamp)
	})
	slices.SortFunc(own, func(a, b hangarv1.Backup) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return own, err
}

func completed(b hangarv1.Backup) bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, v1beta1.Ready)
}

func failed(b hangarv1.Backup) bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, hangarv1.BackupFailed)
}

func scheduled(b hangarv1.Backup) bool { return b.Labels[hangarv1.ScheduledLabel] != "" }

// isAnothers reports whether the schedule of another cluster made it.
func isAnothers(b hangarv1.Backup, hc *v1beta1.HostedCluster) bool {
	return scheduled(b) && b.Labels[hangarv1.ScheduledLabel] != hc.Status.Hangar.ID
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	tasks := r.runner.For(request.String())
	b := &hangarv1.Backup{}
	err := r.client.Get(ctx, request.NamespacedName, b)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if apierrors.IsNotFound(err) || completed(*b) || failed(*b) {
		tasks.CancelAll()
		return reconcile.Result{}, nil
	}
	// The cluster stays empty if there is none. It may yet be applied.
	hc := &v1beta1.HostedCluster{}
	err = r.client.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.ClusterName}, hc)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if isAnothers(*b, hc) {
		log.FromContext(ctx).Info("deleting an unfinished scheduled backup, whose cluster is gone")
		return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, b))
	}

	stored := b.DeepCopy()
	result := async.Do(tasks, async.Task[backup.Stored]{
		Name:    "take",
		Input:   string(b.UID) + string(hc.UID),
		Timeout: attemptTimeout,
		Run: func(ctx context.Context, _ func(backup.Stored)) (backup.Stored, error) {
			return r.attempt(ctx, stored)
		},
	})
	r.deriveStatus(ctx, b, result)
	if err := report.WriteStatus(ctx, r.client, stored, b); err != nil {
		return report.Result(err, 0)
	}
	if completed(*b) || failed(*b) {
		tasks.CancelAll()
	}
	return reconcile.Result{}, nil
}

// attempt gives up only between attempts, so that one which is getting somewhere is never cut short.
func (r *reconciler) attempt(ctx context.Context, b *hangarv1.Backup) (backup.Stored, error) {
	stored, err := r.take(ctx, b)
	if err == nil {
		return stored, nil
	}
	limit := retryFor
	if errors.Is(err, ErrNotYet) {
		limit = waitFor
	}
	retrying := meta.FindStatusCondition(b.Status.Conditions, hangarv1.BackupFailed)
	_, hopeless := errors.AsType[requestError](err)
	if hopeless || retrying != nil && r.Clock.Since(retrying.LastTransitionTime.Time) >= limit {
		return stored, async.Permanent(err)
	}
	return stored, err
}

func (r *reconciler) take(ctx context.Context, b *hangarv1.Backup) (backup.Stored, error) {
	hc := &v1beta1.HostedCluster{}
	err := r.client.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.ClusterName}, hc)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("spec.clusterName: there is no cluster %s in this namespace\n  name one that exists",
			b.Spec.ClusterName)
	}
	if err != nil {
		return backup.Stored{}, err
	}
	release, err := r.slots.acquire(ctx, b.Namespace)
	if err != nil {
		return backup.Stored{}, err
	}
	defer release()
	return r.Take(ctx, Request{ID: string(b.UID), Cluster: hc, Target: b.Spec.BackupTarget, At: b.CreationTimestamp.Time})
}

func (r *reconciler) deriveStatus(ctx context.Context, b *hangarv1.Backup, result async.Result[backup.Stored]) {
	conditions := report.Conditions{List: &b.Status.Conditions, Generation: b.Generation}
	if result.Done {
		archive := result.Value
		log.FromContext(ctx).Info("the backup is complete", "url", archive.URL)
		conditions.MarkTrue(v1beta1.Ready, "backed up to "+archive.URL)
		meta.RemoveStatusCondition(&b.Status.Conditions, hangarv1.BackupFailed)
		b.Status.URL = archive.URL
		b.Status.Size = archive.Size
		b.Status.Taken = metav1.NewTime(archive.Taken)
		b.Status.Version = archive.Version
		b.Status.Encrypted = archive.Encrypted
		return
	}
	if result.Err == nil {
		conditions.Set(v1beta1.Ready, false, v1beta1.ReasonBackingUp, "taking a snapshot of etcd")
		return
	}

	// The time of this condition is that of the first error, which so outlasts a restart of the operator.
	failure := metav1.Condition{
		Type:               hangarv1.BackupFailed,
		Status:             metav1.ConditionFalse,
		Reason:             hangarv1.ReasonRetrying,
		Message:            "Hangar tries again",
		LastTransitionTime: metav1.NewTime(r.Clock.Now()),
	}
	reason := v1beta1.ReasonBackupFailed
	message := problem.OneLine(result.Err)
	if async.IsPermanent(result.Err) {
		log.FromContext(ctx).Info("giving up the backup", "cause", message)
		message = "Hangar has given up: " + message
		failure.Status = metav1.ConditionTrue
		failure.Reason = reason
		failure.Message = message
	} else if errors.Is(result.Err, ErrNotYet) {
		reason = v1beta1.ReasonBackingUp
	}
	conditions.Set(v1beta1.Ready, false, reason, message)
	conditions.Put(failure)
}
