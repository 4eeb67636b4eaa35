package nodeagent

import (
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// settleAddresses gives a node that is yet to join an address of each IP family that its pods have. By itself the kubelet
// takes only one, and prefers IPv4.
func (d Disk) settleAddresses(s ignition.Settings) error {
	choices := d.choices()
	hasIPv6 := slices.ContainsFunc(s.PodNetwork, func(pods netip.Prefix) bool { return pods.Addr().Is6() })
	if !hasIPv6 || len(choices.Addresses) > 0 || d.exists(ignition.NodeCredential) {
		return nil
	}
	for _, pods := range s.PodNetwork {
		if address := defaultAddress(pods.Addr().Is4()); address.IsValid() {
			choices.Addresses = append(choices.Addresses, address)
		}
	}
	return d.remember(choices)
}

// defaultAddress is a lasting one of the link with the default route, if there is any.
func defaultAddress(v4 bool) netip.Addr {
	family := netlink.FAMILY_V6
	if v4 {
		family = netlink.FAMILY_V4
	}
	routes, _ := netlink.RouteListFiltered(family, &netlink.Route{}, netlink.RT_FILTER_DST)
	for _, route := range routes {
		index := route.LinkIndex
		if len(route.MultiPath) > 0 {
			index = route.MultiPath[0].LinkIndex
		}
		addresses, _ := netlink.AddrList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index}}, family)
		if i := slices.IndexFunc(addresses, isLasting); i >= 0 {
			address, _ := netip.AddrFromSlice(addresses[i].IP)
			return address.Unmap()
		}
	}
	return netip.Addr{}
}

func isLasting(a netlink.Addr) bool {
	return a.IP.IsGlobalUnicast() && a.Flags&(unix.IFA_F_TEMPORARY|unix.IFA_F_DEPRECATED) == 0
}
