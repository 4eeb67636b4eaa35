package validation

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// validateNodes lists the faults of a pool's spec that its schema cannot see.
func validateNodes(spec *v1beta1.NodePoolSpec) (found problem.List) {
	checkLabels("spec.nodeLabels", spec.NodeLabels, &found)
	for i, t := range spec.Taints {
		if len(t.Value) > utilvalidation.LabelValueMaxLength ||
			slices.ContainsFunc(spec.Taints[:i], func(o v1beta1.Taint) bool { return o.Key == t.Key && o.Effect == t.Effect }) {
			found.Add(fmt.Sprintf("spec.taints[%d]", i),
				"a node cannot have this taint", "give each key and effect once, with a value of up to 63 characters")
		}
	}
	if inPlace := spec.Management.InPlace; inPlace != nil && inPlace.MaxUnavailable != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(inPlace.MaxUnavailable, 100, true); err != nil || n < 1 {
			found.Add("spec.management.inPlace.maxUnavailable",
				fmt.Sprintf("%q lets no node be updated", inPlace.MaxUnavailable),
				`write a number from 1, or a percentage such as "25%"`)
		}
	}
	return found
}
