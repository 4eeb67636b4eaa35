package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// ConditionPrefix turns the type of a ClusterVersion's condition into the HostedCluster's.
const ConditionPrefix = "ClusterVersion"

type clusterVersionStatus struct {
	Desired            v1beta1.ReleaseVersion `json:"desired"`
	History            []historyEntry         `json:"history"`
	ObservedGeneration int64                  `json:"observedGeneration"`
	VersionHash        string                 `json:"versionHash"`
	Capabilities       struct {
		Enabled []string `json:"enabledCapabilities,omitempty"`
		Known   []string `json:"knownCapabilities,omitempty"`
	} `json:"capabilities"`
	Conditions       []metav1.Condition       `json:"conditions"`
	AvailableUpdates []v1beta1.ReleaseVersion `json:"availableUpdates"`
}

// A historyEntry always has its completionTime, null or not, as OpenShift's CRD demands.
type historyEntry struct {
	v1beta1.UpdateHistory
	CompletionTime *metav1.Time `json:"completionTime"`
}

func set(conditions *[]metav1.Condition, kind string, holds bool, reason, message string) {
	status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[holds]
	meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.Now().Rfc3339Copy()})
}

func (r Report) clone() Report {
	return Report{Version: *r.Version.DeepCopy(), Payload: r.Payload, Conditions: slices.Clone(r.Conditions)}
}

// begin enters a new release into the history before any of it is applied. It trusts nothing of the stored report,
// whose history may come from a backup, with no conditions or with another cluster's. Afterwards the newest entry
// is the target's.
func begin(stored Report, target Target) Report {
	r := stored.clone()
	known := len(r.Version.History) > 0 && r.Version.History[0].ReleaseVersion == target.Release
	r.Version.Begin(target.Release, metav1.Now().Rfc3339Copy())
	partial := r.Version.History[0].State != v1beta1.CompletedUpdate
	if !known || partial && !meta.IsStatusConditionTrue(r.Conditions, v1beta1.ClusterVersionProgressing) {
		set(&r.Conditions, v1beta1.ClusterVersionProgressing, true, v1beta1.ReasonApplyingPayload, "applying the manifests of "+target.Release.Version)
	}
	return r
}

// applying reports whether manifests are going in, as against waiting for something.
func (r Report) applying() bool {
	c := meta.FindStatusCondition(r.Conditions, v1beta1.ClusterVersionProgressing)
	return c != nil && c.Reason == v1beta1.ReasonApplyingPayload
}

// conclude reports a pass to the guest and then to the management side.
func (s *syncer) conclude(ctx context.Context, o outcome, failure error) error {
	r, version := s.report.clone(), s.Release.Version
	if failure == nil && len(o.left) == 0 {
		r.Version.Complete(metav1.Now().Rfc3339Copy())
	}
	if i := slices.IndexFunc(r.Version.History, func(h v1beta1.UpdateHistory) bool { return h.State == v1beta1.CompletedUpdate }); i >= 0 {
		set(&r.Conditions, v1beta1.ClusterVersionAvailable, true, v1beta1.ReasonAsExpected, "done applying "+r.Version.History[i].Version)
	} else {
		set(&r.Conditions, v1beta1.ClusterVersionAvailable, false, v1beta1.ReasonWaitingForAvailable, "no release has been applied in full")
	}
	progress := fmt.Sprintf("working towards %s: %d of %d done", version, o.done, o.total)
	switch {
	case r.Version.History[0].State == v1beta1.CompletedUpdate:
		set(&r.Conditions, v1beta1.ClusterVersionProgressing, false, v1beta1.ReasonAsExpected, "Cluster version is "+version)
	case o.progressed && failure == nil && r.applying():
		set(&r.Conditions, v1beta1.ClusterVersionProgressing, true, v1beta1.ReasonApplyingPayload, progress)
	case len(o.left) > 0:
		set(&r.Conditions, v1beta1.ClusterVersionProgressing, true, v1beta1.ReasonWaitingForObjects, progress+"; waiting for "+list(o.left))
	default:
		set(&r.Conditions, v1beta1.ClusterVersionProgressing, true, v1beta1.ReasonWaitingForObjects, progress)
	}
	failed := slices.DeleteFunc(slices.Concat(o.left, o.degraded), func(h holdup) bool { return !h.failed && s.mode() != mending })
	switch {
	case failure != nil:
		set(&r.Conditions, v1beta1.ClusterVersionSucceeding, false, "UpdatePayloadFailed", problem.OneLine(failure))
	case len(failed) > 0:
		set(&r.Conditions, v1beta1.ClusterVersionSucceeding, false, "UpdatePayloadFailed", list(failed))
	case len(s.objects.dropped()) > 0:
		set(&r.Conditions, v1beta1.ClusterVersionSucceeding, true, v1beta1.ReasonFieldsIgnored, "fields that their schemas lack were left out of "+list(s.objects.dropped()))
	default:
		set(&r.Conditions, v1beta1.ClusterVersionSucceeding, true, v1beta1.ReasonAsExpected, "no manifest fails")
	}
	if o.version != nil && failure == nil {
		s.judgeCluster(&r, o)
		if failure = s.writeStatus(ctx, o.version, r); failure != nil {
			set(&r.Conditions, v1beta1.ClusterVersionSucceeding, false, "UpdatePayloadFailed", "writing the ClusterVersion's status: "+failure.Error())
		}
	}
	s.adopt(r)
	return failure
}

