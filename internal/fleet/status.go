// Package fleet reads what clusters and pools report, and decides the steps of a Rollout. It is pure.
package fleet

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/guest/payload"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Age is how long ago something was, as kubectl writes that, or "-" for never.
func Age(t metav1.Time) string {
	if t.IsZero() {
		return "-"
	}
	return duration.HumanDuration(time.Since(t.Time))
}

// Current returns a condition if it is about the cluster's present spec and has that status.
func Current(hc *v1beta1.HostedCluster, kind string, status metav1.ConditionStatus) *metav1.Condition {
	c := meta.FindStatusCondition(hc.Status.Conditions, kind)
	if c != nil && c.Status == status && c.ObservedGeneration == hc.Generation {
		return c
	}
	return nil
}

// Summarize gives a cluster's state in a word, and what there is to say about it.
func Summarize(hc *v1beta1.HostedCluster) (state, message string) {
	available := Current(hc, v1beta1.Available, metav1.ConditionTrue) != nil
	degraded := Current(hc, v1beta1.Degraded, metav1.ConditionTrue)
	progressing := Current(hc, v1beta1.Progressing, metav1.ConditionTrue)
	paused := Current(hc, v1beta1.ReconciliationActive, metav1.ConditionFalse)
	say := func(state string, c *metav1.Condition) (string, string) {
		if c == nil {
			return state, "waiting for the operator"
		}
		return state, problem.Unfold(c.Message)
	}
	switch {
	case hc.DeletionTimestamp != nil:
		return say("Deleting", cmp.Or(degraded, progressing))
	case degraded != nil && available:
		return say("Degraded", degraded)
	case degraded != nil:
		return say("Failed", degraded)
	case paused != nil:
		return say("Paused", paused)
	case available && progressing == nil && hc.Status.Hangar.Power.State == v1beta1.PowerAsleep:
		return "Asleep", ""
	case hc.Status.Hangar.Power.State == v1beta1.PowerWaking:
		return say("Waking", progressing)
	case available && progressing == nil:
		return "Available", ""
	}
	return say("Progressing", progressing)
}

// Version is that of the release that a cluster runs, or "".
func Version(hc *v1beta1.HostedCluster) string {
	if running := hc.Status.Hangar.Running; running != nil {
		return running.Release.Version
	}
	if version := hc.Status.ControlPlaneVersion; version != nil {
		return version.Desired.Version
	}
	return ""
}

// PoolCondition returns a condition if it is about the pool's present spec, and else the zero one.
func PoolCondition(pool *v1beta1.NodePool, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(pool.Status.Conditions, kind); c != nil && c.ObservedGeneration == pool.Generation {
		return *c
	}
	return metav1.Condition{}
}

// PoolError is what is wrong with a pool that waiting will not fix.
func PoolError(pool *v1beta1.NodePool) error {
	for _, kind := range []string{
		v1beta1.ValidPlatformConfig, v1beta1.ValidReleaseImage, v1beta1.ValidArchPlatform, v1beta1.SupportedVersionSkew,
		v1beta1.ValidMachineConfig, v1beta1.ValidGeneratedPayload,
	} {
		if c := PoolCondition(pool, kind); c.Status == metav1.ConditionFalse {
			return errors.New(problem.Unfold(c.Message))
		}
	}
	if c := PoolCondition(pool, v1beta1.AllMachinesReady); slices.Contains([]string{
		v1beta1.ReasonQuotaExceeded, v1beta1.ReasonMachineFailed, v1beta1.ReasonJoinTimeout,
	}, c.Reason) {
		return errors.New(problem.Unfold(c.Message))
	}
	if c := PoolCondition(pool, v1beta1.UpdatingConfig); c.Reason == v1beta1.ReasonUpdateFailed {
		return errors.New(problem.Unfold(c.Message))
	}
	if c := PoolCondition(pool,
		v1beta1.ReconciliationActive); c.Status == metav1.ConditionFalse && pool.Spec.PausedUntil.Endless() {
		return errors.New(problem.Unfold(c.Message))
	}
	return nil
}

// WorthShowing leaves out what the first line and "Next" sum up, and what is news only when it is otherwise.
func WorthShowing(c metav1.Condition) bool {
	switch c.Type {
	case v1beta1.Available, v1beta1.Progressing, v1beta1.Degraded, v1beta1.ReconciliationSucceeded:
		return false
	case v1beta1.IgnoredFields, v1beta1.ClusterVersionImplicitlyEnabledCapabilities:
		return c.Status == metav1.ConditionTrue
	case v1beta1.ClusterVersionSucceeding, v1beta1.ClusterVersionUpgradeable:
		return c.Reason != v1beta1.ReasonAsExpected
	}
	if c.Reason == v1beta1.ReasonAsleep {
		return c.Type == v1beta1.Asleep
	}
	return c.Type == v1beta1.ClusterVersionProgressing || !strings.HasPrefix(c.Type, payload.ConditionPrefix)
}

// A Tone is how a condition should strike a person.
type Tone string

// The tones.
const (
	Good   Tone = "good"
	Busy   Tone = "busy"
	Notice Tone = "notice"
	Bad    Tone = "bad"
)

// ToneOf knows the conditions that are fine when false.
func ToneOf(c metav1.Condition) Tone {
	switch {
	case c.Reason == v1beta1.ReasonFieldsIgnored, c.Reason == v1beta1.ReasonNotProvided, c.Reason == v1beta1.ReasonHasNodes,
		c.Type == v1beta1.EndOfLife, c.Type == v1beta1.ClusterVersionImplicitlyEnabledCapabilities:
		return Notice
	case c.Type == v1beta1.ClusterVersionProgressing && c.Status == metav1.ConditionTrue:
		return Busy
	case c.Status == metav1.ConditionTrue, c.Type == v1beta1.ClusterVersionProgressing, c.Reason == v1beta1.ReasonAsExpected:
		return Good
	case c.Status == metav1.ConditionUnknown, c.Reason == v1beta1.ReasonWaitingForAvailable, c.Reason == v1beta1.ReasonReconciliationPaused,
		c.Reason == v1beta1.ReasonWaking, c.Reason == v1beta1.ReasonRestoring, c.Reason == v1beta1.ReasonProvisioning:
		return Busy
	}
	return Bad
}
