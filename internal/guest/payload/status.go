package payload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// ConditionPrefix turns the type of a ClusterVersion's condition into the HostedCluster's.
const ConditionPrefix = "ClusterVersion"

// reasonFailed is the cluster-version-operator's.
const reasonFailed = "UpdatePayloadFailed"

// conditions sets those of a report, at one moment.
type conditions struct {
	list *[]metav1.Condition
	now  time.Time
}

func (c conditions) set(kind string, holds bool, reason, message string) {
	meta.SetStatusCondition(c.list, metav1.Condition{
		Type:               kind,
		Status:             statusOf(holds),
		Reason:             reason,
		Message:            message,
		LastTransitionTime: timestamp(c.now),
	})
}

func statusOf(holds bool) metav1.ConditionStatus {
	if holds {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// timestamp is as precise as the API stores it.
func timestamp(t time.Time) metav1.Time { return metav1.NewTime(t).Rfc3339Copy() }

// begin enters a new release into the history before any of it is applied. It trusts nothing of a stored report, whose
// history may come from a backup, with no conditions or with another cluster's. Afterwards the newest entry is that
// release's.
func (r Report) begin(release v1beta1.ReleaseVersion, now time.Time) Report {
	r = r.clone()
	known := len(r.Version.History) > 0 && r.Version.History[0].ReleaseVersion == release
	r.Version.Begin(release, timestamp(now))
	partial := r.Version.History[0].State != v1beta1.CompletedUpdate
	if !known || partial && !meta.IsStatusConditionTrue(r.Conditions, v1beta1.ClusterVersionProgressing) {
		message := "applying the manifests of " + release.Version
		conditions{&r.Conditions, now}.set(v1beta1.ClusterVersionProgressing, true, v1beta1.ReasonApplyingPayload, message)
	}
	return r
}

// Applying reports whether manifests are going in, as against being done or waiting for something.
func (r Report) Applying() bool {
	c := meta.FindStatusCondition(r.Conditions, v1beta1.ClusterVersionProgressing)
	return c != nil && c.Reason == v1beta1.ReasonApplyingPayload
}

// conclude reports a pass to the cluster, and then to the management side. It returns the error to retry for.
func (s *session) conclude(ctx context.Context, o *outcome, failure error) error {
	r := s.report.clone()
	c := conditions{&r.Conditions, s.clock.Now()}
	if failure == nil && len(o.left) == 0 {
		r.Version.Complete(timestamp(c.now))
	}
	if o.asked {
		r.Operators, r.Observed = o.operators, o.observed
	}
	c.setAvailable(r.Version.History)
	c.setProgressing(r.Version.History[0], o, o.progressed && failure == nil && r.Applying())
	s.setSucceeding(c, o, failure)
	if o.version != nil && failure == nil {
		s.setClusterConditions(c, o)
		failure = s.writeClusterVersion(ctx, o.version, r)
		s.setSucceeding(c, o, failure)
	}
	s.monitor.report(ctx, c, o, failure)
	s.update(r)
	return failure
}

func (c conditions) setAvailable(history []v1beta1.UpdateHistory) {
	for _, h := range history {
		if h.State == v1beta1.CompletedUpdate {
			c.set(v1beta1.ClusterVersionAvailable, true, v1beta1.ReasonAsExpected, "done applying "+h.Version)
			return
		}
	}
	c.set(v1beta1.ClusterVersionAvailable, false, v1beta1.ReasonWaitingForAvailable, "no release has been applied in full")
}

func (c conditions) setProgressing(newest v1beta1.UpdateHistory, o *outcome, applying bool) {
	const kind = v1beta1.ClusterVersionProgressing
	progress := fmt.Sprintf("working towards %s: %d of %d done", newest.Version, o.done, o.total)
	switch {
	case newest.State == v1beta1.CompletedUpdate:
		c.set(kind, false, v1beta1.ReasonAsExpected, "Cluster version is "+newest.Version)
	case applying:
		c.set(kind, true, v1beta1.ReasonApplyingPayload, progress)
	case len(o.left) > 0:
		c.set(kind, true, v1beta1.ReasonWaitingForObjects, progress+"; waiting for "+list(o.left))
	default:
		c.set(kind, true, v1beta1.ReasonWaitingForObjects, progress)
	}
}

func (s *session) setSucceeding(c conditions, o *outcome, failure error) {
	const kind = v1beta1.ClusterVersionSucceeding
	// Once a release is complete, nothing should have to be waited for.
	failed := slices.DeleteFunc(slices.Concat(o.left, o.degraded, o.unpruned), func(h holdup) bool {
		return h.cause < failing && s.mode() != reconciling
	})
	dropped := s.applier.droppedFields()
	switch {
	case failure != nil:
		c.set(kind, false, reasonFailed, problem.OneLine(failure))
	case len(failed) > 0:
		c.set(kind, false, reasonFailed, list(failed))
	case len(dropped) > 0:
		c.set(kind, true, v1beta1.ReasonFieldsIgnored, "fields that their schemas lack were left out of "+list(dropped))
	default:
		c.set(kind, true, v1beta1.ReasonAsExpected, "no manifest fails")
	}
}

// setClusterConditions sets those that need the cluster's ClusterVersion.
func (s *session) setClusterConditions(c conditions, o *outcome) {
	const (
		implicit = v1beta1.ClusterVersionImplicitlyEnabledCapabilities
		accepted = ConditionPrefix + "ReleaseAccepted"
	)
	if len(o.objections) > 0 {
		message := fmt.Sprintf("%.2000s", printable(strings.Join(o.objections, "; ")))
		c.set(v1beta1.ClusterVersionUpgradeable, false, "NotUpgradeable", message)
	} else {
		c.set(v1beta1.ClusterVersionUpgradeable, true, v1beta1.ReasonAsExpected, "nothing objects to an upgrade")
	}
	unasked := slices.DeleteFunc(slices.Clone(s.selector.Capabilities), func(name string) bool {
		return slices.Contains(s.Selector.Capabilities, name)
	})
	if len(unasked) > 0 {
		message := "on although the spec does not ask for them: " + strings.Join(unasked, ", ")
		c.set(implicit, true, "CapabilitiesImplicitlyEnabled", message)
	} else {
		c.set(implicit, false, v1beta1.ReasonAsExpected, "the capabilities are those of the spec")
	}
	if o.version.Spec.DesiredUpdate != nil {
		c.set(accepted, false, "ManagedExternally", "spec.desiredUpdate has no effect: the HostedCluster names the release")
	} else {
		c.set(accepted, true, "PayloadLoaded", "loaded "+s.Release.Image)
	}
	c.set(ConditionPrefix+"RetrievedUpdates", false, "NoUpdateService", "Hangar asks no update service")
}

func compareIDs(a, b holdup) int {
	return cmp.Or(cmp.Compare(a.id.String(), b.id.String()), cmp.Compare(a.why, b.why))
}

// list names as many as a condition has room for, in a fixed order, the most severe first.
func list(holdups []holdup) string {
	const room = 7000
	slices.SortFunc(holdups, func(a, b holdup) int { return cmp.Or(cmp.Compare(b.cause, a.cause), compareIDs(a, b)) })
	var names []string
	size := 0
	for i, h := range holdups {
		name := fmt.Sprintf("%s (%.300s)", h.id, printable(h.why))
		size += len(name) + len(", ")
		if size > room {
			names = append(names, fmt.Sprintf("and %d more", len(holdups)-i))
			break
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
