// Package report is the one place where the outcome of a reconcile becomes conditions, events and a requeue.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Stalled ends a reconcile that cannot go on until a person acts. It makes the object Degraded.
type Stalled struct {
	// Condition, if not empty, is set to false.
	Condition, Reason string
	Err               error
	// Recheck is for causes whose repair no watch would see.
	Recheck time.Duration
}

func (s *Stalled) Error() string { return s.Err.Error() }

// Waiting ends a reconcile that goes on by itself when a watched thing changes.
type Waiting struct {
	// Condition, if not empty, is set to false.
	Condition, Reason, Message string
}

func (w *Waiting) Error() string { return w.Message }

// RunPhases runs the phases of a reconcile until one of them ends it.
func RunPhases(ctx context.Context, phases ...func(context.Context) error) error {
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

// ConditionOf names the condition that an error sets, or "".
func ConditionOf(err error) string {
	if stalled, ok := errors.AsType[*Stalled](err); ok {
		return stalled.Condition
	}
	if waiting, ok := errors.AsType[*Waiting](err); ok {
		return waiting.Condition
	}
	return ""
}

// Conditions edits one object's conditions for its present generation.
type Conditions struct {
	List       *[]metav1.Condition
	Generation int64
}

// Set makes a condition true or false.
func (c Conditions) Set(kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	c.Put(metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message})
}

// MarkTrue makes a condition true, as expected.
func (c Conditions) MarkTrue(kind, message string) {
	c.Set(kind, true, v1beta1.ReasonAsExpected, message)
}

// Evaluate makes a condition true, or with an error false for a reason.
func (c Conditions) Evaluate(kind, reason, fine string, err error) {
	if err != nil {
		c.Set(kind, false, reason, problem.OneLine(err))
	} else {
		c.MarkTrue(kind, fine)
	}
}

// Unknown says that a condition could not be evaluated.
func (c Conditions) Unknown(kind, message string) {
	c.Put(metav1.Condition{Type: kind, Status: metav1.ConditionUnknown, Reason: v1beta1.ReasonStatusUnknown, Message: message})
}

// Put sets a condition, and keeps its transition time unless its status changes.
func (c Conditions) Put(condition metav1.Condition) {
	condition.ObservedGeneration = c.Generation
	condition.Message = fmt.Sprintf("%.8000s", condition.Message)
	meta.SetStatusCondition(c.List, condition)
}

// Paused reports on spec.pausedUntil. It returns whether the pause holds, and when it ends.
func (c Conditions) Paused(until v1beta1.PausedUntil, now time.Time) (bool, time.Duration) {
	paused, left := until.Holds(now)
	if paused {
		c.Set(v1beta1.ReconciliationActive, false, v1beta1.ReasonReconciliationPaused,
			fmt.Sprintf("paused by spec.pausedUntil: %s -> remove that field to go on", until))
	} else {
		c.MarkTrue(v1beta1.ReconciliationActive, "not paused")
	}
	return paused, left
}

// Ignored lists the fields that are set and that Hangar does not act on.
func (c Conditions) Ignored(fields []string) {
	if len(fields) > 0 {
		c.Set(v1beta1.IgnoredFields, true, v1beta1.ReasonFieldsIgnored, "Hangar does not act on "+strings.Join(fields, ", "))
	} else {
		c.Set(v1beta1.IgnoredFields, false, v1beta1.ReasonAsExpected, "Hangar acts on every field that is set")
	}
}

// A Verdict is a reason with its message. The zero Verdict says that there is nothing to report.
type Verdict struct{ Reason, Message string }

// Mirror repeats the conditions of an object that this one owns. It returns that one's summary, for Conclude.
func (c Conditions) Mirror(from []metav1.Condition) (broken, underway, impaired Verdict) {
	if meta.FindStatusCondition(from, v1beta1.Asleep) == nil { // it comes and goes
		meta.RemoveStatusCondition(c.List, v1beta1.Asleep)
	}
	for _, condition := range from {
		verdict := Verdict{condition.Reason, condition.Message}
		if condition.Status != metav1.ConditionTrue {
			verdict = Verdict{}
		}
		switch condition.Type {
		case v1beta1.Degraded:
			impaired = verdict
		case v1beta1.Progressing:
			underway = verdict
		case v1beta1.ReconciliationActive, v1beta1.ReconciliationSucceeded:
		default:
			c.Put(condition)
		}
	}
	if IsBlocked(from) {
		return impaired, underway, Verdict{}
	}
	return Verdict{}, underway, impaired
}

// IsBlocked tells an object that waits for a person from one that is Degraded and carries out its spec all the same.
func IsBlocked(conditions []metav1.Condition) bool {
	progressing := meta.FindStatusCondition(conditions, v1beta1.Progressing)
	return progressing != nil && progressing.Reason == v1beta1.ReasonBlocked
}

