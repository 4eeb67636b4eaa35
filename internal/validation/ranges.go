package validation

import (
	"fmt"
	"net/netip"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release"
)

// bitmapHostBits bounds a Service range for as long as the API server also keeps its old allocator, a bitmap.
const bitmapHostBits = 20

// validateRanges lists the address ranges that a release cannot use. The release is zero if it has not been read.
func validateRanges(hc *v1beta1.HostedCluster, pinned v1beta1.PinnedRelease) (found problem.List) {
	if source, err := release.ParseSource(hc.Spec.Release.Image); err == nil && pinned.KubernetesVersion == "" {
		pinned.KubernetesVersion = source.Builtin
	}
	nets := clusterspec.ParseNetworks(hc.Spec.Networking)
	minor := kubeversion.Minor(pinned.KubernetesVersion)
	// Ranges are immutable, so a cluster that has data keeps one that works in part.
	isNew := hc.Status.Hangar.Running == nil && hc.Spec.Hangar.RestoreFrom == nil && hc.Spec.Hangar.CloneFrom == ""
	for i, p := range nets.Services {
		field := fmt.Sprintf("spec.networking.serviceNetwork[%d]", i)
		hostBits := p.Addr().BitLen() - p.Bits()
		switch {
		case minor == 0 || !p.IsValid():
		case hostBits > bitmapHostBits && keepsBitmap(&hc.Spec, pinned):
			fix := fmt.Sprintf("choose a /%d or a smaller range", p.Addr().BitLen()-bitmapHostBits)
			if !isNew {
				fix = "keep the gates MultiCIDRServiceAllocator and DisableAllocatorDualWrite on"
			}
			found.Add(field,
				fmt.Sprintf("the API server of Kubernetes %s cannot use a range as large as %s", pinned.KubernetesVersion, p),
				fix)
		case hostBits == 64 && minor <= 34 && isNew:
			found.Add(field, fmt.Sprintf("Kubernetes 1.%d can give Services addresses outside a /64 such as %s", minor, p),
				"choose a smaller range, such as "+netip.PrefixFrom(p.Addr(), 112).String())
		}
	}
	allocated := hc.Spec.Networking.AllocateNodeCIDRs == "Enabled" || !clusterspec.BringsOwnNetwork(&hc.Spec.ClusterSettings)
	for i, p := range nets.Pods {
		if isNew && allocated && hc.Spec.Networking.ClusterNetwork[i].HostPrefix == 0 && nets.NodePrefixes[i] == p.Bits() {
			found.Add(fmt.Sprintf("spec.networking.clusterNetwork[%d]", i), fmt.Sprintf("%s has room for only one node", p),
				fmt.Sprintf("choose a larger range, or set hostPrefix: %d for one node, or a longer one for more", p.Bits()))
		}
	}
	return found
}

func keepsBitmap(spec *v1beta1.HostedClusterSpec, pinned v1beta1.PinnedRelease) bool {
	set := ""
	if c := spec.Configuration; c != nil && c.FeatureGate != nil {
		set = c.FeatureGate.FeatureSet
	}
	gates := clusterspec.GatesOfSet(pinned.FeatureSets, set, clusterspec.FeatureGates(&spec.ClusterSettings, &spec.Hangar))
	isOn := func(gate string, byDefaultSince int) bool {
		if on, named := gates[gate]; named {
			return on
		}
		return kubeversion.Minor(pinned.KubernetesVersion) >= byDefaultSince
	}
	return !isOn("MultiCIDRServiceAllocator", 33) || !isOn("DisableAllocatorDualWrite", 34)
}
