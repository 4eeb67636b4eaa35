package validation

import (
	"fmt"
	"net/netip"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

func validateNetworks(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	const field = "spec.networking."
	nets := clusterspec.ParseNetworks(spec.Networking)
	type named struct {
		name string
		netip.Prefix
	}
	var earlier []named
	for _, list := range []struct {
		name, fix string
		ranges    []netip.Prefix
	}{
		{"clusterNetwork", ", such as the default " + string(v1beta1.DefaultClusterCIDR), nets.Pods},
		{"serviceNetwork", ", such as the default " + string(v1beta1.DefaultServiceCIDR), nets.Services},
		{"machineNetwork", "", nets.Machines},
	} {
		for i, p := range list.ranges {
			name := fmt.Sprintf("%s[%d]", list.name, i)
			if p != p.Masked() {
				found.Add(field+name, fmt.Sprintf("%s is not the start of a range", p), fmt.Sprintf("write %s", p.Masked()))
			}
			for _, other := range earlier {
				if p.Overlaps(other.Prefix) {
					found.Add(field+name, fmt.Sprintf("%s overlaps %s %s", p, other.name, other.Prefix),
						"choose ranges that do not overlap"+list.fix)
				}
			}
			if i > 0 && list.name != "machineNetwork" && p.Addr().Is4() == list.ranges[0].Addr().Is4() {
				found.Add(field+name, "both ranges are of one IP family", "give one range, or one for IPv4 and one for IPv6")
			}
			if list.name != "machineNetwork" && p.Contains(nets.Advertised.Addr()) {
				found.Add(field+name,
					fmt.Sprintf("%s holds %s, where pods reach the API server", p, nets.Advertised.Addr()),
					"choose another range, or set apiServer.advertiseAddress")
			}
			earlier = append(earlier, named{name, p})
		}
	}
	for i, p := range nets.Pods {
		bits := nets.NodePrefixes[i]
		if p.IsValid() && (bits < p.Bits() || bits > min(p.Bits()+clusterspec.MaxNodeBits, p.Addr().BitLen())) {
			found.Add(fmt.Sprintf("%sclusterNetwork[%d].hostPrefix", field, i),
				fmt.Sprintf("%s cannot be divided into /%d ranges", p, bits),
				fmt.Sprintf("choose from %d to %d", p.Bits(), min(p.Bits()+clusterspec.MaxNodeBits, p.Addr().BitLen())))
		}
	}
	for i, p := range nets.Services {
		if size := p.Addr().BitLen() - p.Bits(); p.IsValid() && (size < 3 || size > 64) {
			found.Add(fmt.Sprintf("%sserviceNetwork[%d]", field, i),
				fmt.Sprintf("the API server cannot use a range the size of %s", p),
				"choose a size such as /16 for IPv4 or /112 for IPv6")
		}
	}
	a := nets.Advertised.Addr()
	if a.IsValid() && len(nets.Services) > 0 && (!a.IsGlobalUnicast() || a.Is4() != nets.Services[0].Addr().Is4()) {
		found.Add(field+"apiServer.advertiseAddress", fmt.Sprintf("pods cannot reach the API server at %s", a),
			"choose an address of serviceNetwork[0]'s IP family that is not loopback or link-local")
	}
}
