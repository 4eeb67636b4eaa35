package netpolicy

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	. "github.com/hangar-project/hangar/test/framework"
)

// A wire takes UDP packets between any two addresses through the test's network, as a node does.
type wire struct {
	// inSender runs something in the network from which packets come.
	inSender func(func())
	// receivers are by port, and get what is sent to any address.
	receivers map[uint16]*net.UDPConn
}

var (
	testPorts = []uint16{53, 80, 81, 82}
	// No rule of the tests is about these.
	bystanders = map[bool]netip.Addr{true: netip.MustParseAddr("198.51.100.1"), false: netip.MustParseAddr("2001:db8:ffff::1")}
)

// newNetwork joins a new network namespace to the test's by a link, with a default route through it on one side.
func newNetwork(t *testing.T, n byte, outbound bool) (in func(func())) {
	in, thread := NewNetwork(t)
	var handle *netlink.Handle
	var err error
	in(func() { handle, err = netlink.NewHandle() })
	Check(t, err)
	link := netlink.NewVeth(netlink.NewLinkAttrs())
	link.Name, link.PeerName, link.PeerNamespace = fmt.Sprint("link", n), "eth0", netlink.NsPid(thread)
	Check(t, netlink.LinkAdd(link))
	near, far := Must(netlink.LinkByName(link.Name))(t), Must(handle.LinkByName("eth0"))(t)
	loopback := Must(handle.LinkByName("lo"))(t)
	Check(t, netlink.LinkSetUp(near))
	Check(t, handle.LinkSetUp(far))
	Check(t, handle.LinkSetUp(loopback))
	for _, f := range []struct{ format, all string }{{"203.0.113.%d%d/27", "0.0.0.0/0"}, {"2001:db8:%d::%d/64", "::/0"}} {
		address := func(last int) *netlink.Addr {
			a := Must(netlink.ParseAddr(fmt.Sprintf(f.format, n, last)))(t)
			a.Flags = unix.IFA_F_NODAD
			return a
		}
		Check(t, netlink.AddrAdd(near, address(1)))
		Check(t, handle.AddrAdd(far, address(2)))
		// Packets that wait for a neighbour's address could be lost, or overtaken.
		neighbour := func(on, of netlink.Link, last int) *netlink.Neigh {
			return &netlink.Neigh{LinkIndex: on.Attrs().Index, State: netlink.NUD_PERMANENT, IP: address(last).IP, HardwareAddr: of.Attrs().HardwareAddr}
		}
		Check(t, netlink.NeighAdd(neighbour(near, far, 2)))
		Check(t, handle.NeighAdd(neighbour(far, near, 1)))
		all := Must(netlink.ParseIPNet(f.all))(t)
		if outbound {
			Check(t, handle.RouteAdd(&netlink.Route{Dst: all, Gw: address(1).IP}))
			continue
		}
		Check(t, netlink.RouteAdd(&netlink.Route{Dst: all, Gw: address(2).IP}))
		Check(t, handle.RouteAdd(&netlink.Route{
			Dst:       all,
			LinkIndex: loopback.Attrs().Index,
			Type:      unix.RTN_LOCAL,
			Table:     unix.RT_TABLE_LOCAL,
			Scope:     netlink.SCOPE_HOST,
		}))
	}
	return in
}

func newWire(t *testing.T) wire {
	for setting, value := range map[string]string{
		"ipv4/ip_forward": "1", "ipv6/conf/all/forwarding": "1", "ipv4/conf/all/rp_filter": "0", "ipv4/conf/default/rp_filter": "0",
	} {
		Check(t, os.WriteFile("/proc/sys/net/"+setting, []byte(value), 0))
	}
	w := wire{inSender: newNetwork(t, 1, true), receivers: map[uint16]*net.UDPConn{}}
	inReceiver := newNetwork(t, 4, false)
	var err error
	// Every address is the receiver's own, the sender's too.
	inReceiver(func() { err = os.WriteFile("/proc/sys/net/ipv4/conf/all/accept_local", []byte("1"), 0) })
	Check(t, err)
	for _, port := range testPorts {
		inReceiver(func() { w.receivers[port], err = net.ListenUDP("udp", &net.UDPAddr{Port: int(port)}) })
		Check(t, err)
	}
	return w
}

