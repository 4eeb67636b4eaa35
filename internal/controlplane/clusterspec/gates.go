package clusterspec

import (
	"cmp"
	"maps"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// GatesOfSet returns the gates of one of a pinned release's feature sets, with a spec's own on top.
func GatesOfSet(sets map[string]string, set string, own map[string]bool) map[string]bool {
	gates := map[string]bool{}
	for pair := range strings.SplitSeq(cmp.Or(sets[set], sets[manifests.DefaultFeatureSet]), ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			gates[name] = value == "true"
		}
	}
	maps.Copy(gates, own)
	return gates
}

// FeatureGates joins the two places where gates are set. Those under spec.hangar win.
func FeatureGates(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec) map[string]bool {
	gates := map[string]bool{}
	if custom := CustomGates(spec); custom != nil {
		for _, gate := range custom.Enabled {
			gates[gate] = true
		}
		for _, gate := range custom.Disabled {
			gates[gate] = false
		}
	}
	maps.Copy(gates, hangar.FeatureGates)
	return gates
}

// CustomGates returns those of the feature set CustomNoUpgrade, or nil.
func CustomGates(spec *v1beta1.ClusterSettings) *v1beta1.CustomFeatureGates {
	if c := spec.Configuration; c != nil && c.FeatureGate != nil && c.FeatureGate.FeatureSet == v1beta1.CustomFeatureSet {
		return c.FeatureGate.CustomNoUpgrade
	}
	return nil
}
