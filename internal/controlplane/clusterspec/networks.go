package clusterspec

import (
	"net/netip"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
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
		p := parse(e.CIDR)
		bits := int(e.HostPrefix)
		if bits == 0 {
			bits = defaultNodePrefix(p)
		}
		nets.Pods = append(nets.Pods, p)
		nets.NodePrefixes = append(nets.NodePrefixes, bits)
	}
	for _, e := range n.ServiceNetwork {
		nets.Services = append(nets.Services, parse(e.CIDR))
	}
	for _, e := range n.MachineNetwork {
		nets.Machines = append(nets.Machines, parse(e.CIDR))
	}
	address := netip.MustParseAddr("172.20.0.1")
	port := uint16(6443)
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
	return min(max(bits, pods.Bits()), pods.Bits()+MaxNodeBits)
}

// defaultNodePrefix divides an IPv6 range more finely if it has fewer than 256 parts of the usual size. A node that got
// a larger part earlier keeps it: the controller manager counts all of that part as taken.
func defaultNodePrefix(pods netip.Prefix) int {
	if pods.Addr().Is4() || pods.Bits() <= 56 {
		return UsualNodePrefix(pods)
	}
	hostBits := pods.Addr().BitLen() - pods.Bits()
	// A node has at least 256 addresses for its pods.
	return pods.Bits() + max(0, min(MaxNodeBits, hostBits/2, hostBits-8))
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

// MaxNodeBits is the controller manager's limit on how finely it divides a pod range.
const MaxNodeBits = 16
