package resolve

import (
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/net/http/httpproxy"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Egress returns the ranges that a spec opens to its control plane. The schema has checked their syntax.
func Egress(spec *v1beta1.HangarSpec) (ranges []netip.Prefix) {
	for _, cidr := range spec.Egress.AllowedCIDRs {
		prefix, _ := netip.ParsePrefix(string(cidr))
		ranges = append(ranges, prefix.Masked())
	}
	return ranges
}

// Covers reports whether one of some ranges holds all of another.
func Covers(ranges []netip.Prefix, other netip.Prefix) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Bits() <= other.Bits() && p.Contains(other.Addr()) })
}

// SignInProxy is the proxy for a cluster's identity providers: the spec's or, if that names none, the management side's.
func SignInProxy(spec *v1beta1.ClusterSettings, management httpproxy.Config) *httpproxy.Config {
	if own := spec.Proxy(); own.HTTPSProxy != "" {
		return &httpproxy.Config{HTTPSProxy: own.HTTPSProxy, NoProxy: own.NoProxy}
	}
	return &management
}

// ValidateEgress holds a spec's ranges to what the installation allows.
func ValidateEgress(spec *v1beta1.HostedClusterSpec, allowed []netip.Prefix) (found problem.List) {
	fix := "remove it, or have the installation's administrator add it to --allowed-egress-cidrs"
	if len(allowed) > 0 {
		fix += ", which has " + JoinPrefixes(allowed)
	}
	for i, wanted := range Egress(&spec.Hangar) {
		if !Covers(allowed, wanted) {
			field := fmt.Sprintf("spec.hangar.egress.allowedCIDRs[%d]", i)
			found.Add(field, fmt.Sprintf("this management side does not let control planes call %s", wanted), fix)
		}
	}
	return found
}
