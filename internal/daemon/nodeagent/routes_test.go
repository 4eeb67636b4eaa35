package nodeagent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	. "github.com/hangar-project/hangar/test/framework"
)

// A testNode has a subnet of its own in each IP family. The test's network is the router, and knows no pod.
type testNode struct {
	in        func(func())
	addresses []netip.Addr
	pods      []netip.Prefix
}

func newTestNode(t *testing.T, n int) (node testNode) {
	var thread int
	node.in, thread = NewNetwork(t)
	link := netlink.NewVeth(netlink.NewLinkAttrs())
	link.Name, link.PeerName, link.PeerNamespace = fmt.Sprint("link", n), "eth0", netlink.NsPid(thread)
	Check(t, errors.Join(netlink.LinkAdd(link), netlink.LinkSetUp(link)))
	for _, formats := range [][2]string{{"10.0.%d.1/24", "10.132.%d.0/24"}, {"2001:db8:%d::1/64", "fd01:0:0:%d::/64"}} {
		router, pods := netip.MustParsePrefix(fmt.Sprintf(formats[0], n)), netip.MustParsePrefix(fmt.Sprintf(formats[1], n))
		own := netip.PrefixFrom(router.Addr().Next(), router.Bits())
		node.addresses, node.pods = append(node.addresses, own.Addr()), append(node.pods, pods)
		err := netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(router), Flags: unix.IFA_F_NODAD})
		node.in(func() {
			eth0, _ := netlink.LinkByName("eth0")
			loopback, _ := netlink.LinkByName("lo")
			pod := netip.PrefixFrom(pods.Addr().Next(), pods.Addr().BitLen())
			err = errors.Join(err, netlink.LinkSetUp(eth0), netlink.LinkSetUp(loopback),
				netlink.AddrAdd(eth0, &netlink.Addr{IPNet: ipNet(own), Flags: unix.IFA_F_NODAD}),
				netlink.AddrAdd(loopback, &netlink.Addr{IPNet: ipNet(pod), Flags: unix.IFA_F_NODAD}),
				netlink.RouteAdd(&netlink.Route{Gw: router.Addr().AsSlice()}))
		})
		Check(t, err)
	}
	return node
}

func TestNodesInDifferentSubnetsReachEachOthersPods(t *testing.T) {
	if !InOwnNetwork(t) {
		return
	}
	for _, setting := range []string{"ipv4/ip_forward", "ipv6/conf/all/forwarding"} {
		Check(t, os.WriteFile("/proc/sys/net/"+setting, []byte("1"), 0))
	}
	nodes := []testNode{newTestNode(t, 1), newTestNode(t, 2)}
	var err error
	// The second round finds all in place.
	for i := range 4 {
		node, other := nodes[i%2], nodes[1-i%2]
		node.in(func() {
			err = setRoutes(map[netip.Prefix]netip.Addr{other.pods[0]: other.addresses[0], other.pods[1]: other.addresses[1]}, node.pods, false)
		})
		Check(t, err)
	}
	for family := range 2 {
		var server net.Listener
		nodes[1].in(func() {
			server, err = new(net.ListenConfig).Listen(t.Context(), "tcp", netip.AddrPortFrom(nodes[1].pods[family].Addr().Next(), 80).String())
		})
		Check(t, err)
		// A pod is seen at its own address, and a node at its end of the tunnel.
		tunnelEnd := nodes[0].pods[family].Addr()
		pod := tunnelEnd.Next()
		for from, want := range map[netip.Addr]netip.Addr{pod: pod, {}: tunnelEnd} {
			dialer := net.Dialer{Timeout: time.Minute, LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
			var client net.Conn
			nodes[0].in(func() { client, err = dialer.DialContext(t.Context(), "tcp", server.Addr().String()) })
			Check(t, err)
			accepted := Must(server.Accept())(t)
			go func() {
				_, _ = client.Write(make([]byte, 1<<20))
				_ = client.Close()
			}()
			Check(t, accepted.SetDeadline(time.Now().Add(time.Minute)))
			if n := Must(io.Copy(io.Discard, accepted))(t); n != 1<<20 || accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap() != want {
				t.Errorf("%d bytes came from %s, want %s", n, accepted.RemoteAddr(), want)
			}
		}
	}
	var left []netlink.Link
	nodes[0].in(func() {
		err = setRoutes(nil, nodes[0].pods, false)
		left, _ = netlink.LinkList()
	})
	if err != nil || slices.ContainsFunc(left, func(link netlink.Link) bool { return link.Type() == "vxlan" }) {
		t.Errorf("a tunnel that no node needs is left (%v)", err)
	}
}
