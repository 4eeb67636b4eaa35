package nodeagent

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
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

// cniFile sorts before the sample networks that container runtimes come with.
const cniFile = "05-hangar.conflist"

// cniConfig joins each pod to its node by a link of its own. With no bridge, all its packets pass kube-proxy's rules.
func cniConfig(node *corev1.Node) ([]byte, error) {
	type subnet struct {
		Subnet netip.Prefix `json:"subnet"`
	}
	type route struct {
		To netip.Prefix `json:"dst"`
	}
	type ipam struct {
		Type    string     `json:"type"`
		DataDir string     `json:"dataDir"`
		Ranges  [][]subnet `json:"ranges"`
		Routes  []route    `json:"routes"`
	}
	type plugin struct {
		Type         string          `json:"type"`
		MTU          int             `json:"mtu,omitempty"`
		IPAM         *ipam           `json:"ipam,omitempty"`
		Capabilities map[string]bool `json:"capabilities,omitempty"`
	}
	addresses := &ipam{Type: "host-local", DataDir: leaseDir}
	for _, pods := range podRanges(node) {
		addresses.Ranges = append(addresses.Ranges, []subnet{{pods}})
		addresses.Routes = append(addresses.Routes, route{netip.PrefixFrom(pods.Addr(), 0).Masked()})
	}
	return json.MarshalIndent(struct {
		Version string   `json:"cniVersion"`
		Name    string   `json:"name"`
		Plugins []plugin `json:"plugins"`
	}{"0.4.0", "hangar", []plugin{
		{Type: "ptp", MTU: mtu(node), IPAM: addresses},
		{Type: "portmap", Capabilities: map[string]bool{"portMappings": true}},
	}}, "", "  ")
}

// leaseDir is emptied by a reboot, as the pods are.
const leaseDir = "/run/hangar-pod-addresses"

// mtu is that of the interface with the node's address, or 0.
func mtu(node *corev1.Node) int {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		addresses, _ := i.Addrs()
		for _, a := range addresses {
			ip, _, _ := strings.Cut(a.String(), "/")
			if slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip}) {
				return i.MTU
			}
		}
	}
	return 0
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
			err = errors.Join(err, setRoutes(routes, own))
			lastRoutes, lastOwn = routes, own
			due = time.Now().Add(resync)
		}
		i := slices.IndexFunc(all, func(n *corev1.Node) bool { return n.Name == name && len(n.Spec.PodCIDRs) > 0 })
		if i >= 0 {
			config, configErr := cniConfig(all[i])
			err = errors.Join(err, configErr, a.disk.write(path.Join(r.cniConfig, cniFile), 0o644, config))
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
