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

// includePrefix, with a profile's name, is the annotation that puts a manifest into that profile.
const includePrefix = "include.release.openshift.io/"

// runsOnManagementSide reports whether Hangar stands in for a manifest.
func runsOnManagementSide(m Manifest) bool {
	if id := m.ID(); id.Group == ConfigGroup && id.Kind == "ClusterVersion" {
		return true
	}
	return slices.ContainsFunc(managementSideFiles(), func(pattern string) bool {
		matches, _ := path.Match(pattern, m.File)
		return matches
	})
}

func managementSideFiles() []string {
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
	annotations := m.GetAnnotations()
	include := includePrefix + s.Profile
	switch {
	case runsOnManagementSide(m):
		return "Hangar does this on the management side"
	case annotations == nil && !hasTextAnnotations(m):
		return "the value of one of its annotations is not text"
	case annotations[include] != "true":
		return fmt.Sprintf(`it lacks the annotation %s: "true"`, include)
	case s.Exclude != "" && annotations["exclude.release.openshift.io/"+s.Exclude] == "true":
		return "it is excluded from " + s.Exclude
	}
	if why := s.checkFeatures(annotations); why != "" {
		return why
	}
	if majors, named := annotations["release.openshift.io/major-version"]; named {
		if why := s.checkMajor(m, majors); why != "" {
			return why
		}
	}
	if why := s.checkCapabilities(m); why != "" {
		return why
	}
	if Unmanaged(s.Overrides, m.ID()) {
		return "the ClusterVersion's overrides leave it unmanaged"
	}
	return ""
}

func (s Selector) checkFeatures(annotations map[string]string) string {
	sets, hasSets := annotations["release.openshift.io/feature-set"]
	gates, hasGates := annotations["release.openshift.io/feature-gate"]
	switch {
	case hasSets && hasGates:
		return "it names both a feature set and feature gates"
	case hasSets:
		return s.checkFeatureSet(sets)
	}
	return s.checkGates(gates)
}

func hasTextAnnotations(m Manifest) bool {
	_, _, err := unstructured.NestedNullCoercingStringMap(m.Object, "metadata", "annotations")
	return err == nil
}

func (s Selector) checkFeatureSet(list string) string {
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

func (s Selector) checkGates(list string) string {
	for gate := range strings.SplitSeq(list, ",") {
		name, off := strings.CutPrefix(strings.TrimSpace(gate), "-")
		switch on := s.FeatureGates[name]; {
		case name == "":
		case on && off:
			return "the feature gate " + name + " is on"
		case !on && !off:
			return "the feature gate " + name + " is off"
		}
	}
	return ""
}

func (s Selector) checkMajor(m Manifest, list string) string {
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
		listed[major] = !unwanted
		anyWanted = anyWanted || !unwanted
	}
	if wanted, named := listed[s.Major]; !wanted && (named || anyWanted) {
		return fmt.Sprintf("it is for the major versions %s, not %d", list, s.Major)
	}
	return ""
}

func (s Selector) checkCapabilities(m Manifest) string {
	for _, name := range m.Capabilities() {
		if !slices.Contains(s.Capabilities, name) {
			return "the capability " + name + " is off"
		}
	}
	return ""
}

// Unmanaged reports whether the first override for an object leaves it so.
func Unmanaged(overrides []Override, id ID) bool {
	for _, o := range overrides {
		inNamespace := id.Namespace == "" || o.Namespace == id.Namespace
		if o.Group == id.Group && o.Kind == id.Kind && o.Name == id.Name && inNamespace {
			return o.Unmanaged
		}
	}
	return false
}

// Select returns the manifests that are in. Of two for one object, the later counts.
func (s Selector) Select(all Manifests) (selected Manifests) {
	seen := map[ID]bool{}
	for _, m := range slices.Backward(all) {
		if s.Why(m) == "" && !seen[m.ID()] {
			selected = append(selected, m)
			seen[m.ID()] = true
		}
	}
	slices.Reverse(selected)
	return selected
}

// Foundation returns a release's own manifest for an object that every cluster needs. OpenShift marks
// the CRDs of ClusterVersion and ClusterOperator only for standalone clusters, so that profile serves too.
func (s Selector) Foundation(all Manifests, id ID) (Manifest, bool) {
	for _, profile := range []string{s.Profile, "self-managed-high-availability"} {
		s.Profile = profile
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
