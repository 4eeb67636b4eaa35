package manifests

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// DefaultFeatureSet is the name of the one that a cluster has unless it asks for another.
const DefaultFeatureSet = "Default"

// GatesOf returns what a payload's own FeatureGate says of each gate, for this cluster's feature set.
func (s Selector) GatesOf(all Manifests) map[string]bool {
	gates := map[string]bool{}
	for _, m := range all {
		var status featureGateStatus
		if !s.isOwnFeatureGate(m) || !Field(m.Unstructured, &status, "status") || len(status.FeatureGates) == 0 {
			continue
		}
		for _, gate := range status.FeatureGates[0].Disabled {
			if _, listed := gates[gate.Name]; !listed {
				gates[gate.Name] = false
			}
		}
		for _, gate := range status.FeatureGates[0].Enabled {
			gates[gate.Name] = true
		}
	}
	return gates
}

type featureGateStatus struct {
	FeatureGates []struct {
		Enabled  []namedGate `json:"enabled"`
		Disabled []namedGate `json:"disabled"`
	} `json:"featureGates"`
}

type namedGate struct {
	Name string `json:"name"`
}

// isOwnFeatureGate reports whether a manifest is the FeatureGate of this cluster's profile and feature set.
func (s Selector) isOwnFeatureGate(m Manifest) bool {
	if id := m.ID(); id.Group != ConfigGroup || id.Kind != "FeatureGate" {
		return false
	}
	// It is marked for its profile with a value that keeps it from being applied.
	m.Unstructured = m.DeepCopy()
	annotations := m.GetAnnotations()
	if annotations[includePrefix+s.Profile] != "" {
		annotations[includePrefix+s.Profile] = "true"
	}
	m.SetAnnotations(annotations)
	set, _, _ := unstructured.NestedString(m.Object, "spec", "featureSet")
	return s.Why(m) == "" && cmp.Or(set, DefaultFeatureSet) == cmp.Or(s.FeatureSet, DefaultFeatureSet)
}

// WithGatesOf adds those gates. The ones that are set already win.
func (s Selector) WithGatesOf(all Manifests) Selector {
	base := s
	if base.FeatureSet == v1beta1.CustomFeatureSet {
		base.FeatureSet = ""
	}
	gates := base.GatesOf(all)
	maps.Copy(gates, s.FeatureGates)
	s.FeatureGates = gates
	return s
}

// FeatureSets has the gates of each set that a release defines, as NAME=true,NAME=false.
func (all Manifests) FeatureSets(major uint64) (sets map[string]string) {
	for _, set := range featureSets() {
		var list []string
		for name, on := range (Selector{Profile: HostedProfile, FeatureSet: set, Major: major}).GatesOf(all) {
			list = append(list, name+"="+strconv.FormatBool(on))
		}
		if list == nil {
			continue
		}
		if sets == nil {
			sets = map[string]string{}
		}
		slices.Sort(list)
		sets[set] = strings.Join(list, ",")
	}
	return sets
}

func featureSets() []string {
	return []string{DefaultFeatureSet, "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", v1beta1.CustomFeatureSet, "OKD"}
}