func (s *syncer) judgeCluster(r *Report, o outcome) {
	if len(o.objections) > 0 {
		set(&r.Conditions, v1beta1.ClusterVersionUpgradeable, false, "NotUpgradeable", fmt.Sprintf("%.2000s", strings.Join(o.objections, "; ")))
	} else {
		set(&r.Conditions, v1beta1.ClusterVersionUpgradeable, true, v1beta1.ReasonAsExpected, "nothing objects to an upgrade")
	}
	if extra := slices.DeleteFunc(slices.Clone(s.Selector.Capabilities), func(name string) bool { return slices.Contains(s.wanted, name) }); len(extra) > 0 {
		set(&r.Conditions, v1beta1.ClusterVersionImplicitlyEnabledCapabilities, true, "CapabilitiesImplicitlyEnabled", "on although the spec does not ask for them: "+strings.Join(extra, ", "))
	} else {
		set(&r.Conditions, v1beta1.ClusterVersionImplicitlyEnabledCapabilities, false, v1beta1.ReasonAsExpected, "the capabilities are those of the spec")
	}
	if o.version.Spec.DesiredUpdate != nil {
		set(&r.Conditions, ConditionPrefix+"ReleaseAccepted", false, "ManagedExternally", "spec.desiredUpdate has no effect: the HostedCluster names the release")
	} else {
		set(&r.Conditions, ConditionPrefix+"ReleaseAccepted", true, "PayloadLoaded", "loaded "+s.Release.Image)
	}
	set(&r.Conditions, ConditionPrefix+"RetrievedUpdates", false, "NoUpdateService", "Hangar asks no update service")
}

// list names as many as a condition has room for, in a fixed order, failures first.
func list(holdups []holdup) string {
	const room = 7000
	slices.SortFunc(holdups, func(a, b holdup) int {
		return cmp.Or(cmp.Compare(fmt.Sprint(b.failed), fmt.Sprint(a.failed)), cmp.Compare(a.id.String(), b.id.String()), cmp.Compare(a.why, b.why))
	})
	var names []string
	size := 0
	for i, h := range holdups {
		name := fmt.Sprintf("%s (%.300s)", h.id, h.why)
		size += len(name) + len(", ")
		if size > room {
			names = append(names, fmt.Sprintf("and %d more", len(holdups)-i))
			break
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

func (s *syncer) writeStatus(ctx context.Context, version *clusterVersion, r Report) error {
	status := clusterVersionStatus{Desired: r.Version.Desired, ObservedGeneration: version.Generation, VersionHash: s.Payload}
	status.Capabilities.Enabled, status.Capabilities.Known = version.only(s.Selector.Capabilities), version.only(s.known)
	for _, h := range r.Version.History {
		entry := historyEntry{UpdateHistory: h, CompletionTime: h.CompletionTime}
		entry.UpdateHistory.CompletionTime = nil
		status.History = append(status.History, entry)
	}
	for _, c := range r.Conditions {
		if c.Type, c.ObservedGeneration = strings.TrimPrefix(c.Type, ConditionPrefix), 0; c.Type == "Succeeding" {
			c.Type, c.Status = "Failing", map[bool]metav1.ConditionStatus{true: metav1.ConditionFalse, false: metav1.ConditionTrue}[c.Status == metav1.ConditionTrue]
		}
		status.Conditions = append(status.Conditions, c)
	}
	if equality.Semantic.DeepEqual(status, version.Status) {
		return nil
	}
	type step struct {
		Op    string               `json:"op"`
		Path  string               `json:"path"`
		Value clusterVersionStatus `json:"value"`
	}
	patch, err := json.Marshal([]step{{"add", "/status", status}})
	if err == nil {
		_, err = s.objects.dynamic.Resource(clusterVersions()).Patch(ctx, version.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}, "status")
	}
	return err
}
