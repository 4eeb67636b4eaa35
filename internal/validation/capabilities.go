package validation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

func validateCapabilities(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	enabled, disabled := clusterspec.Capabilities(&spec.ClusterSettings, &spec.Hangar)
	for _, name := range manifests.Union(spec.Hangar.Capabilities.Enabled, spec.Hangar.Capabilities.Disabled) {
		if slices.Contains(enabled, name) && slices.Contains(disabled, name) {
			found.Add("spec.hangar.capabilities", name+" is both enabled and disabled", "remove one")
		}
	}
}

// UnknownCapabilities lists the names under spec.hangar that a release does not know.
func UnknownCapabilities(asked v1beta1.ReleaseCapabilities, known []string) (found problem.List) {
	fix := "this release has no capabilities"
	if len(known) > 0 {
		fix = "it knows " + strings.Join(known, ", ")
	}
	check := func(list string, names []string) {
		for i, name := range names {
			if !slices.Contains(known, name) {
				found.Add(fmt.Sprintf("spec.hangar.capabilities.%s[%d]", list, i),
					fmt.Sprintf("the release has no capability %q", name), fix)
			}
		}
	}
	check("enabled", asked.Enabled)
	check("disabled", asked.Disabled)
	return found
}
