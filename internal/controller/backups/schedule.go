package backups

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/metrics"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// A scheduler makes and expires one cluster's Backups. All that it knows is in those, so an outage loses nothing.
type scheduler struct {
	Taker
	client   client.Client
	recorder events.EventRecorder
	// removals is keyed by the cluster's namespace/name.
	removals *async.Jobs[struct{}]
}

func setupSchedules(ctx context.Context, mgr manager.Manager, t Taker) error {
	nudges := &report.Nudges{}
	return builder.ControllerManagedBy(mgr).Named("schedule").
		For(&v1beta1.HostedCluster{}).
		Watches(&hangarv1.Backup{}, ToCluster()).
		WatchesRawSource(nudges).
		Complete(&scheduler{Taker: t, client: mgr.GetClient(), recorder: mgr.GetEventRecorder("hangar"), removals: async.New[struct{}](ctx, nudges.AddKey)})
}

// ToCluster routes the events of a Backup to its cluster.
func ToCluster() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: o.GetNamespace(), Name: o.(*hangarv1.Backup).Spec.ClusterName}}}
	})
}

// nextDue is when a cluster's next scheduled backup is or was, or the zero time if it has no schedule. own are its Backups.
func nextDue(hc *v1beta1.HostedCluster, own []hangarv1.Backup) time.Time {
	policy, last := hc.Spec.Hangar.Backup, hc.Status.Hangar.FirstAvailable.Time
	if policy == nil || last.IsZero() {
		return time.Time{}
	}
	schedule, err := resolve.Schedule(policy.Schedule)
	if err != nil {
		return time.Time{} // the cluster's status tells of one that is wrong
	}
	for _, b := range own {
		if b.Labels[hangarv1.ScheduledLabel] != "" && whole(b) && b.Status.Taken.After(last) {
			last = b.Status.Taken.Time
		}
	}
	return schedule.Next(last.UTC())
}

// Times says how each cluster's backups stand.
func Times(c client.Reader) metrics.Backups {
	return func(ctx context.Context, hc *v1beta1.HostedCluster) (last, due time.Time, err error) {
		own, err := Of(ctx, c, hc)
		for _, b := range own {
			if whole(b) && b.Status.Taken.After(last) {
				last = b.Status.Taken.Time
			}
		}
		return last, nextDue(hc, own), err
	}
}

func (s *scheduler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hc := &v1beta1.HostedCluster{}
	if err := s.client.Get(ctx, request.NamespacedName, hc); err != nil || hc.DeletionTimestamp != nil {
		s.removals.Forget(request.String())
		return reconcile.Result{}, client.IgnoreNotFound(err)
	} else if paused, left := hc.Spec.PausedUntil.Holds(time.Now()); paused {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	own, err := Of(ctx, s.client, hc)
	if err != nil {
		return reconcile.Result{}, err
	}
	own = slices.DeleteFunc(own, func(b hangarv1.Backup) bool { return b.Labels[hangarv1.ScheduledLabel] == "" })
	policy, due := hc.Spec.Hangar.Backup, nextDue(hc, own)
	if i := slices.IndexFunc(own, func(b hangarv1.Backup) bool { return !whole(b) }); i >= 0 {
		// One that fails is tried until it works, or until the policy names another place.
		if due.IsZero() || !equality.Semantic.DeepEqual(own[i].Spec.BackupTarget, policy.BackupTarget) {
			err = client.IgnoreNotFound(s.client.Delete(ctx, &own[i]))
		}
		return reconcile.Result{}, err
	} else if due.IsZero() {
		s.removals.Forget(request.String())
		return reconcile.Result{}, nil
	}
	if err := s.expire(ctx, hc, own[:max(len(own)-int(policy.Keep), 0)]); err != nil || time.Now().Before(due) {
		return report.Result(err, report.Until(due))
	}
	return reconcile.Result{}, s.client.Create(ctx, &hangarv1.Backup{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: hc.Namespace, Name: fmt.Sprintf("%.230s-%s", hc.Name, time.Now().UTC().Format(backup.TimeLayout)), Labels: map[string]string{hangarv1.ScheduledLabel: hc.Status.Hangar.ID},
		},
		Spec: hangarv1.BackupSpec{ClusterName: hc.Name, BackupTarget: policy.BackupTarget},
	})
}

// expire removes the oldest archive that is beyond the number to keep, and then its record.
func (s *scheduler) expire(ctx context.Context, hc *v1beta1.HostedCluster, old []hangarv1.Backup) error {
	key := client.ObjectKeyFromObject(hc).String()
	if len(old) == 0 {
		s.removals.Forget(key)
		return nil
	}
	b, id := old[0], hc.Status.Hangar.ID
	removed := s.removals.Get(key, string(b.UID), func(ctx context.Context, _ func(string)) (struct{}, error) {
		plane, _ := s.plane(ctx, id) // it only stands in for credentials that are gone
		place, err := s.place(ctx, b.Namespace, v1beta1.BackupTarget{To: b.Status.URL, Credentials: b.Spec.Credentials}, plane)
		if err != nil {
			return struct{}{}, err
		} else if found, err := place.Describe(ctx); err == nil && found.ID != string(b.UID) {
			return struct{}{}, nil
		}
		return struct{}{}, place.Remove(ctx)
	})
	if removed.Err != nil {
		s.recorder.Eventf(hc, nil, corev1.EventTypeWarning, "BackupNotRemoved", "Expire", "%.900s; deleting the Backup %s gives that up", problem.OneLine(removed.Err), b.Name)
	} else if removed.Done {
		return client.IgnoreNotFound(s.client.Delete(ctx, &b))
	}
	return nil
}
