package rollout

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// managedAnnotation remembers which labels and taints are the pool's, so that others' are left alone. Server-side
// apply cannot do that, since a node's taints are one atomic list.
const managedAnnotation = "hangar.dev/pool-marks"

type managed struct {
	Labels []string       `json:"labels,omitempty"`
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// setLabelsAndTaints gives a node its pool's, and takes away those that the pool has dropped.
func setLabelsAndTaints(node *corev1.Node, pool Pool) {
	var old managed
	_ = json.Unmarshal([]byte(node.Annotations[managedAnnotation]), &old) // a new node has none
	for _, key := range old.Labels {
		delete(node.Labels, key)
	}
	for key, value := range pool.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		if i := indexOf(pool.Taints, t); i >= 0 {
			return pool.Taints[i].Value != t.Value
		}
		return indexOf(old.Taints, t) >= 0
	})
	for _, t := range pool.Taints {
		if indexOf(node.Spec.Taints, t) < 0 {
			node.Spec.Taints = append(node.Spec.Taints, t)
		}
	}
	now, _ := json.Marshal(managed{Labels: slices.Sorted(maps.Keys(pool.Labels)), Taints: pool.Taints})
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, managedAnnotation, string(now))
}

// indexOf finds the taint with the same key and effect.
func indexOf(taints []corev1.Taint, t corev1.Taint) int {
	return slices.IndexFunc(taints, func(other corev1.Taint) bool { return t.MatchTaint(&other) })
}
