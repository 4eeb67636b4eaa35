package nodeaddons

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	. "github.com/hangar-project/hangar/test/framework"
)

func TestWhichServiceGetsTheNodesPorts(t *testing.T) {
	const (
		served = "conditions: [{type: " + servedCondition + ", status: 'True'}], loadBalancer: {ingress: [{ip: 10.0.0.9}]}"
		http   = "type: LoadBalancer, ports: [{protocol: TCP, port: 80}]"
	)
	type service struct{ spec, status, want string }
	for name, services := range map[string][]service{
		"the older of two":                 {{http, "", "10.0.0.1"}, {http, "", "Service /0 has port 80"}},
		"one that is served keeps its own": {{http, "", "Service /1 has port 80"}, {http, served, "10.0.0.1"}},
		"each protocol has its own":        {{http, "", "10.0.0.1"}, {"type: LoadBalancer, ports: [{protocol: UDP, port: 80}]", "", "10.0.0.1"}},
		"none gets a reserved one, or holds others meanwhile": {
			{"type: LoadBalancer, ports: [{protocol: TCP, port: 80}, {protocol: TCP, port: 22}]", served, "reserves port 22"},
			{http, "", "10.0.0.1"},
		},
		"another load balancer's is left alone": {
			{http, "loadBalancer: {ingress: [{ip: 192.0.2.1}]}", ""}, {http + ", loadBalancerClass: a/b", "", ""}, {http, "", "10.0.0.1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var all []*corev1.Service
			for i, s := range services {
				object := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), CreationTimestamp: metav1.Unix(int64(i), 0)}}
				Check(t, yaml.Unmarshal([]byte("{spec: {ipFamilies: [IPv4], "+s.spec+"}, status: {"+s.status+"}}"), object))
				all = append(all, object)
			}
			addresses := []netip.Addr{netip.MustParseAddr("fd00::1"), netip.MustParseAddr("10.0.0.1")}
			got := make([]string, len(all))
			for _, changed := range assign(all, addresses, Must(parsePorts("22,\r\n 10250"))(t)) {
				i := Must(strconv.Atoi(changed.Name))(t)
				all[i], got[i] = changed, changed.Status.Conditions[0].Message
				if ingress := changed.Status.LoadBalancer.Ingress; len(ingress) > 0 {
					got[i] = ingress[0].IP
				}
			}
			for i, s := range services {
				if !strings.Contains(got[i], s.want) || s.want == "" && got[i] != "" {
					t.Errorf("Service %d: got %q, want %q", i, got[i], s.want)
				}
			}
			if again := assign(all, addresses, []int32{22}); len(again) > 0 {
				t.Errorf("a second pass changes %v", again)
			}
		})
	}
}
