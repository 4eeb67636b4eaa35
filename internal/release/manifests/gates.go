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
	type named []struct {
		Name string `json:"name"`
	}
	gates := map[string]bool{}
	for _, m := range all {
		if id := m.ID(); id.Group != ConfigGroup || id.Kind != "FeatureGate" {
			continue
		}
		// It is marked for its profile with a value that keeps it from being applied.
		m.Unstructured = m.DeepCopy()
		annotations, include := m.GetAnnotations(), "include.release.openshift.io/"+s.Profile
		if annotations[include] != "" {
			annotations[include] = "true"
		}
		m.SetAnnotations(annotations)
		var own struct {
			FeatureGates []struct {
				Enabled  named `json:"enabled"`
				Disabled named `json:"disabled"`
			} `json:"featureGates"`
		}
		set, _, _ := unstructured.NestedString(m.Object, "spec", "featureSet")
		if s.Why(m) != "" || cmp.Or(set, DefaultFeatureSet) != cmp.Or(s.FeatureSet, DefaultFeatureSet) || !Field(m.Unstructured, &own, "status") || len(own.FeatureGates) == 0 {
			continue
		}
		for on, list := range map[bool]named{true: own.FeatureGates[0].Enabled, false: own.FeatureGates[0].Disabled} {
			for _, gate := range list {
				gates[gate.Name] = gates[gate.Name] || on
			}
		}
	}
	return gates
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
		if slices.Sort(list); list == nil {
			continue
		} else if sets == nil {
			sets = map[string]string{}
		}
		sets[set] = strings.Join(list, ",")
	}
	return sets
}

func featureSets() []string {
	return []string{DefaultFeatureSet, "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", v1beta1.CustomFeatureSet, "OKD"}
}
