package manifests

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Selector describes the cluster that manifests are chosen for.
type Selector struct {
	Profile string
	// FeatureSet is empty for the default set.
	FeatureSet   string
	FeatureGates map[string]bool
	// Major is the release's major version.
	Major        uint64
	Capabilities []string
	// Exclude, if set, is the ID of exclude.release.openshift.io annotations to honour. Hosted clusters have none.
	Exclude   string
	Overrides []Override
}

// An Override is an entry of a ClusterVersion's spec.overrides.
type Override struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Unmanaged bool   `json:"unmanaged"`
}

// ConfigGroup is the API group of ClusterVersion and its kin.
const ConfigGroup = "config.openshift.io"

// runsOnManagementSide is the one list of what Hangar stands in for, as patterns of files.
func runsOnManagementSide() []string {
	return []string{
		"manifests/0000_*_cluster-version-operator_*_deployment.yaml",
		"manifests/0000_*_cluster-version-operator_*_service.yaml",
		"manifests/0000_*_cluster-version-operator_*_servicemonitor.yaml",
		"release-manifests/0000_50_olm_*deployment*",
		"release-manifests/0000_50_olm_*service.yaml",
		"release-manifests/0000_50_olm_*-services.yaml",
		"release-manifests/0000_50_olm_*packageserver*",
		"release-manifests/0000_50_olm_*pprof*",
		"release-manifests/0000_50_olm_*collect-profiles*",
		"release-manifests/0000_50_olm_*operatorstatus*",
		"release-manifests/0000_90_olm_*",
	}
}

// Why returns why a manifest is left out, or "" if it is in.
func (s Selector) Why(m Manifest) string {
	a := m.GetAnnotations()
	sets, hasSets := a["release.openshift.io/feature-set"]
	gates, hasGates := a["release.openshift.io/feature-gate"]
	majors, hasMajors := a["release.openshift.io/major-version"]
	why := ""
	switch id, include := m.ID(), "include.release.openshift.io/"+s.Profile; {
	case id.Group == ConfigGroup && id.Kind == "ClusterVersion",
		slices.ContainsFunc(runsOnManagementSide(), func(pattern string) bool { matches, _ := path.Match(pattern, m.File); return matches }):
		return "Hangar does this on the management side"
	case a == nil && !hasTextAnnotations(m):
		return "the value of one of its annotations is not text"
	case a[include] != "true":
		return fmt.Sprintf(`it lacks the annotation %s: "true"`, include)
	case s.Exclude != "" && a["exclude.release.openshift.io/"+s.Exclude] == "true":
		return "it is excluded from " + s.Exclude
	case hasSets && hasGates:
		return "it names both a feature set and feature gates"
	case hasSets:
		why = s.judgeFeatureSet(sets)
	case hasGates:
		why = s.judgeGates(gates)
	}
	if why == "" && hasMajors {
		why = s.judgeMajor(m, majors)
	}
	return cmp.Or(why, s.judgeCapabilities(m), s.judgeOverrides(m.ID()))
}

func hasTextAnnotations(m Manifest) bool {
	_, _, err := unstructured.NestedNullCoercingStringMap(m.Object, "metadata", "annotations")
	return err == nil
}

func (s Selector) judgeFeatureSet(list string) string {
	sets := strings.Split(list, ",")
	for _, set := range sets {
		if !slices.Contains(featureSets(), set) {
			return fmt.Sprintf("it names the unknown feature set %q", set)
		}
	}
	if own := cmp.Or(s.FeatureSet, DefaultFeatureSet); !slices.Contains(sets, own) {
		return fmt.Sprintf("it is for the feature set %s, not %s", list, own)
	}
	return ""
}

func (s Selector) judgeGates(list string) string {
	for gate := range strings.SplitSeq(list, ",") {
		name, off := strings.CutPrefix(strings.TrimSpace(gate), "-")
		if name != "" && s.FeatureGates[name] == off {
			return fmt.Sprintf("the feature gate %s is %s", name, map[bool]string{true: "on", false: "off"}[off])
		}
	}
	return ""
}

func (s Selector) judgeMajor(m Manifest, list string) string {
	if kind := m.GetKind(); kind != "CustomResourceDefinition" && kind != "FeatureGate" {
		return "only a CRD or a FeatureGate may name major versions"
	}
	listed, anyWanted := map[uint64]bool{}, false
	for entry := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		text, unwanted := strings.CutPrefix(strings.TrimSpace(entry), "-")
		major, err := strconv.ParseUint(text, 10, 64)
		if wanted, repeated := listed[major]; err != nil || repeated && wanted == unwanted {
			return fmt.Sprintf("its list of major versions %q is malformed", list)
		}
		listed[major], anyWanted = !unwanted, anyWanted || !unwanted
	}
	if wanted, named := listed[s.Major]; !wanted && (named || anyWanted) {
		return fmt.Sprintf("it is for the major versions %s, not %d", list, s.Major)
	}
	return ""
}

func (s Selector) judgeCapabilities(m Manifest) string {
	for _, name := range m.Capabilities() {
		if !slices.Contains(s.Capabilities, name) {
			return "the capability " + name + " is off"
		}
	}
	return ""
}

func (s Selector) judgeOverrides(id ID) string {
	i := slices.IndexFunc(s.Overrides, func(o Override) bool {
		return o.Group == id.Group && o.Kind == id.Kind && o.Name == id.Name && (id.Namespace == "" || o.Namespace == id.Namespace)
	})
	if i >= 0 && s.Overrides[i].Unmanaged {
		return "the ClusterVersion's overrides leave it unmanaged"
	}
	return ""
}

// Select returns the manifests that are in. Of two for one object, the later counts.
func (s Selector) Select(all Manifests) (selected Manifests) {
	seen := map[ID]bool{}
	for _, m := range slices.Backward(all) {
		if s.Why(m) == "" && !seen[m.ID()] {
			selected, seen[m.ID()] = append(selected, m), true
		}
	}
	slices.Reverse(selected)
	return selected
}

// Foundation returns a release's own manifest for an object that every cluster needs. OpenShift marks
// the CRDs of ClusterVersion and ClusterOperator only for standalone clusters, so that profile serves too.
func (s Selector) Foundation(all Manifests, id ID) (Manifest, bool) {
	for _, s.Profile = range []string{s.Profile, "self-managed-high-availability"} {
		for _, m := range slices.Backward(all) {
			if m.ID() == id && !m.Deletes() && s.Why(m) == "" {
				return m, true
			}
		}
	}
	return Manifest{}, false
}

// Field reads a block of an object into a struct, and reports whether that could be done.
func Field(object *unstructured.Unstructured, into any, path ...string) bool {
	block, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	data, err := json.Marshal(block)
	return found && err == nil && json.Unmarshal(data, into) == nil
}
