package netpolicy

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	. "github.com/hangar-project/hangar/test/framework"
)

// A packet is the first of a connection.
type packet struct {
	from, to netip.Addr
	protocol corev1.Protocol
	port     uint16
}

func (f Filter) passes(pod, peer netip.Addr, p packet) bool {
	return !f.Isolated.Contains(pod) || slices.ContainsFunc(f.Allowed, func(flow Flow) bool {
		ports := flow.Ports
		return flow.Pods.Contains(pod) && flow.Peers.Contains(peer) &&
			(ports == Ports{} || ports.Protocol == p.protocol && ports.First <= p.port && p.port <= ports.Last)
	})
}

func (r Rules) passes(p packet) bool {
	return r.Egress.passes(p.from, p.to, p) && r.Ingress.passes(p.to, p.from, p)
}

func pod(namespace, app, node string, httpPort int32, addresses ...string) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{
			NodeName:   node,
			Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: httpPort}}}},
		},
	}
	for _, address := range addresses {
		p.Status.PodIPs = append(p.Status.PodIPs, corev1.PodIP{IP: address})
	}
	return p
}

func TestPolicies(t *testing.T) {
	addresses := map[string]string{
		"web": "10.0.0.2", "web6": "fd00::2", "db": "10.0.0.3", "remote": "10.0.1.2", "foreign": "10.0.1.3", "unknown": "10.0.0.9",
		"outside": "192.0.2.1", "excepted": "192.0.2.200", "outside6": "2001:db8::1",
	}
	ended := pod("shop", "ended", "here", 80, addresses["db"])
	ended.Status.Phase = corev1.PodSucceeded
	onHost := pod("shop", "agent", "there", 80, addresses["outside"])
	onHost.Spec.HostNetwork = true
	cluster := Cluster{
		Node:      "here",
		PodRanges: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")},
		Namespaces: []*corev1.Namespace{
			{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
			{ObjectMeta: metav1.ObjectMeta{Name: "other", Labels: map[string]string{"team": "b"}}},
		},
		Pods: []*corev1.Pod{
			pod("shop", "web", "here", 8080, addresses["web"], addresses["web6"]),
			pod("shop", "db", "here", 5432, addresses["db"]),
			pod("shop", "web", "there", 9090, addresses["remote"]),
			pod("other", "web", "there", 80, addresses["foreign"]),
			pod("shop", "starting", "here", 80),
			ended, onHost,
		},
	}
	const toDB, fromWeb = "podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress]", "podSelector: {matchLabels: {app: web}}, policyTypes: [Egress]"
	for _, c := range []struct {
		name            string
		specs           []string
		allowed, denied []string
	}{
		{"with no policy all is allowed", nil, []string{"outside db TCP 1", "web outside UDP 53"}, nil},
		{
			"a policy isolates only its own pods and direction", []string{toDB},
			[]string{"db web TCP 80", "outside web TCP 80", "outside unknown TCP 80"}, []string{"web db TCP 80", "outside db UDP 1"},
		},
		{
			"a pod selector is for the policy's namespace", []string{toDB + ", ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]"},
			[]string{"web db TCP 1", "remote db SCTP 1"}, []string{"foreign db TCP 1", "outside db TCP 1"},
		},
		{
			"a namespace selector takes all its pods", []string{toDB + ", ingress: [{from: [{namespaceSelector: {matchLabels: {team: b}}}]}]"},
			[]string{"foreign db TCP 1"}, []string{"web db TCP 1"},
		},
		{
			"both selectors have to match", []string{toDB + ", ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {app: web}}}]}]"},
			[]string{"foreign db TCP 1", "web db TCP 1"}, []string{"unknown db TCP 1"},
		},
		{
			"a pod on the host's network is no peer", []string{toDB + ", ingress: [{from: [{podSelector: {}}]}]"},
			[]string{"web db TCP 1"}, []string{"outside db TCP 1"},
		},
		{
			"a pod that has ended does not isolate the next at its address",
			[]string{"podSelector: {matchLabels: {app: ended}}, policyTypes: [Ingress]"}, []string{"web db TCP 1"}, nil,
		},
		{
			"a block has exceptions, and one family", []string{fromWeb + ", egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [192.0.2.128/25]}}]}]"},
			[]string{"web outside TCP 1"}, []string{"web excepted TCP 1", "web6 outside6 TCP 1"},
		},
		{
			"one block's exception leaves another's alone",
			[]string{fromWeb + ", egress: [{to: [{ipBlock: {cidr: 192.0.2.200/32}}, {ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.128/25]}}]}]"},
			[]string{"web excepted TCP 1"}, nil,
		},
		{
			"a block with an unreadable exception allows nothing", []string{fromWeb + ", egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24, except: [192.0.02.128/25]}}]}]"},
			nil, []string{"web excepted TCP 1"},
		},
		{
			"ports have a protocol and an end", []string{toDB + ", ingress: [{ports: [{port: 80, endPort: 90}, {protocol: UDP}]}]"},
			[]string{"outside db TCP 80", "outside db TCP 90", "outside db UDP 7"}, []string{"outside db TCP 79", "outside db TCP 91", "outside db SCTP 80"},
		},
		{
			"a named port of ingress is each pod's own", []string{"podSelector: {}, policyTypes: [Ingress], ingress: [{ports: [{port: http}]}]"},
			[]string{"outside db TCP 5432", "outside6 web6 TCP 8080"}, []string{"outside db TCP 8080", "outside db UDP 5432"},
		},
		{
			"a named port of egress is each peer's own", []string{fromWeb + ", egress: [{to: [{podSelector: {}}], ports: [{port: http}]}]"},
			[]string{"web db TCP 5432", "web remote TCP 9090"}, []string{"web remote TCP 5432", "web foreign TCP 80"},
		},
		{"policies add up", []string{toDB, toDB + ", ingress: [{}]"}, []string{"outside db TCP 1"}, nil},
		{"both ends have to allow", []string{fromWeb, toDB + ", ingress: [{}]"}, nil, []string{"web db TCP 1"}},
		{
			"a pod is isolated before its address is known", []string{"podSelector: {matchLabels: {app: starting}}, policyTypes: [Egress]"},
			[]string{"web outside TCP 1", "remote web TCP 1"}, []string{"unknown outside TCP 1"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster.Policies = nil
			for _, spec := range c.specs {
				policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
				Check(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &policy.Spec))
				cluster.Policies = append(cluster.Policies, policy)
			}
			rules := Rules{Ingress: Compile(cluster, networkingv1.PolicyTypeIngress), Egress: Compile(cluster, networkingv1.PolicyTypeEgress)}
			for _, text := range slices.Concat(c.allowed, c.denied) {
				var from, to string
				var p packet
				Must(fmt.Sscan(text, &from, &to, &p.protocol, &p.port))(t)
				p.from, p.to = netip.MustParseAddr(addresses[from]), netip.MustParseAddr(addresses[to])
				if want := slices.Contains(c.allowed, text); rules.passes(p) != want {
					t.Errorf("%s: passes is %t", text, !want)
				}
			}
		})
	}
}
