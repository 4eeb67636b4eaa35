package nodeagent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	// routeOwner marks Hangar's routes. The kernel leaves the number free for a routing daemon's use.
	routeOwner = 104
	vxlanPort  = 4789
)

// setRoutes makes these, from pods to their node, Hangar's only routes. Those to a node in another subnet go through a
// tunnel, as all do with alwaysTunnel. own are this node's pods.
func setRoutes(want map[netip.Prefix]netip.Addr, own []netip.Prefix, alwaysTunnel bool) (err error) {
	var routes []netlink.Route
	far := map[netip.Prefix]netip.Addr{}
	for pods, node := range want {
		if way, _ := netlink.RouteGet(node.AsSlice()); alwaysTunnel || len(way) > 0 && way[0].Gw != nil {
			far[pods] = node
		} else {
			routes = append(routes, netlink.Route{Dst: ipNet(pods), Gw: node.AsSlice(), Protocol: routeOwner})
		}
	}
	for _, t := range []tunnel{{"hangar4", true}, {"hangar6", false}} {
		tunnelled, failure := t.set(far, own)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("the VXLAN device %s, for the nodes in other subnets: %w", t.name, failure))
		}
		routes = append(routes, tunnelled...)
	}
	return errors.Join(err, replaceRoutes(routes))
}

func replaceRoutes(routes []netlink.Route) error {
	key := func(r netlink.Route) string { return fmt.Sprint(r.Dst, " via ", r.Gw) }
	missing := map[string]netlink.Route{}
	for _, route := range routes {
		missing[key(route)] = route
	}
	have, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: routeOwner}, netlink.RT_FILTER_PROTOCOL)
	for _, route := range have {
		if _, wanted := missing[key(route)]; wanted {
			delete(missing, key(route))
		} else {
			err = errors.Join(err, netlink.RouteDel(&route))
		}
	}
	for name, route := range missing {
		if failure := netlink.RouteReplace(&route); failure != nil {
			err = errors.Join(err, fmt.Errorf("no route to the pods %s: %w", name, failure))
		}
	}
	return err
}

// A tunnel is the VXLAN device of one IP family. Each end has the first address of its node's pods, which no pod gets.
type tunnel struct {
	name string
	v4   bool
}

// endpoint is the hardware address of a node's end, which every other node can work out.
func endpoint(pods netip.Prefix) net.HardwareAddr {
	sum := sha256.Sum256([]byte(pods.String()))
	return append(net.HardwareAddr{0x02}, sum[:5]...)
}

// set returns the routes through it. It has a device, and so an open port, only while a node needs that.
func (t tunnel) set(far map[netip.Prefix]netip.Addr, own []netip.Prefix) (routes []netlink.Route, _ error) {
	far = maps.Clone(far)
	maps.DeleteFunc(far, func(pods netip.Prefix, _ netip.Addr) bool { return pods.Addr().Is4() != t.v4 })
	i := slices.IndexFunc(own, func(pods netip.Prefix) bool { return pods.Addr().Is4() == t.v4 })
	link, _ := netlink.LinkByName(t.name)
	if len(far) == 0 || i < 0 {
		if link == nil {
			return nil, nil
		}
		return nil, netlink.LinkDel(link)
	}
	if link == nil {
		var err error
		if link, err = t.create(own[i], slices.Collect(maps.Values(far))[0]); err != nil {
			return nil, err
		}
	}
	first := netip.PrefixFrom(own[i].Addr(), own[i].Addr().BitLen())
	err := errors.Join(netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(first), Flags: unix.IFA_F_NODAD}), netlink.LinkSetUp(link))
	// An entry of a node that has gone does no harm, and is replaced when another node gets its range.
	for pods, node := range far {
		peer := netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: pods.Addr().AsSlice(), HardwareAddr: endpoint(pods)}
		outer := peer
		outer.Family, outer.Flags, outer.IP = unix.AF_BRIDGE, netlink.NTF_SELF, node.AsSlice()
		err = errors.Join(err, netlink.NeighSet(&peer), netlink.NeighSet(&outer))
		routes = append(routes, netlink.Route{
			Dst:       ipNet(pods),
			Gw:        peer.IP,
			LinkIndex: peer.LinkIndex,
			Flags:     int(netlink.FLAG_ONLINK),
			Protocol:  routeOwner,
		})
	}
	return routes, err
}

// create makes the device fit the link that leads to a peer. The node tells a pod whose packet is too large for it.
func (t tunnel) create(own netip.Prefix, peer netip.Addr) (netlink.Link, error) {
	way, err := netlink.RouteGet(peer.AsSlice())
	if err != nil {
		return nil, err
	}
	under, err := netlink.LinkByIndex(way[0].LinkIndex)
	if err != nil {
		return nil, err
	}
	// The two devices cannot have the same network identifier.
	device := &netlink.Vxlan{LinkAttrs: netlink.NewLinkAttrs(), VxlanId: routeOwner, Port: vxlanPort, SrcAddr: net.IPv4zero, UDPCSum: true}
	overhead := 50
	if !t.v4 {
		device.VxlanId, device.SrcAddr, overhead = routeOwner+1, net.IPv6zero, 70
	}
	device.Name, device.HardwareAddr, device.MTU = t.name, endpoint(own), under.Attrs().MTU-overhead
	return device, netlink.LinkAdd(device)
}
