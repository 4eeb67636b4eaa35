package clusterspec

import (
	"net/netip"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// OwnTagPrefix begins the tags that say what in a cloud is Hangar's.
const OwnTagPrefix = "hangar-"

// BringsOwnSubnets reports whether the machines' network is the user's, and not Hangar's to make.
func BringsOwnSubnets(spec *v1beta1.OpenStackPlatformSpec) bool {
	return spec.Network != nil || len(spec.Subnets) > 0
}

// ManagedRanges are those of the subnets that Hangar makes: the first machine range of each IP family.
func ManagedRanges(nets Networks) (ranges []netip.Prefix) {
	for _, p := range nets.Machines {
		if !slices.ContainsFunc(ranges, func(other netip.Prefix) bool { return other.Addr().Is4() == p.Addr().Is4() }) {
			ranges = append(ranges, p)
		}
	}
	if ranges == nil {
		return []netip.Prefix{netip.MustParsePrefix(string(v1beta1.OpenStackDefaultMachines))}
	}
	return ranges
}