// passes sends a packet, and after it one that always arrives.
func (w wire) passes(t *testing.T, p packet) bool {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_TRANSPARENT, 1) })
	}}
	send := func(from, to netip.Addr, text string) {
		dialer.LocalAddr = &net.UDPAddr{IP: from.AsSlice()}
		var conn net.Conn
		var err error
		w.inSender(func() {
			if conn, err = dialer.DialContext(t.Context(), "udp", netip.AddrPortFrom(to, p.port).String()); err == nil {
				_, err = conn.Write([]byte(text))
				_ = conn.Close()
			}
		})
		Check(t, err)
	}
	send(p.from, p.to, "probe")
	send(bystanders[p.from.Is4()], bystanders[p.from.Is4()].Next(), "end")
	for arrived := false; ; arrived = true {
		text := make([]byte, 8)
		Check(t, w.receivers[p.port].SetReadDeadline(time.Now().Add(time.Minute)))
		if n := Must(w.receivers[p.port].Read(text))(t); string(text[:n]) == "end" {
			return arrived
		}
	}
}

func TestTheKernelDoesWhatTheRulesSay(t *testing.T) {
	if !InOwnNetwork(t) {
		return
	}
	w := newWire(t)
	random := rand.New(rand.NewPCG(1, 1))
	address := func(v4 bool) netip.Addr {
		if v4 {
			return netip.AddrFrom4([4]byte{192, 0, 2, byte(1 + random.IntN(6))})
		}
		return netip.MustParseAddr(fmt.Sprint("2001:db8::", 1+random.IntN(6)))
	}
	some := func() Addresses {
		var addresses []netip.Addr
		for range random.IntN(12) {
			addresses = append(addresses, address(random.IntN(2) == 0))
		}
		return *single(addresses)
	}
	everywhere := compiler{}.peers("", nil)
	filter := func() Filter {
		f := Filter{Isolated: some()}
		for range random.IntN(5) {
			ports := []Ports{{}, {corev1.ProtocolUDP, 80, 81}, {corev1.ProtocolUDP, 82, 82}, {corev1.ProtocolTCP, 0, 65535}}
			peers := []Addresses{some(), some(), everywhere}
			f.Allowed = append(f.Allowed, Flow{Pods: some(), Peers: peers[random.IntN(3)], Ports: ports[random.IntN(4)]})
		}
		return f
	}
	outcomes := map[bool]int{}
	for round := range 20 {
		rules := Rules{
			Ingress:   filter(),
			Egress:    filter(),
			Blocked:   []netip.Addr{address(true), address(false)},
			PodRanges: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/30"), netip.MustParsePrefix("2001:db8::/126")},
		}
		if round == 0 {
			rules.Ingress.Allowed = append(manyFlows(), rules.Ingress.Allowed...)
		}
		Check(t, Apply(rules))
		for range 50 {
			v4 := random.IntN(2) == 0
			p := packet{address(v4), address(v4), corev1.ProtocolUDP, testPorts[random.IntN(len(testPorts))]}
			blocked := slices.Contains(rules.Blocked, p.to) && Closed(rules.PodRanges).Isolated.Contains(p.from) && p.port != 53
			want := rules.passes(p) && !blocked
			if p.from != p.to && w.passes(t, p) != want {
				t.Fatalf("%v passes: want %t with %+v", p, want, rules)
			}
			outcomes[want]++
		}
	}
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
	tables := func() int { return len(Must(ownTables(&nftables.Conn{}))(t)) }
	before := tables()
	Check(t, Remove())
	if before != 1 || tables() != 0 {
		t.Errorf("there were %d tables, and %d are left", before, tables())
	}
}

// manyFlows are far more than one transaction takes.
func manyFlows() (flows []Flow) {
	var scattered []netip.Addr
	for i := range 10000 {
		scattered = append(scattered, netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 1}))
	}
	flows = append(flows, Flow{Pods: *single(scattered[:1]), Peers: *single(scattered)})
	for i := range 1000 {
		flows = append(flows, Flow{Pods: *single(scattered[i : i+1]), Peers: *single(scattered[:9]), Ports: Ports{corev1.ProtocolTCP, 80, 80}})
	}
	return flows
}
