package resolve

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Networks are a cluster's address ranges, parsed and with their defaults.
type Networks struct {
	Pods, Services, Machines []netip.Prefix
	// NodePrefixes has, for each of Pods, the prefix length of one node's part.
	NodePrefixes []int
	// Advertised is where pods reach the API server.
	Advertised netip.AddrPort
}

// ParseNetworks reads spec.networking. The schema has checked its syntax; what does not parse comes out invalid.
func ParseNetworks(n v1beta1.ClusterNetworking) Networks {
	parse := func(c v1beta1.CIDR) netip.Prefix {
		p, _ := netip.ParsePrefix(string(c))
		return p
	}
	var nets Networks
	for _, e := range n.ClusterNetwork {
		p, bits := parse(e.CIDR), int(e.HostPrefix)
		if bits == 0 {
			bits = defaultNodePrefix(p)
		}
		nets.Pods, nets.NodePrefixes = append(nets.Pods, p), append(nets.NodePrefixes, bits)
	}
	for _, e := range n.ServiceNetwork {
		nets.Services = append(nets.Services, parse(e.CIDR))
	}
	for _, e := range n.MachineNetwork {
		nets.Machines = append(nets.Machines, parse(e.CIDR))
	}
	address, port := netip.MustParseAddr("172.20.0.1"), uint16(6443)
	if len(nets.Services) > 0 && nets.Services[0].Addr().Is6() {
		address = netip.MustParseAddr("fd00::1")
	}
	if api := n.APIServer; api != nil {
		if api.AdvertiseAddress != "" {
			address, _ = netip.ParseAddr(api.AdvertiseAddress)
		}
		if api.Port != 0 {
			port = uint16(api.Port)
		}
	}
	nets.Advertised = netip.AddrPortFrom(address, port)
	return nets
}

// UsualNodePrefix is the length of a node's part as OpenShift's own networks expect it: 23 for IPv4, and 64 for IPv6.
func UsualNodePrefix(pods netip.Prefix) int {
	bits := 64
	if pods.Addr().Is4() {
		bits = 23
	}
	return min(max(bits, pods.Bits()), pods.Bits()+maxNodeBits)
}

// defaultNodePrefix divides an IPv6 range more finely if it has fewer than 256 parts of the usual size. A node that got
// a larger part earlier keeps it: the controller manager counts all of that part as taken.
func defaultNodePrefix(pods netip.Prefix) int {
	if pods.Addr().Is4() || pods.Bits() <= 56 {
		return UsualNodePrefix(pods)
	}
	hostBits := pods.Addr().BitLen() - pods.Bits()
	// A node has at least 256 addresses for its pods.
	return pods.Bits() + max(0, min(maxNodeBits, hostBits/2, hostBits-8))
}

// DNS is where kubelets send pods for names: the tenth address of the first Service range.
func (n Networks) DNS() netip.Addr {
	address := n.Services[0].Addr()
	for range 10 {
		if next := address.Next(); n.Services[0].Contains(next.Next()) {
			address = next
		}
	}
	return address
}

// Tunnel is where the konnectivity agent finds its server, on every node.
func (n Networks) Tunnel() netip.AddrPort {
	const usual = 8091
	if n.Advertised.Port() == usual {
		return netip.AddrPortFrom(n.Advertised.Addr(), usual+1)
	}
	return netip.AddrPortFrom(n.Advertised.Addr(), usual)
}

// BringsOwnNetwork reports whether the pods' network is left to a CNI that the user installs.
func BringsOwnNetwork(spec *v1beta1.ClusterSettings) bool {
	return spec.Networking.NetworkType == "Other" || spec.Networking.NetworkType == "Calico"
}

// maxNodeBits is the controller manager's limit on how finely it divides a pod range.
const maxNodeBits = 16

func validateNetworks(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	const field = "spec.networking."
	nets := ParseNetworks(spec.Networking)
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
					found.Add(field+name, fmt.Sprintf("%s overlaps %s %s", p, other.name, other.Prefix), "choose ranges that do not overlap"+list.fix)
				}
			}
			if i > 0 && list.name != "machineNetwork" && p.Addr().Is4() == list.ranges[0].Addr().Is4() {
				found.Add(field+name, "both ranges are of one IP family", "give one range, or one for IPv4 and one for IPv6")
			}
			if list.name != "machineNetwork" && p.Contains(nets.Advertised.Addr()) {
				found.Add(field+name, fmt.Sprintf("%s holds %s, where pods reach the API server", p, nets.Advertised.Addr()), "choose another range, or set apiServer.advertiseAddress")
			}
			earlier = append(earlier, named{name, p})
		}
	}
	for i, p := range nets.Pods {
		if bits := nets.NodePrefixes[i]; p.IsValid() && (bits < p.Bits() || bits > min(p.Bits()+maxNodeBits, p.Addr().BitLen())) {
			found.Add(fmt.Sprintf("%sclusterNetwork[%d].hostPrefix", field, i), fmt.Sprintf("%s cannot be divided into /%d ranges", p, bits),
				fmt.Sprintf("choose from %d to %d", p.Bits(), min(p.Bits()+maxNodeBits, p.Addr().BitLen())))
		}
	}
	for i, p := range nets.Services {
		if size := p.Addr().BitLen() - p.Bits(); p.IsValid() && (size < 3 || size > 64) {
			found.Add(fmt.Sprintf("%sserviceNetwork[%d]", field, i), fmt.Sprintf("the API server cannot use a range the size of %s", p), "choose a size such as /16 for IPv4 or /112 for IPv6")
		}
	}
	if a := nets.Advertised.Addr(); a.IsValid() && len(nets.Services) > 0 && (!a.IsGlobalUnicast() || a.Is4() != nets.Services[0].Addr().Is4()) {
		found.Add(field+"apiServer.advertiseAddress", fmt.Sprintf("pods cannot reach the API server at %s", a), "choose an address of serviceNetwork[0]'s IP family that is not loopback or link-local")
	}
}

// JoinPrefixes writes ranges as a flag takes them.
func JoinPrefixes(ranges []netip.Prefix) string { return strings.Join(PrefixTexts(ranges), ",") }

// PrefixTexts has each range as text, and is nil if there is none.
func PrefixTexts(ranges []netip.Prefix) (texts []string) {
	for _, p := range ranges {
		texts = append(texts, p.String())
	}
	return texts
}
