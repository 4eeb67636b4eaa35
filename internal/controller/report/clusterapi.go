package report

import clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

// ClusterPaused sets the condition by which Cluster API's kinds say that they are paused.
func (c Conditions) ClusterPaused(paused bool) {
	reason := clusterv1.NotPausedReason
	if paused {
		reason = clusterv1.PausedReason
	}
	c.Set(clusterv1.PausedCondition, paused, reason, "")
}
