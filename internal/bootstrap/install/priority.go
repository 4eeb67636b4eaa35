package install

import (
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/runtime/kube"
)

// priorityClasses give a team no way to evict other pods, though it chooses its control planes' images and resources.
// A class's value and preemption policy are immutable, so changing either takes a new name.
func priorityClasses() []client.Object {
	return []client.Object{
		&schedulingv1.PriorityClass{
			ObjectMeta:  clusterWide(kube.Priority),
			Value:       100_000_000,
			Description: "Hangar's operator and gateway",
		},
		&schedulingv1.PriorityClass{
			ObjectMeta:       clusterWide(kube.DatastorePriority),
			Value:            100_002_000,
			PreemptionPolicy: new(corev1.PreemptNever),
			Description:      "The etcd of hosted clusters, which runs Hangar's own image",
		},
		// With a higher value, a pod that takes all of a node's memory would have the kubelet evict others first.
		&schedulingv1.PriorityClass{
			ObjectMeta:       clusterWide(kube.HostedPriority),
			Value:            0,
			PreemptionPolicy: new(corev1.PreemptNever),
			Description:      "The programs of hosted control planes, whose images their owners choose",
		},
		// A pod whose class is gone cannot be made again.
		&schedulingv1.PriorityClass{
			ObjectMeta:  clusterWide("hangar-datastore"),
			Value:       100_002_000,
			Description: "The etcd of hosted clusters that an earlier Hangar started, until they are restarted",
		},
	}
}
