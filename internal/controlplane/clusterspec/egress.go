package clusterspec

import (
	"net/netip"

	"golang.org/x/net/http/httpproxy"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// EgressRanges returns the ranges that a spec opens to its control plane. The schema has checked their syntax.
func EgressRanges(spec *v1beta1.HangarSpec) (ranges []netip.Prefix) {
	for _, cidr := range spec.Egress.AllowedCIDRs {
		prefix, _ := netip.ParsePrefix(string(cidr))
		ranges = append(ranges, prefix.Masked())
	}
	return ranges
}

// SignInProxy is the proxy for a cluster's identity providers: the spec's or, if that names none, the management side's.
func SignInProxy(spec *v1beta1.ClusterSettings, management httpproxy.Config) *httpproxy.Config {
	if own := spec.Proxy(); own.HTTPSProxy != "" {
		return &httpproxy.Config{HTTPSProxy: own.HTTPSProxy, NoProxy: own.NoProxy}
	}
	return &management
}
