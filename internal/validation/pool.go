package validation

import (
	"cmp"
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

// validateMachines is ValidatePool for what is about the machines that Hangar makes.
func validateMachines(spec *v1beta1.NodePoolSpec) (found problem.List) {
	if spec.Platform.Type != v1beta1.OpenStackPlatform {
		return nil
	}
	validateOpenStackPool(spec, &found)
	replace := spec.Management.Replace
	if replace != nil && replace.RollingUpdate != nil && spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace {
		const field = "spec.management.replace.rollingUpdate"
		room := 0
		for i, value := range []*intstr.IntOrString{
			cmp.Or(replace.RollingUpdate.MaxSurge, new(intstr.FromInt32(1))),
			cmp.Or(replace.RollingUpdate.MaxUnavailable, new(intstr.FromInt32(0))),
		} {
			n, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true)
			room += n
			if err != nil || n < 0 {
				found.Add(field+[]string{".maxSurge", ".maxUnavailable"}[i],
					fmt.Sprintf("%q is no number of machines", value), `write a number from 0, or a percentage such as "25%"`)
				return found
			}
		}
		if room == 0 {
			found.Add(field, "with no surge and no machine unavailable, none can be replaced",
				"raise maxSurge or maxUnavailable")
		}
	}
	return found
}

// SamePlatform refuses a pool whose machines its cluster has no place for. Machines of the user's own can join any.
func SamePlatform(pool *v1beta1.NodePoolSpec, cluster *v1beta1.HostedClusterSpec) (found problem.List) {
	if pool.Platform.Type == v1beta1.OpenStackPlatform && cluster.Platform.Type != pool.Platform.Type {
		found.Add("spec.platform.type",
			fmt.Sprintf("the pool is on OpenStack, and its cluster on %s", cluster.Platform.Type),
			"create the pool again with type None")
	}
	return found
}
