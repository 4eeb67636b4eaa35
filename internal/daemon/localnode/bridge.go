//go:build linux

package localnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"

	"github.com/vishvananda/netlink"
)

const (
	bridgeName = "nodes"
	nodeLink   = "eth0"
	// The router's ports, beside that of DNS.
	redirectPort = 1
	registryPort = 5000
)

// redirectRules hand the host every TCP connection that leaves the nodes' network. The router has no route out, so all
// else is unreachable. The kernel may show these rules what only crosses the bridge, too.
const redirectRules = `table ip hangar {
	chain prerouting {
		type nat hook prerouting priority dstnat
		ip daddr %[1]s meta l4proto tcp redirect to :%[2]d
		%[3]s
		meta l4proto tcp redirect to :%[2]d
	}
}
`

// makeBridge sets up the router's network. inside are the ranges of the pods and the Services.
func makeBridge(ctx context.Context, inside []netip.Prefix) error {
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: hardwareAddress(routerAddress())}}
	if err := netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("making a bridge: %w", err)
	}
	if err := bringUp(bridgeName, routerAddress(), hostAddress()); err != nil {
		return err
	}
	var exceptions []string
	for _, prefix := range append(inside, Subnet()) {
		exceptions = append(exceptions, "ip daddr "+prefix.String()+" accept")
	}
	nft := exec.CommandContext(ctx, "nft", "-f", "-")
	nft.Stdin = strings.NewReader(fmt.Sprintf(redirectRules, hostAddress(), redirectPort, strings.Join(exceptions, "\n")))
	if out, err := nft.CombinedOutput(); err != nil {
		return fmt.Errorf("nft: %w: %s", err, bytes.Join(bytes.Fields(out), []byte(" ")))
	}
	return nil
}

// bringUp gives a link of a new network namespace some addresses in Subnet, and has the namespace forward packets.
func bringUp(name string, addresses ...netip.Addr) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return fmt.Errorf("the link %s: %w", name, err)
	}
	for _, address := range addresses {
		own := &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(Subnet().Bits(), 32)}
		err = errors.Join(err, netlink.AddrAdd(link, &netlink.Addr{IPNet: own}))
	}
	return errors.Join(err,
		netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}),
		netlink.LinkSetUp(link),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
	)
}

// hardwareAddress stays the same when a node restarts, so that its neighbours' caches stay right.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x00}, address.AsSlice()...)
}

// plugIn connects a process's network namespace to the bridge.
func plugIn(pid int, address netip.Addr) error {
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name = fmt.Sprint("node", address.As4()[3])
	attrs.MasterIndex = bridge.Attrs().Index
	attrs.Flags = net.FlagUp
	// The kernel takes a moment to remove the link of a node that has ended.
	if old, err := netlink.LinkByName(attrs.Name); err == nil {
		_ = netlink.LinkDel(old)
	}
	link := netlink.NewVeth(attrs)
	link.PeerName = nodeLink
	link.PeerHardwareAddr = hardwareAddress(address)
	link.PeerNamespace = netlink.NsPid(pid)
	if err := netlink.LinkAdd(link); err != nil {
		return fmt.Errorf("making the node's link: %w", err)
	}
	return nil
}

// connectNode is the node's side of plugIn.
func connectNode(address netip.Addr) error {
	if err := bringUp(nodeLink, address); err != nil {
		return err
	}
	return netlink.RouteAdd(&netlink.Route{Gw: routerAddress().AsSlice()})
}
