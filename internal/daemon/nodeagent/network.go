package nodeagent

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

// ownAddress adds to the loopback interface, or removes from it, the address at which pods reach the control plane.
func ownAddress(address netip.Addr, wanted bool) error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	a := &netlink.Addr{
		IPNet: ipNet(netip.PrefixFrom(address, address.BitLen())),
		Scope: int(netlink.SCOPE_HOST),
		Flags: unix.IFA_F_NODAD,
	}
	if wanted {
		return netlink.AddrReplace(loopback, a)
	}
	if err := netlink.AddrDel(loopback, a); !errors.Is(err, unix.EADDRNOTAVAIL) {
		return err
	}
	return nil
}

// firewall lets pods' packets be forwarded, under the node's address when they leave the cluster.
// It adds or removes the rules.
func firewall(ctx context.Context, pods netip.Prefix, wanted bool) error {
	binary := "ip6tables"
	forwarding := "/proc/sys/net/ipv6/conf/all/forwarding"
	if pods.Addr().Is4() {
		binary, forwarding = "iptables", "/proc/sys/net/ipv4/ip_forward"
	}
	var err error
	if wanted && pods.Addr().Is6() {
		keepRouterAdvertisements()
	}
	if wanted {
		err = os.WriteFile(forwarding, []byte("1"), 0)
	}
	for _, rule := range [][]string{
		{"nat", "POSTROUTING", "-s", pods.String(), "!", "-d", pods.String(), "-j", "MASQUERADE"},
		{"filter", "FORWARD", "-s", pods.String(), "-j", "ACCEPT"},
		{"filter", "FORWARD", "-d", pods.String(), "-j", "ACCEPT"},
	} {
		do := func(verb string) error {
			args := slices.Concat([]string{
				"-w", "-t", rule[0], verb,
			}, rule[1:], []string{"-m", "comment", "--comment", "hangar"})
			return run(ctx, binary, args...)
		}
		there := do("-C") == nil
		if wanted && !there {
			err = errors.Join(err, do("-A"))
		} else if !wanted && there {
			err = errors.Join(err, do("-D"))
		}
	}
	return err
}

// keepRouterAdvertisements has a machine that learns its IPv6 routes from them go on doing so once it forwards.
func keepRouterAdvertisements() {
	routes, _ := netlink.RouteListFiltered(netlink.FAMILY_V6, &netlink.Route{Protocol: unix.RTPROT_RA}, netlink.RT_FILTER_PROTOCOL)
	for _, route := range routes {
		link, err := netlink.LinkByIndex(route.LinkIndex)
		if err != nil {
			continue
		}
		// Where it is 0, a daemon reads them in the kernel's place.
		setting := "/proc/sys/net/ipv6/conf/" + link.Attrs().Name + "/accept_ra"
		if now, _ := os.ReadFile(setting); string(now) == "1\n" {
			_ = os.WriteFile(setting, []byte("2"), 0)
		}
	}
}

// podRoutes has, for the pods of each other node, that node's address.
func podRoutes(nodes []*corev1.Node, own string) map[netip.Prefix]netip.Addr {
	routes := map[netip.Prefix]netip.Addr{}
	for _, node := range nodes {
		for _, pods := range podRanges(node) {
			if via := internalAddress(node, pods.Addr().Is4()); via.IsValid() && node.Name != own {
				routes[pods] = via
			}
		}
	}
	return routes
}

func podRanges(node *corev1.Node) (ranges []netip.Prefix) {
	for _, text := range node.Spec.PodCIDRs {
		if p, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, p)
		}
	}
	return ranges
}

func podRangesOf(nodes []*corev1.Node, name string) []netip.Prefix {
	if i := slices.IndexFunc(nodes, func(n *corev1.Node) bool { return n.Name == name }); i >= 0 {
		return podRanges(nodes[i])
	}
	return nil
}

func internalAddress(node *corev1.Node, v4 bool) netip.Addr {
	for _, a := range node.Status.Addresses {
		address, err := netip.ParseAddr(a.Address)
		if err == nil && a.Type == corev1.NodeInternalIP && address.Is4() == v4 {
			return address
		}
	}
	return netip.Addr{}
}

// keepPodNetwork runs Hangar's own pod network until ctx ends.
func (a *agent) keepPodNetwork(
	ctx context.Context, api kubernetes.Interface, name string, s ignition.Settings, r containerRuntime,
) {
	// A firewall that is reloaded, or a link that goes down, takes rules and routes with it unannounced.
	const resync = time.Minute
	changed := async.NewSignal()
	nodes := watchNodes(ctx, api, "", changed)
	var lastRoutes map[netip.Prefix]netip.Addr
	var lastOwn []netip.Prefix
	var lastFailure string
	due := time.Now()
	for {
		var err error
		all := nodes()
		routes := podRoutes(all, name)
		own := podRangesOf(all, name)
		if !time.Now().Before(due) || !maps.Equal(routes, lastRoutes) || !slices.Equal(own, lastOwn) {
			for _, pods := range s.PodNetwork {
				err = errors.Join(err, firewall(ctx, pods, true))
			}
			err = errors.Join(err, setRoutes(routes, own, s.AlwaysTunnel))
			lastRoutes, lastOwn = routes, own
			due = time.Now().Add(resync)
		}
		i := slices.IndexFunc(all, func(n *corev1.Node) bool { return n.Name == name && len(n.Spec.PodCIDRs) > 0 })
		if i >= 0 {
			err = errors.Join(err, a.disk.configureCNI(r, all[i]))
		}
		if err != nil && ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			a.log.Error("the pod network is not whole", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(time.Until(due)):
		}
	}
}
