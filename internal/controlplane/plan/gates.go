package plan

import (
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// featureGates are those of the release's feature set, with the spec's on top.
func (c Cluster) featureGates() map[string]bool {
	return resolve.GatesOfSet(c.Release.FeatureSets, c.featureSet().FeatureSet, c.ownGates())
}

func (c Cluster) ownGates() map[string]bool {
	return resolve.FeatureGates(&c.Spec.ClusterSettings, &c.Spec.Hangar.HangarSpec)
}

// featureSet leaves out custom gates that do not count.
func (c Cluster) featureSet() (set v1beta1.FeatureGateConfig) {
	if own := c.Spec.Configuration; own != nil && own.FeatureGate != nil {
		if set = *own.FeatureGate; set.FeatureSet != v1beta1.CustomFeatureSet {
			set.CustomNoUpgrade = nil
		}
	}
	return set
}

// gateList has each as NAME=true or NAME=false, in order.
func (c Cluster) gateList() (gates []string) {
	for name, on := range c.featureGates() {
		gates = append(gates, name+"="+workload.Bool(on))
	}
	slices.Sort(gates)
	return gates
}
