package kube

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

type peers = []networkingv1.NetworkPolicyPeer

// Ports lists some for a NetworkPolicy.
func Ports(protocol corev1.Protocol, numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))})
	}
	return ports
}

func hangarsPods() networkingv1.NetworkPolicyPeer {
	namespace := map[string]string{corev1.LabelMetadataName: Namespace}
	return networkingv1.NetworkPolicyPeer{NamespaceSelector: &metav1.LabelSelector{MatchLabels: namespace}}
}

// isolate lets into a plane's pods only their own callers, Hangar, and clients of what is published.
// It lets them call only each other, DNS, the ignition server and, where they have to, the world outside.
func (r *Runtime) isolate(
	ctx context.Context, plane runtime.Plane, workloads []workload.Workload, published []corev1.Service,
) error {
	const all = "plane"
	policies := map[string]networkingv1.NetworkPolicySpec{all: {
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: peers{hangarsPods()}}},
		Egress: []networkingv1.NetworkPolicyEgressRule{
			{To: peers{{PodSelector: &metav1.LabelSelector{}}}},
			{To: peers{hangarsPods()}, Ports: Ports(corev1.ProtocolTCP, IgnitionPort)},
			// Some clusters' DNS pods listen on 5353, and policies see the pod's port.
			{Ports: append(Ports(corev1.ProtocolUDP, 53, 5353), Ports(corev1.ProtocolTCP, 53, 5353)...)},
		},
	}}
	for _, w := range workloads {
		policy := networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: podsOf(plane, w.Name)},
			PolicyTypes: policies[all].PolicyTypes,
		}
		for _, port := range w.Ports {
			policy.Ingress = append(policy.Ingress, ingress(plane, w.Name, port, published)...)
		}
		if w.Outbound {
			outside, err := r.outside(ctx)
			if err != nil {
				return err
			}
			policy.Egress = []networkingv1.NetworkPolicyEgressRule{{To: outside}}
		}
		policies[w.Name] = policy
	}
	for name, spec := range policies {
		if _, err := put(ctx, r, &networkingv1.NetworkPolicy{ObjectMeta: named(plane, name), Spec: spec}); err != nil {
			return err
		}
	}
	return r.prune(ctx, plane, &networkingv1.NetworkPolicyList{}, slices.Collect(maps.Keys(policies)))
}

func ingress(
	plane runtime.Plane, name string, port workload.Port, published []corev1.Service,
) (rules []networkingv1.NetworkPolicyIngressRule) {
	for _, caller := range port.Callers {
		rules = append(rules, networkingv1.NetworkPolicyIngressRule{
			Ports: Ports(corev1.ProtocolTCP, port.Number),
			From:  peers{{PodSelector: &metav1.LabelSelector{MatchLabels: podsOf(plane, caller)}}},
		})
	}
	for _, s := range published {
		hasPort := slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port.Name })
		if s.Spec.Selector[workloadLabel] != name || !hasPort {
			continue
		}
		number := port.Number
		if s.Annotations[guardAnnotation] != "" {
			number = guardedNumber(number)
		}
		rules = append(rules, networkingv1.NetworkPolicyIngressRule{Ports: Ports(corev1.ProtocolTCP, number)})
	}
	return rules
}

// metadataRanges are where clouds have their metadata services.
func metadataRanges() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("169.254.0.0/16"),
		netip.MustParsePrefix("fe80::/10"),
		netip.MustParsePrefix("fd00:ec2::254/128"),
	}
}

// outside is all but the management API, a cloud's metadata service, and the ranges that were called private.
func (r *Runtime) outside(ctx context.Context) (peers, error) {
	var api discoveryv1.EndpointSlice
	err := r.live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, &api)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	private := append(metadataRanges(), r.Private...)
	for _, endpoint := range api.Endpoints {
		for _, text := range endpoint.Addresses {
			if address, err := netip.ParseAddr(text); err == nil {
				private = append(private, netip.PrefixFrom(address, address.BitLen()))
			}
		}
	}
	var blocks peers
	for _, world := range []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")} {
		block := &networkingv1.IPBlock{CIDR: world.String()}
		for _, p := range private {
			if world.Overlaps(p) {
				block.Except = append(block.Except, p.Masked().String())
			}
		}
		slices.Sort(block.Except)
		if !slices.Contains(block.Except, block.CIDR) {
			blocks = append(blocks, networkingv1.NetworkPolicyPeer{IPBlock: block})
		}
	}
	if len(blocks) == 0 {
		return peers{{PodSelector: &metav1.LabelSelector{}}}, nil // a rule with no peer would allow all
	}
	return blocks, nil
}
