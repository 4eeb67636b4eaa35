package validation

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
)

func unsupportedPlatform(kind v1beta1.PlatformType, what string, platforms platform.Platforms) (found problem.List) {
	if platforms[kind] != nil {
		return nil
	}
	var names []string
	for _, other := range platforms.Types() {
		if _, onlyForPools := platforms.Provisioner(other).(platform.Portable); !onlyForPools || what == "pool" {
			names = append(names, string(other))
		}
	}
	found.Add("spec.platform.type", fmt.Sprintf("Hangar does not support the platform %s", kind),
		"create the "+what+" again with type "+strings.Join(names, " or "))
	return found
}

func validatePlatform(spec *v1beta1.HostedClusterSpec, platforms platform.Platforms) problem.List {
	if own := platforms[spec.Platform.Type]; own != nil {
		return own.ValidateCluster(spec)
	}
	return nil
}

// validateMachines is about the machines that Hangar makes.
func validateMachines(spec *v1beta1.NodePoolSpec, platforms platform.Platforms) problem.List {
	if platforms.Provisioner(spec.Platform.Type) == nil {
		return nil
	}
	found := platforms[spec.Platform.Type].ValidatePool(spec)
	replace := spec.Management.Replace
	if replace != nil && replace.RollingUpdate != nil && spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace {
		validateRollingUpdate(replace.RollingUpdate, &found)
	}
	return found
}

func validateRollingUpdate(pace *v1beta1.RollingUpdate, found *problem.List) {
	const field = "spec.management.replace.rollingUpdate"
	amount := func(name string, value *intstr.IntOrString, unset int) int {
		if value == nil {
			return unset
		}
		n, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true)
		if err != nil || n < 0 {
			found.Add(field+"."+name, fmt.Sprintf("%q is no number of machines", value),
				`write a number from 0, or a percentage such as "25%"`)
			return -1
		}
		return n
	}
	surge := amount("maxSurge", pace.MaxSurge, 1)
	unavailable := amount("maxUnavailable", pace.MaxUnavailable, 0)
	if surge == 0 && unavailable == 0 {
		found.Add(field, "with no surge and no machine unavailable, none can be replaced", "raise maxSurge or maxUnavailable")
	}
}

// SamePlatform refuses a pool whose machines its cluster has no place for. Local nodes and the user's own can join any.
func SamePlatform(
	pool *v1beta1.NodePoolSpec, cluster *v1beta1.HostedClusterSpec, platforms platform.Platforms,
) (found problem.List) {
	if !platforms.Fits(pool.Platform.Type, cluster.Platform.Type) {
		found.Add("spec.platform.type",
			fmt.Sprintf("the pool is on %s, and its cluster on %s", pool.Platform.Type, cluster.Platform.Type),
			"create the pool again with type None")
	}
	return found
}
