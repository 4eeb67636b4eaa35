//go:build linux

package cni

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// A sandbox is a pod's network namespace.
type sandbox struct {
	namespace netns.NsHandle
	links     *netlink.Handle
}

func openSandbox(path string) (sandbox, error) {
	namespace, err := netns.GetFromPath(path)
	if err != nil {
		return sandbox{}, fmt.Errorf("opening the pod's network namespace: %w", err)
	}
	links, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return sandbox{}, errors.Join(err, namespace.Close())
	}
	return sandbox{namespace, links}, nil
}

func (s sandbox) close() {
	s.links.Close()
	_ = s.namespace.Close()
}

func (s sandbox) raiseLoopback() error {
	link, err := s.links.LinkByName("lo")
	if err != nil {
		return err
	}
	return s.links.LinkSetUp(link)
}

// linkName is that of the node's end of a pod's link.
func linkName(id string) string { return "veth" + id }

func alone(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(address.BitLen(), address.BitLen())}
}

// connect joins the pod to its node by a link of its own, and returns its addresses.
func (s sandbox) connect(id, name string, config Config) (addresses []netip.Addr, _ error) {
	outer := &netlink.Veth{LinkAttrs: netlink.NewLinkAttrs(), PeerName: name, PeerNamespace: netlink.NsFd(s.namespace)}
	outer.Name, outer.MTU = linkName(id), config.MTU
	if err := netlink.LinkAdd(outer); err != nil {
		return nil, fmt.Errorf("making the pod's link: %w", err)
	}
	// Until its own address is checked, the node could not ask for the pod's. A kernel without IPv6 has no such file.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+outer.Name+"/accept_dad", []byte("0"), 0)
	inner, err := s.links.LinkByName(name)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(netlink.LinkSetUp(outer), s.links.LinkSetUp(inner)); err != nil {
		return nil, err
	}
	for _, pods := range config.Ranges {
		address, err := lease(outer, pods)
		if err != nil {
			return nil, err
		}
		gateway := pods.Addr().Next()
		err = errors.Join(
			netlink.AddrAdd(outer, &netlink.Addr{IPNet: alone(gateway), Flags: unix.IFA_F_NODAD | unix.IFA_F_NOPREFIXROUTE}),
			s.links.AddrAdd(inner, &netlink.Addr{IPNet: alone(address), Flags: unix.IFA_F_NODAD}),
			s.links.RouteAdd(&netlink.Route{LinkIndex: inner.Attrs().Index, Dst: alone(gateway), Scope: netlink.SCOPE_LINK}),
			s.links.RouteAdd(&netlink.Route{LinkIndex: inner.Attrs().Index, Gw: gateway.AsSlice()}),
		)
		if err != nil {
			return nil, fmt.Errorf("giving the pod the address %s: %w", address, err)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// lease takes a free address by adding the node's route to it, which the kernel lets only one caller do. The route goes
// with the link, so no address is ever lost. The search starts anywhere, so that one which was just freed is seldom next.
func lease(link netlink.Link, pods netip.Prefix) (netip.Addr, error) {
	const mostBits = 16
	// The first address is the tunnel's, the second the gateway's, and the last is for broadcasts.
	const reserved = 3
	count := 1<<min(pods.Addr().BitLen()-pods.Bits(), mostBits) - reserved
	start := rand.IntN(max(count, 1))
	for i := range count {
		offset := 2 + (start+i)%count
		octets := pods.Addr().AsSlice()
		octets[len(octets)-2] |= byte(offset >> 8)
		octets[len(octets)-1] |= byte(offset)
		address, _ := netip.AddrFromSlice(octets)
		err := netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: alone(address), Scope: netlink.SCOPE_LINK})
		if !errors.Is(err, unix.EEXIST) {
			return address, err
		}
	}
	return netip.Addr{}, fmt.Errorf("the node's range %s has no free address", pods)
}

func disconnect(id string) error {
	link, err := netlink.LinkByName(linkName(id))
	if _, gone := errors.AsType[netlink.LinkNotFoundError](err); gone {
		return nil
	}
	if err != nil {
		return err
	}
	if err := netlink.LinkDel(link); !errors.Is(err, unix.ENODEV) {
		return err
	}
	return nil
}
