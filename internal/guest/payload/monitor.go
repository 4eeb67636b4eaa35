package payload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

const (
	// rejectionGrace outlasts the errors of an API server that is starting.
	rejectionGrace = 30 * time.Second
	// addOnGrace leaves a node the time to pull images. openShiftGrace is what the cluster-version-operator allows.
	addOnGrace     = 5 * time.Minute
	openShiftGrace = 40 * time.Minute
	// recoveryPeriod is how long a suspect has to be well. A pod that keeps crashing is available for a moment each time.
	recoveryPeriod = 30 * time.Second
	// diagnosisPeriod paces the lists of nodes and pods, which are made only for an add-on that is overdue.
	diagnosisPeriod = 30 * time.Second
)

// A monitor tells a fault of the add-ons that lasts from one that passes, or that only comes of having no nodes.
type monitor struct {
	cluster *cache.Cluster
	grace   time.Duration
	// resuming says that the stored report is unhealthy. What is wrong at the first pass has then had its grace.
	resuming bool
	// A failure of the whole pass is among the refused, with the zero ID.
	refused, unavailable history

	diagnosedAt time.Time
	diagnosis   []holdup
}

func newMonitor(cluster *cache.Cluster, isOpenShift bool, stored Report) *monitor {
	m := &monitor{
		cluster:     cluster,
		grace:       addOnGrace,
		refused:     history{},
		unavailable: history{},
		resuming:    meta.IsStatusConditionFalse(stored.Conditions, v1beta1.AddOnsHealthy),
	}
	if isOpenShift {
		m.grace = openShiftGrace
	}
	return m
}

func (m *monitor) hasSuspects() bool { return len(m.refused)+len(m.unavailable) > 0 }

// report sets AddOnsHealthy after a pass.
func (m *monitor) report(ctx context.Context, c conditions, o *outcome, failure error) {
	rejected, unavailable := suspects(o)
	if failure != nil {
		rejected[manifests.ID{}] = holdup{why: problem.OneLine(failure)}
	}
	m.refused.update(rejected, c.now, m.resuming)
	m.unavailable.update(unavailable, c.now, m.resuming)
	m.resuming = false

	if overdue := m.refused.overdue(rejected, c.now.Add(-rejectionGrace)); len(overdue) > 0 {
		message := "the cluster refuses " + list(overdue) + " -> remove the webhook, policy or quota that is in the way, " +
			"delete an object that cannot be changed in place, or use a release whose manifest is fixed"
		if whole := overdue[0]; whole.id == (manifests.ID{}) {
			message = "the add-ons are not applied: " + whole.why
		}
		c.set(v1beta1.AddOnsHealthy, false, v1beta1.ReasonManifestRefused, message)
		return
	}
	if failure != nil {
		return // the pass has not seen every add-on
	}
	overdue := m.unavailable.overdue(unavailable, c.now.Add(-m.grace))
	faults, err := m.faults(ctx, overdue, o.unavailable, c.now)
	switch {
	case err != nil:
		// The condition stays as it is until the next try.
	case len(faults) > 0:
		c.set(v1beta1.AddOnsHealthy, false, v1beta1.ReasonAddOnUnavailable, "unavailable although nodes are Ready: "+
			list(faults)+" -> see `kubectl describe` of it in the cluster, or disable its capability")
	default:
		c.set(v1beta1.AddOnsHealthy, true, v1beta1.ReasonAsExpected, "no add-on stays refused or unavailable")
	}
}

func suspects(o *outcome) (rejected, unavailable map[manifests.ID]holdup) {
	rejected = map[manifests.ID]holdup{}
	unavailable = map[manifests.ID]holdup{}
	for id := range o.unavailable {
		unavailable[id] = holdup{id: id, why: "too few of its pods are available"}
	}
	for _, h := range slices.Concat(o.left, o.degraded, o.unpruned) {
		if h.cause == refused {
			rejected[h.id] = h
		} else {
			unavailable[h.id] = h
		}
	}
	return rejected, unavailable
}

// A history says for how long each object has been a suspect.
type history map[manifests.ID]span

// A span has no end while its object is a suspect.
type span struct{ start, end time.Time }

