package backups

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/metrics"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// A scheduler makes and expires one cluster's Backups. All that it knows is in those, so an outage loses nothing.
type scheduler struct {
	Taker
	client   client.Client
	recorder events.EventRecorder
	runner   *async.Runner
}

func setupSchedules(ctx context.Context, mgr manager.Manager, o Options) error {
	triggers := &report.Triggers{}
	return builder.ControllerManagedBy(mgr).Named("schedule").WithOptions(o.Controller).
		For(&v1beta1.HostedCluster{}).
		Watches(&hangarv1.Backup{}, ToCluster()).
		WatchesRawSource(triggers).
		Complete(&scheduler{
			Taker:    o.Taker,
			client:   mgr.GetClient(),
			recorder: mgr.GetEventRecorder("hangar"),
			runner:   async.NewRunner(ctx, o.Clock, triggers.AddKey),
		})
}

// ToCluster routes the events of a Backup to its cluster.
func ToCluster() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, b client.Object) []reconcile.Request {
		key := client.ObjectKey{Namespace: b.GetNamespace(), Name: b.(*hangarv1.Backup).Spec.ClusterName}
		return []reconcile.Request{{NamespacedName: key}}
	})
}

// nextDue is the first time in a cluster's schedule after last, or the zero time if it has no schedule.
func nextDue(hc *v1beta1.HostedCluster, last time.Time) time.Time {
	policy := hc.Spec.Hangar.Backup
	first := hc.Status.Hangar.FirstAvailable.Time
	if policy == nil || first.IsZero() {
		return time.Time{}
	}
	schedule, err := clusterspec.BackupSchedule(policy.Schedule)
	if err != nil {
		return time.Time{} // the cluster's status reports one that is wrong
	}
	return schedule.Next(later(first, last).UTC())
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Times says when each cluster was last backed up, and when its next backup is or was due. A failure postpones neither.
func Times(c client.Reader, defaults backup.Defaults) metrics.Backups {
	return func(ctx context.Context, hc *v1beta1.HostedCluster) (last, due time.Time, err error) {
		own, err := Of(ctx, c, hc)
		var lastScheduled time.Time
		for _, b := range own {
			last = later(last, b.Status.Taken.Time)
			if scheduled(b) {
				lastScheduled = later(lastScheduled, b.Status.Taken.Time)
			}
		}
		withPolicy := *hc
		withPolicy.Spec.Hangar.Backup = defaults.PolicyOf(hc)
		return last, nextDue(&withPolicy, lastScheduled), err
	}
}

// A decision is what a schedule calls for.
type decision struct {
	// obsolete have no archive, and expired have one that is beyond the number to keep. The oldest comes first.
	obsolete, expired []hangarv1.Backup
	// due is when to make the next Backup, or the zero time if none is to be made.
	due time.Time
}

// decide takes a cluster's Backups, oldest first. Of those that failed, it keeps one that no other has followed to its end.
func decide(hc *v1beta1.HostedCluster, own []hangarv1.Backup) decision {
	var d decision
	policy := hc.Spec.Hangar.Backup
	hasSchedule := !nextDue(hc, time.Time{}).IsZero()
	var lastEnded time.Time
	var archived []hangarv1.Backup
	running := false
	for _, b := range own {
		if scheduled(b) && (completed(b) || failed(b)) {
			lastEnded = later(lastEnded, endOf(b))
		}
	}
	for _, b := range own {
		switch {
		case !scheduled(b):
		case completed(b):
			archived = append(archived, b)
		case !hasSchedule, !equality.Semantic.DeepEqual(b.Spec.BackupTarget, policy.BackupTarget):
			d.obsolete = append(d.obsolete, b)
		case !failed(b):
			running = true
		case endOf(b).Before(lastEnded):
			d.obsolete = append(d.obsolete, b)
		}
	}
	if !hasSchedule {
		return d
	}
	d.expired = archived[:max(len(archived)-int(policy.Keep), 0)]
	if !running && len(d.obsolete) == 0 {
		d.due = nextDue(hc, lastEnded)
	}
	return d
}

// endOf is when a Backup was taken, or given up.
func endOf(b hangarv1.Backup) time.Time {
	if failed(b) {
		return meta.FindStatusCondition(b.Status.Conditions, hangarv1.BackupFailed).LastTransitionTime.Time
	}
	return b.Status.Taken.Time
}

func (s *scheduler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	tasks := s.runner.For(request.String())
	hc := &v1beta1.HostedCluster{}
	defer tasks.Prune()
	if err := s.client.Get(ctx, request.NamespacedName, hc); err != nil || hc.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	now := s.Clock.Now()
	if paused, left := hc.Spec.PausedUntil.Holds(now); paused {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	own, err := Of(ctx, s.client, hc)
	if err != nil {
		return reconcile.Result{}, err
	}

	hc.Spec.Hangar.Backup = s.Defaults.PolicyOf(hc)
	d := decide(hc, own)
	for _, b := range d.obsolete {
		log.FromContext(ctx).Info("deleting a scheduled backup that has no archive", "backup", b.Name)
		if err := s.client.Delete(ctx, &b); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	if len(d.expired) > 0 {
		if err := s.expire(ctx, tasks, hc, &d.expired[0]); err != nil {
			return reconcile.Result{}, err
		}
	}
	switch {
	case d.due.IsZero():
		return reconcile.Result{}, nil
	case now.Before(d.due):
		return reconcile.Result{RequeueAfter: d.due.Sub(now)}, nil
	default:
		return reconcile.Result{}, s.create(ctx, hc, now)
	}
}

func (s *scheduler) create(ctx context.Context, hc *v1beta1.HostedCluster, now time.Time) error {
	name := fmt.Sprintf("%.230s-%s", hc.Name, now.UTC().Format(backup.TimeLayout))
	log.FromContext(ctx).Info("a scheduled backup is due", "backup", name)
	return s.client.Create(ctx, &hangarv1.Backup{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: hc.Namespace,
			Name:      name,
			Labels:    map[string]string{hangarv1.ScheduledLabel: hc.Status.Hangar.ID},
		},
		Spec: hangarv1.BackupSpec{ClusterName: hc.Name, BackupTarget: hc.Spec.Hangar.Backup.BackupTarget},
	})
}

// expire removes an archive, and then its Backup.
func (s *scheduler) expire(ctx context.Context, tasks *async.Tasks, hc *v1beta1.HostedCluster, b *hangarv1.Backup) error {
	removed := async.Do(tasks, async.Task[struct{}]{
		Name:  "expire",
		Input: string(b.UID),
		Run:   async.Action(func(ctx context.Context) error { return s.removeArchive(ctx, hc.Status.Hangar.ID, b) }),
	})
	if removed.Err != nil {
		s.recorder.Eventf(hc, nil, corev1.EventTypeWarning, "BackupNotRemoved", "Expire",
			"%.900s; deleting the Backup %s gives that up", problem.OneLine(removed.Err), b.Name)
	}
	if !removed.Done {
		return nil
	}
	log.FromContext(ctx).Info("a scheduled backup has expired", "backup", b.Name)
	return client.IgnoreNotFound(s.client.Delete(ctx, b.DeepCopy()))
}

// removeArchive leaves alone an archive that has taken the place of the Backup's own.
func (s *scheduler) removeArchive(ctx context.Context, id string, b *hangarv1.Backup) error {
	plane, _ := s.plane(ctx, id) // it only stands in for credentials that are gone
	place, err := s.place(ctx, b.Namespace, b.Status.URL, b.Spec.BackupTarget, plane)
	if err != nil {
		return err
	}
	if found, err := place.Describe(ctx); err == nil && found.ID != string(b.UID) {
		return nil
	}
	return place.Remove(ctx)
}
