// Package netpolicy turns NetworkPolicies into one node's nftables rules.
package netpolicy

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// A Cluster is what one node knows of its cluster.
type Cluster struct {
	Node string
	// PodRanges are the node's own.
	PodRanges  []netip.Prefix
	Policies   []*networkingv1.NetworkPolicy
	Namespaces []*corev1.Namespace
	Pods       []*corev1.Pod
}

// Addresses are sorted ranges that do not touch.
type Addresses []netipx.IPRange

// A Filter is the policy of one direction: the Isolated addresses, which are the node's pods', have only what is Allowed.
type Filter struct {
	Isolated Addresses
	Allowed  []Flow
}

// A Flow is some connections between pods of the node and their peers.
type Flow struct {
	Pods, Peers Addresses
	Ports       Ports
}

// Ports are a connection's destination. The zero value is every protocol.
type Ports struct {
	Protocol    corev1.Protocol
	First, Last uint16
}

// Closed isolates whole ranges.
func Closed(ranges []netip.Prefix) Filter {
	var isolated netipx.IPSetBuilder
	for _, prefix := range ranges {
		isolated.AddPrefix(prefix)
	}
	return Filter{Isolated: build(&isolated)}
}

// A rule is one of either direction.
type rule struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

func rulesOf(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType) (rules []rule) {
	if direction == networkingv1.PolicyTypeIngress {
		for _, r := range policy.Spec.Ingress {
			rules = append(rules, rule{r.From, r.Ports})
		}
		return rules
	}
	for _, r := range policy.Spec.Egress {
		rules = append(rules, rule{r.To, r.Ports})
	}
	return rules
}

// A compiler has the pods to which policies apply, by namespace.
type compiler struct {
	Cluster
	all, local map[string][]*corev1.Pod
}

// Compile returns the node's filter in one direction.
func Compile(cluster Cluster, direction networkingv1.PolicyType) (filter Filter) {
	c := compiler{Cluster: cluster, all: map[string][]*corev1.Pod{}, local: map[string][]*corev1.Pod{}}
	for _, pod := range cluster.Pods {
		if !HasOwnAddress(pod) {
			continue
		}
		c.all[pod.Namespace] = append(c.all[pod.Namespace], pod)
		if pod.Spec.NodeName == cluster.Node {
			c.local[pod.Namespace] = append(c.local[pod.Namespace], pod)
		}
	}
	var isolated netipx.IPSetBuilder
	starting := false
	for _, policy := range cluster.Policies {
		selected := matching(c.local[policy.Namespace], &policy.Spec.PodSelector)
		if len(selected) == 0 || !slices.Contains(policy.Spec.PolicyTypes, direction) {
			continue
		}
		addPods(&isolated, selected)
		starting = starting || slices.ContainsFunc(selected, func(pod *corev1.Pod) bool { return len(pod.Status.PodIPs) == 0 })
		for _, r := range rulesOf(policy, direction) {
			filter.Allowed = append(filter.Allowed, c.flows(policy.Namespace, selected, r, direction)...)
		}
	}
	if starting {
		c.addUnclaimed(&isolated)
	}
	filter.Isolated = build(&isolated)
	return filter
}

