package plan

import (
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// FeatureGates are those of the release's feature set, with the spec's on top.
func (c Cluster) FeatureGates() map[string]bool {
	return clusterspec.GatesOfSet(c.Release.FeatureSets, c.FeatureSet().FeatureSet, c.OwnGates())
}

// OwnGates are the feature gates that the spec sets.
func (c Cluster) OwnGates() map[string]bool {
	return clusterspec.FeatureGates(&c.Spec.ClusterSettings, &c.Spec.Hangar.HangarSpec)
}

// FeatureSet leaves out custom gates that do not count.
func (c Cluster) FeatureSet() (set v1beta1.FeatureGateConfig) {
	if own := c.Spec.Configuration; own != nil && own.FeatureGate != nil {
		set = *own.FeatureGate
		if set.FeatureSet != v1beta1.CustomFeatureSet {
			set.CustomNoUpgrade = nil
		}
	}
	return set
}

// GateList has each as NAME=true or NAME=false, in order.
func (c Cluster) GateList() (gates []string) {
	for name, on := range c.FeatureGates() {
		gates = append(gates, name+"="+workload.Bool(on))
	}
	slices.Sort(gates)
	return gates
}
