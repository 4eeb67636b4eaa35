package manifests

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Capabilities lists those that must all be on for the manifest to be in.
func (m Manifest) Capabilities() []string {
	if names := m.GetAnnotations()["capability.openshift.io/name"]; names != "" {
		return strings.Split(names, "+")
	}
	return nil
}

// DefinesClusterVersion reports whether the manifest is the CRD of ClusterVersion.
func (m Manifest) DefinesClusterVersion() bool {
	return m.GetKind() == "CustomResourceDefinition" && m.GetName() == "clusterversions."+ConfigGroup
}

// AllowedCapabilities lists the names that a ClusterVersion CRD takes, or nil if it takes any.
func (m Manifest) AllowedCapabilities() (names []string) {
	var spec apiextensionsv1.CustomResourceDefinitionSpec
	if !m.DefinesClusterVersion() || !Field(m.Unstructured, &spec, "spec") || len(spec.Versions) == 0 {
		return nil
	}
	validation := spec.Versions[0].Schema
	if validation == nil || validation.OpenAPIV3Schema == nil {
		return nil
	}
	capabilities := validation.OpenAPIV3Schema.Properties["spec"].Properties["capabilities"]
	items := capabilities.Properties["additionalEnabledCapabilities"].Items
	if items == nil || items.Schema == nil {
		return nil
	}
	for _, value := range items.Schema.Enum {
		names = append(names, strings.Trim(string(value.Raw), `"`))
	}
	return names
}

// Known lists a release's capabilities: those of its ClusterVersion CRD, and any that a manifest names.
func (all Manifests) Known() (names []string) {
	for _, m := range all {
		names = append(names, m.Capabilities()...)
		names = append(names, m.AllowedCapabilities()...)
	}
	return Union(names)
}

// Union joins lists of names, sorted and without repeats.
func Union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Wanted returns the capabilities to switch on: all that are known, less the three that a hosted
// cluster has only on request, less those disabled, plus those enabled.
func Wanted(known, enabled, disabled []string) []string {
	onRequest := []string{"baremetal", "ClusterAPI", "CompatibilityRequirements"}
	return slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		return !slices.Contains(enabled, name) && (slices.Contains(disabled, name) || slices.Contains(onRequest, name))
	})
}

// Implied returns the capabilities that an upgrade has to switch on, because they now cover an
// object that the cluster already has.
func Implied(had Manifests, next Manifests, s Selector) (names []string) {
	present := map[ID]bool{}
	for _, m := range had {
		present[m.ID()] = !m.Deletes()
	}
	for _, m := range next {
		with := s
		with.Capabilities = m.Capabilities()
		if present[m.ID()] && with.Why(m) == "" {
			names = append(names, m.Capabilities()...)
		}
	}
	return Union(names)
}