// Conclude sets ReconciliationSucceeded, Degraded and Progressing. err is what ended the reconcile;
// broken and underway are what the controller saw apart from that. What is impaired makes the object
// Degraded too, and blocks nothing.
func (c Conditions) Conclude(err error, broken, underway Verdict, impaired ...Verdict) {
	stalled, isStalled := errors.AsType[*Stalled](err)
	waiting, isWaiting := errors.AsType[*Waiting](err)
	switch {
	case isStalled:
		broken = Verdict{stalled.Reason, problem.OneLine(stalled)}
		c.Set(v1beta1.ReconciliationSucceeded, false, broken.Reason, broken.Message)
		if stalled.Condition != "" {
			c.Set(stalled.Condition, false, broken.Reason, broken.Message)
		}
	case isWaiting:
		underway = (Verdict{waiting.Reason, waiting.Message})
		if waiting.Condition != "" {
			c.Set(waiting.Condition, false, waiting.Reason, waiting.Message)
		}
		fallthrough
	case err == nil:
		c.MarkTrue(v1beta1.ReconciliationSucceeded, "the last reconcile succeeded")
	default:
		underway = Verdict{v1beta1.ReasonReconciliationError, "trying again after: " + problem.OneLine(err)}
		c.Set(v1beta1.ReconciliationSucceeded, false, underway.Reason, problem.OneLine(err))
	}
	switch {
	case broken.Reason != "":
		c.Set(v1beta1.Degraded, true, broken.Reason, broken.Message)
		c.Set(v1beta1.Progressing, false, v1beta1.ReasonBlocked, broken.Message)
		return
	case underway.Reason != "":
		c.Set(v1beta1.Progressing, true, underway.Reason, underway.Message)
	default:
		c.Set(v1beta1.Progressing, false, v1beta1.ReasonAsExpected, "the spec is carried out")
	}
	if first := cmp.Or(impaired...); first.Reason != "" {
		c.Set(v1beta1.Degraded, true, first.Reason, first.Message)
		return
	}
	c.Set(v1beta1.Degraded, false, v1beta1.ReasonAsExpected, "nothing is known to be wrong")
}

// Raced reports whether an error only means that the object changed meanwhile, which is no news for its status.
func Raced(err error) bool { return apierrors.IsConflict(err) }

// Soonest is the earlier of two deadlines, of which 0 is none.
func Soonest(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Between is the deadline for a moment, also for one that has passed.
func Between(now, t time.Time) time.Duration { return max(t.Sub(now), time.Millisecond) }

// Result says when to reconcile again. after is the controller's own next deadline, or 0.
func Result(err error, after time.Duration) (reconcile.Result, error) {
	if stalled, ok := errors.AsType[*Stalled](err); ok {
		after = Soonest(after, stalled.Recheck)
	} else if Raced(err) {
		after = 10 * time.Millisecond
	} else if _, waiting := errors.AsType[*Waiting](err); !waiting && err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

// WriteStatus writes an object's status if it differs from before's.
func WriteStatus(ctx context.Context, c client.Client, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return client.IgnoreNotFound(c.Status().Update(ctx, after))
}

// Events records the changes in conditions that a person would want to know of.
func Events(recorder events.EventRecorder, object client.Object, before, after []metav1.Condition) {
	for _, now := range after {
		was := meta.FindStatusCondition(before, now.Type)
		wasTrue := was != nil && was.Status == metav1.ConditionTrue
		isTrue := now.Status == metav1.ConditionTrue
		kind, reason := corev1.EventTypeNormal, now.Reason
		switch {
		case now.Type == v1beta1.Available && isTrue && !wasTrue:
			reason = v1beta1.Available
		case now.Type == v1beta1.Available && wasTrue && !isTrue,
			(now.Type == v1beta1.Degraded || now.Type == v1beta1.IgnoredFields) && isTrue &&
				(!wasTrue || was.Reason != now.Reason):
			kind = corev1.EventTypeWarning
		case now.Type == v1beta1.Progressing && slices.Contains([]string{
			v1beta1.ReasonUpgrading, v1beta1.ReasonRotating, v1beta1.ReasonRestoring, v1beta1.ReasonDeleting,
		}, now.Reason) &&
			(was == nil || was.Message != now.Message):
		case now.Type == v1beta1.Asleep && (was == nil || was.Reason != now.Reason):
		case now.Type == v1beta1.EtcdBackupSucceeded && now.Reason == v1beta1.ReasonBackupFailed &&
			(was == nil || was.Reason != now.Reason):
			kind = corev1.EventTypeWarning
		case now.Type == v1beta1.Degraded && wasTrue && !isTrue:
			reason = "Recovered"
		case now.Type == v1beta1.ReconciliationActive && !isTrue && (wasTrue || was == nil):
		default:
			continue
		}
		recorder.Eventf(object, nil, kind, reason, "Reconcile", "%s",
			strings.ToValidUTF8(now.Message[:min(len(now.Message), 1000)], ""))
	}
}