// HasOwnAddress reports whether a pod has, or will have, an address of the pod network. One that has ended has passed
// its address on.
func HasOwnAddress(pod *corev1.Pod) bool {
	return !pod.Spec.HostNetwork && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// addUnclaimed adds each address that a pod which is starting may get, so that it is isolated from its first packet.
func (c compiler) addUnclaimed(to *netipx.IPSetBuilder) {
	var claimed []*corev1.Pod
	for _, pods := range c.local {
		claimed = append(claimed, pods...)
	}
	var unclaimed netipx.IPSetBuilder
	for _, prefix := range c.PodRanges {
		unclaimed.AddPrefix(prefix)
	}
	for _, r := range addressesOf(claimed) {
		unclaimed.RemoveRange(r)
	}
	for _, r := range build(&unclaimed) {
		to.AddRange(r)
	}
}

func (c compiler) flows(namespace string, selected []*corev1.Pod, r rule, direction networkingv1.PolicyType) (flows []Flow) {
	whole := Flow{Pods: addressesOf(selected), Peers: c.peers(namespace, r.peers)}
	if len(r.ports) == 0 {
		return []Flow{whole}
	}
	for _, port := range r.ports {
		protocol := ptr.Deref(port.Protocol, corev1.ProtocolTCP)
		if port.Port == nil || port.Port.Type == intstr.Int {
			whole.Ports = numberedPorts(protocol, port)
			flows = append(flows, whole)
			continue
		}
		// A name stands for a number of each destination's own.
		servers := selected
		if direction == networkingv1.PolicyTypeEgress {
			servers = c.podsAt(whole.Peers)
		}
		byNumber := servingPort(servers, port.Port.StrVal, protocol)
		for _, number := range slices.Sorted(maps.Keys(byNumber)) {
			named := Flow{Pods: addressesOf(byNumber[number]), Peers: whole.Peers, Ports: Ports{protocol, number, number}}
			if direction == networkingv1.PolicyTypeEgress {
				named.Pods, named.Peers = whole.Pods, named.Pods
			}
			flows = append(flows, named)
		}
	}
	return flows
}

func numberedPorts(protocol corev1.Protocol, port networkingv1.NetworkPolicyPort) Ports {
	if port.Port == nil {
		return Ports{protocol, 0, 65535}
	}
	return Ports{protocol, uint16(port.Port.IntVal), uint16(ptr.Deref(port.EndPort, port.Port.IntVal))}
}

// servingPort groups the pods that have a port of that name by its number.
func servingPort(pods []*corev1.Pod, name string, protocol corev1.Protocol) map[uint16][]*corev1.Pod {
	byNumber := map[uint16][]*corev1.Pod{}
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, port := range container.Ports {
				if port.Name == name && cmp.Or(port.Protocol, corev1.ProtocolTCP) == protocol {
					number := uint16(port.ContainerPort)
					byNumber[number] = append(byNumber[number], pod)
				}
			}
		}
	}
	return byNumber
}

func (c compiler) peers(namespace string, peers []networkingv1.NetworkPolicyPeer) Addresses {
	var all netipx.IPSetBuilder
	if len(peers) == 0 {
		all.Complement()
	}
	for _, peer := range peers {
		switch {
		case peer.IPBlock != nil:
			addBlock(&all, peer.IPBlock)
		case peer.NamespaceSelector != nil:
			for _, other := range matching(c.Namespaces, peer.NamespaceSelector) {
				addPods(&all, matching(c.all[other.Name], cmp.Or(peer.PodSelector, &metav1.LabelSelector{})))
			}
		default:
			addPods(&all, matching(c.all[namespace], peer.PodSelector))
		}
	}
	return build(&all)
}

// addBlock adds nothing of a block with a range that cannot be read, since it could otherwise allow too much.
func addBlock(to *netipx.IPSetBuilder, block *networkingv1.IPBlock) {
	var own netipx.IPSetBuilder
	prefix, _ := netip.ParsePrefix(block.CIDR)
	own.AddPrefix(prefix)
	for _, text := range block.Except {
		except, _ := netip.ParsePrefix(text)
		own.RemovePrefix(except)
	}
	if set, err := own.IPSet(); err == nil {
		to.AddSet(set)
	}
}

func (c compiler) podsAt(addresses Addresses) (found []*corev1.Pod) {
	for _, pods := range c.all {
		for _, pod := range pods {
			// The rule covers only those of its addresses that the peers have.
			pod = new(*pod)
			pod.Status.PodIPs = slices.DeleteFunc(slices.Clone(pod.Status.PodIPs), func(ip corev1.PodIP) bool {
				address, _ := netip.ParseAddr(ip.IP)
				return !addresses.Contains(address)
			})
			if len(pod.Status.PodIPs) > 0 {
				found = append(found, pod)
			}
		}
	}
	return found
}

// Contains reports whether one of the ranges has the address.
func (a Addresses) Contains(address netip.Addr) bool {
	i, _ := slices.BinarySearchFunc(a, address, func(r netipx.IPRange, address netip.Addr) int { return r.To().Compare(address) })
	return i < len(a) && a[i].Contains(address)
}

// matching returns none for a selector that is nil or malformed.
func matching[T metav1.Object](objects []T, selector *metav1.LabelSelector) (found []T) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil
	}
	for _, object := range objects {
		if parsed.Matches(labels.Set(object.GetLabels())) {
			found = append(found, object)
		}
	}
	return found
}

func addPods(to *netipx.IPSetBuilder, pods []*corev1.Pod) {
	for _, pod := range pods {
		for _, ip := range pod.Status.PodIPs {
			if address, err := netip.ParseAddr(ip.IP); err == nil {
				to.Add(address)
			}
		}
	}
}

func addressesOf(pods []*corev1.Pod) Addresses {
	var all netipx.IPSetBuilder
	addPods(&all, pods)
	return build(&all)
}

func build(builder *netipx.IPSetBuilder) Addresses {
	set, _ := builder.IPSet() // it is given only valid addresses
	return set.Ranges()
}
