//go:build linux

package cni

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/coreos/go-iptables/iptables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A hostPort is a port of the node that leads to a pod.
type hostPort struct {
	// Address is missing or unspecified for all of the node's.
	Address       netip.Addr `json:"hostIP"`
	Port          uint16     `json:"hostPort"`
	ContainerPort uint16     `json:"containerPort"`
	Protocol      string     `json:"protocol"`
}

// masqueradeMark is portmap's, and so is known to other software on a node.
const masqueradeMark = "0x2000/0x2000"

func chainOf(id string) string { return "HANGAR-PORTS-" + id }

func tablesFor(address netip.Addr) (*iptables.IPTables, error) {
	if address.Is4() {
		return iptables.NewWithProtocol(iptables.ProtocolIPv4)
	}
	return iptables.NewWithProtocol(iptables.ProtocolIPv6)
}

// A rule is in a chain that every node has.
type rule struct{ table, chain, text string }

// entries lead to a pod's chain, and masquerade what that has marked.
func entries(id string) []rule {
	return []rule{
		{"nat", "PREROUTING", "-m addrtype --dst-type LOCAL -j " + chainOf(id)},
		{"nat", "OUTPUT", "-m addrtype --dst-type LOCAL -j " + chainOf(id)},
		{"nat", "POSTROUTING", "-o " + linkName(id) + " -m mark --mark " + masqueradeMark + " -j MASQUERADE"},
	}
}

// loopbackGuard keeps a pod from the node's 127.0.0.1, which its link must be able to answer.
func loopbackGuard(id string) rule {
	return rule{"filter", "INPUT", "-i " + linkName(id) + " -d 127.0.0.0/8 -m conntrack ! --ctstate RELATED,ESTABLISHED -j DROP"}
}

// podRules are those of a pod's chain.
func podRules(pod netip.Addr, ports []hostPort) (rules []string) {
	for _, port := range ports {
		if port.Address.IsValid() && port.Address.Is4() != pod.Is4() {
			continue
		}
		match := fmt.Sprintf("-p %s --dport %d", strings.ToLower(port.Protocol), port.Port)
		if port.Address.IsValid() && !port.Address.IsUnspecified() {
			match += " -d " + port.Address.String()
		}
		// The pod would answer these two sources without passing the node.
		rules = append(rules, match+" -s "+pod.String()+" -j MARK --set-xmark "+masqueradeMark)
		if pod.Is4() {
			rules = append(rules, match+" -s 127.0.0.0/8 -j MARK --set-xmark "+masqueradeMark)
		}
		rules = append(rules, match+" -j DNAT --to-destination "+netip.AddrPortFrom(pod, port.ContainerPort).String())
	}
	return rules
}

func publish(id string, pod netip.Addr, ports []hostPort) error {
	rules := podRules(pod, ports)
	if len(rules) == 0 {
		return nil
	}
	tables, err := tablesFor(pod)
	if err != nil {
		return err
	}
	if err := tables.ClearChain("nat", chainOf(id)); err != nil {
		return err
	}
	for _, text := range rules {
		if err := tables.Append("nat", chainOf(id), strings.Fields(text)...); err != nil {
			return err
		}
	}
	for _, r := range entries(id) {
		if err := tables.Append(r.table, r.chain, strings.Fields(r.text)...); err != nil {
			return err
		}
	}
	forgetFlows(pod, ports)
	if !pod.Is4() {
		return nil
	}
	guard := loopbackGuard(id)
	if err := tables.Insert(guard.table, guard.chain, 1, strings.Fields(guard.text)...); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/conf/"+linkName(id)+"/route_localnet", []byte("1"), 0)
}

// unpublish undoes that for the IP family of an address.
func unpublish(id string, family netip.Addr, ports []hostPort) error {
	if len(ports) == 0 {
		return nil
	}
	tables, err := tablesFor(family)
	if err != nil {
		return err
	}
	if there, err := tables.ChainExists("nat", chainOf(id)); err != nil || !there {
		return err
	}
	rules := entries(id)
	if family.Is4() {
		rules = append(rules, loopbackGuard(id))
	}
	for _, r := range rules {
		err = errors.Join(err, tables.DeleteIfExists(r.table, r.chain, strings.Fields(r.text)...))
	}
	forgetFlows(family, ports)
	return errors.Join(err, tables.ClearAndDeleteChain("nat", chainOf(id)))
}

// forgetFlows has UDP clients that keep sending follow a change of the rules. Failing that, they do when they pause.
func forgetFlows(family netip.Addr, ports []hostPort) {
	inet := netlink.InetFamily(unix.AF_INET6)
	if family.Is4() {
		inet = unix.AF_INET
	}
	isOther := func(p hostPort) bool { return !strings.EqualFold(p.Protocol, "udp") }
	for _, port := range slices.DeleteFunc(slices.Clone(ports), isOther) {
		filter := &netlink.ConntrackFilter{}
		if filter.AddProtocol(unix.IPPROTO_UDP) == nil && filter.AddPort(netlink.ConntrackOrigDstPort, port.Port) == nil {
			_, _ = netlink.ConntrackDeleteFilters(netlink.ConntrackTable, inet, filter)
		}
	}
}
