package clusterspec

import (
	"slices"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// DisabledCapabilities lists the capabilities that a spec switches off, and that have never been on.
func DisabledCapabilities(hcp *v1beta1.HostedControlPlane) []string {
	_, disabled := Capabilities(&hcp.Spec.ClusterSettings, &hcp.Spec.Hangar.HangarSpec)
	return slices.DeleteFunc(disabled, func(name string) bool {
		return slices.Contains(hcp.Status.Hangar.Payload.EnabledCapabilities, name)
	})
}

// ManifestSelector says which manifests of a release a spec asks for. known are the release's capabilities.
func ManifestSelector(
	spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec, version string, known []string,
) manifests.Selector {
	enabled, disabled := Capabilities(spec, hangar)
	disabled = append(disabled, addons.OnRequest()...)
	disabled = append(disabled, OVN)
	if BringsOwnNetwork(spec) || WantsOVN(hangar) {
		disabled = append(disabled, addons.PodNetwork)
	}
	parsed, _ := semver.ParseTolerant(version)
	s := manifests.Selector{
		Profile:      manifests.HostedProfile,
		FeatureGates: FeatureGates(spec, hangar),
		Major:        parsed.Major,
		Capabilities: manifests.Wanted(known, enabled, disabled),
	}
	if c := spec.Configuration; c != nil && c.FeatureGate != nil {
		s.FeatureSet = c.FeatureGate.FeatureSet
	}
	return s
}

// Capabilities joins the two places where capabilities are enabled and disabled.
func Capabilities(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec) (enabled, disabled []string) {
	join := func(own []string, hypershifts []v1beta1.Capability) []string {
		own = slices.Clone(own)
		for _, c := range hypershifts {
			own = append(own, string(c))
		}
		return own
	}
	return join(hangar.Capabilities.Enabled,
		spec.Capabilities.Enabled), join(hangar.Capabilities.Disabled, spec.Capabilities.Disabled)
}

// OVN is the networkType, and the capability that runs the real OVN-Kubernetes for it in place of Hangar's pod network.
const OVN = "OVNKubernetes"

// WantsOVN reports whether a spec enables that capability.
func WantsOVN(hangar *v1beta1.HangarSpec) bool {
	return slices.Contains(hangar.Capabilities.Enabled, OVN)
}

// SayOVN puts that into words, for a message about the enabled capabilities.
func SayOVN(hangar *v1beta1.HangarSpec) string {
	if WantsOVN(hangar) {
		return "a list with " + OVN
	}
	return "a list without " + OVN
}

// ProvidesPodNetwork reports whether a control plane's nodes run Hangar's own pod network.
func ProvidesPodNetwork(hcp *v1beta1.HostedControlPlane) bool {
	if running := hcp.Status.Hangar.Running; running != nil {
		return HasPodNetwork(&hcp.Spec, running.Release)
	}
	return HasPodNetwork(&hcp.Spec, hcp.Spec.Hangar.Release)
}

// HasPodNetwork is the same for a spec with some release.
func HasPodNetwork(spec *v1beta1.HostedControlPlaneSpec, release v1beta1.PinnedRelease) bool {
	selector := ManifestSelector(&spec.ClusterSettings, &spec.Hangar.HangarSpec, "", release.Capabilities)
	return slices.Contains(selector.Capabilities, addons.PodNetwork)
}
