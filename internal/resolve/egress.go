package resolve

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/problem"
)

// Egress returns the ranges that a spec opens to its control plane. The schema has checked their syntax.
func Egress(spec *v1beta1.HangarSpec) (ranges []netip.Prefix) {
	for _, cidr := range spec.Egress.AllowedCIDRs {
		prefix, _ := netip.ParsePrefix(string(cidr))
		ranges = append(ranges, prefix.Masked())
	}
	return ranges
}

// ValidateEgress holds those ranges to what the installation allows.
func ValidateEgress(spec *v1beta1.HostedClusterSpec, allowed []netip.Prefix) (found problem.List) {
	fix := "remove it, or have the installation's administrator add it to --allowed-egress-cidrs"
	if len(allowed) > 0 {
		fix += ", which has " + JoinPrefixes(allowed)
	}
	for i, wanted := range Egress(&spec.Hangar) {
		covers := func(p netip.Prefix) bool { return p.Bits() <= wanted.Bits() && p.Contains(wanted.Addr()) }
		if !slices.ContainsFunc(allowed, covers) {
			field := fmt.Sprintf("spec.hangar.egress.allowedCIDRs[%d]", i)
			found.Add(field, fmt.Sprintf("this management side does not let control planes call %s", wanted), fix)
		}
	}
	return found
}