// update takes the suspects of one pass. With resuming, new ones have been such for ever.
func (h history) update(suspects map[manifests.ID]holdup, now time.Time, resuming bool) {
	for id, s := range h {
		_, still := suspects[id]
		switch {
		case !s.end.IsZero() && now.Sub(s.end) >= recoveryPeriod:
			delete(h, id)
		case !still && s.end.IsZero():
			h[id] = span{start: s.start, end: now}
		}
	}
	for id := range suspects {
		s, known := h[id]
		if !known && !resuming {
			s.start = now
		}
		h[id] = span{start: s.start}
	}
}

// overdue returns the suspects that were such at the cutoff already, sorted.
func (h history) overdue(suspects map[manifests.ID]holdup, cutoff time.Time) []holdup {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(suspects), compareIDs), func(suspect holdup) bool {
		return h[suspect.id].start.After(cutoff)
	})
}

// faults returns those of the overdue add-ons that the nodes are not to blame for.
func (m *monitor) faults(
	ctx context.Context, overdue []holdup, workloads map[manifests.ID]*observed, now time.Time,
) ([]holdup, error) {
	if len(overdue) > 0 && now.Sub(m.diagnosedAt) >= diagnosisPeriod {
		diagnosis, err := m.diagnose(ctx, overdue, workloads, now)
		if err != nil {
			return nil, err
		}
		m.diagnosis = diagnosis
		m.diagnosedAt = now
	}
	m.diagnosis = slices.DeleteFunc(m.diagnosis, func(fault holdup) bool {
		return !slices.ContainsFunc(overdue, func(h holdup) bool { return h.id == fault.id })
	})
	return m.diagnosis, nil
}

func (m *monitor) diagnose(
	ctx context.Context, overdue []holdup, workloads map[manifests.ID]*observed, now time.Time,
) (faults []holdup, _ error) {
	core, err := corev1client.NewForConfigAndClient(m.cluster.Config, m.cluster.HTTP)
	if err != nil {
		return nil, err
	}
	cutoff := now.Add(-m.grace)
	ready, err := nodesReadySince(ctx, core, cutoff)
	if err != nil || len(ready) == 0 {
		return nil, err
	}
	for _, h := range overdue {
		workload := workloads[h.id]
		if workload == nil {
			faults = append(faults, h)
			continue
		}
		options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(workload.selector), ResourceVersion: "0"}
		pods, err := core.Pods(h.id.Namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		stuck := stuckPod(pods.Items, ready, cutoff)
		switch {
		case stuck != "":
			h.why = stuck
		case kindOf(h.id) != daemonSetKind:
		case workload.status.CurrentNumberScheduled < workload.status.DesiredNumberScheduled:
			h.why = "it has not made a pod for each node"
		default:
			continue // its pods that are not ready are new, or on nodes that are not
		}
		faults = append(faults, h)
	}
	return faults, nil
}

// nodesReadySince has the names of those that were Ready at the cutoff, and still are.
func nodesReadySince(ctx context.Context, core corev1client.NodesGetter, cutoff time.Time) (map[string]bool, error) {
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	ready := map[string]bool{}
	for _, node := range nodes.Items {
		for _, c := range node.Status.Conditions {
			if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue && !c.LastTransitionTime.After(cutoff) {
				ready[node.Name] = true
			}
		}
	}
	return ready, nil
}

// stuckPod describes a pod from before the cutoff that does not get ready, and is on a Ready node or on none.
func stuckPod(pods []corev1.Pod, ready map[string]bool, cutoff time.Time) string {
	for _, pod := range pods {
		onUnreadyNode := pod.Spec.NodeName != "" && !ready[pod.Spec.NodeName]
		if onUnreadyNode || pod.DeletionTimestamp != nil || pod.CreationTimestamp.After(cutoff) {
			continue
		}
		if why := whyStuck(pod.Status, cutoff); why != "" {
			return "its pod " + pod.Name + " " + why
		}
	}
	return ""
}

func whyStuck(status corev1.PodStatus, cutoff time.Time) string {
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf("is in %s: %s", waiting.Reason, waiting.Message)
		}
	}
	for _, c := range status.Conditions {
		matters := c.Type == corev1.PodScheduled || c.Type == corev1.PodReady
		if matters && c.Status == corev1.ConditionFalse && !c.LastTransitionTime.After(cutoff) {
			return "is not ready: " + c.Message
		}
	}
	return ""
}
