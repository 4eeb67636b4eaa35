package localnodes

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	. "github.com/hangar-project/hangar/test/framework"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	Check(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

func TestMounts(t *testing.T) {
	t.Chdir("/")
	for text, want := range map[string]string{
		"/a b:/mnt/a":         "{/a b /mnt/a false}",
		"./src:/src:ro":       "{/src /src true}",
		"/at 12:30:/mnt":      "{/at 12:30 /mnt false}",
		"/a:/var/lib/mysql":   "{/a /var/lib/mysql false}",
		"/a:/etcetera":        "{/a /etcetera false}",
		"/a":                  "is not HOST:NODE",
		":/mnt":               "is not HOST:NODE",
		"/a:mnt":              "is not HOST:NODE",
		"/a:/":                "the node itself needs /",
		"/a:/var":             "the node itself needs /var",
		"/a:/mnt/../etc/kube": "the node itself needs /etc/kube",
	} {
		var spec v1beta1.NodePoolSpec
		err := (&flags{mounts: []string{text}}).SetPool(&spec)
		if err == nil {
			err = new(Platform).ValidatePool(&spec).Err()
		}
		if err != nil {
			ErrorContains(t, err, want)
		} else {
			Contains(t, fmt.Sprint(spec.Platform.Local.Mounts[0]), want)
		}
	}
}

func TestNoTwoNodesHaveOneAddress(t *testing.T) {
	const room = 245
	Property(t, func(r *rapid.T) {
		nodes := map[string]localnode.Node{}
		deleted := rapid.SliceOfN(rapid.IntRange(0, 300), 0, 40).Draw(r, "deleted")
		for i := 0; len(nodes) < room; i++ {
			address, err := freeAddress(nodes)
			_, taken := nodes[address.String()]
			if err != nil || taken || address.Less(localnode.FirstAddress()) || address.As4()[3] == 255 {
				r.Fatalf("node %d gets %s (%v)", len(nodes), address, err)
			}
			nodes[address.String()] = localnode.Node{Address: address, Created: time.Unix(int64(i), 0)}
			if i%7 == 6 && i/7 < len(deleted) {
				delete(nodes, fmt.Sprint("192.0.2.", deleted[i/7]))
			}
		}
		if address, err := freeAddress(nodes); err == nil {
			r.Fatalf("a full network has %s", address)
		}
	})
}

func TestLoadBalancers(t *testing.T) {
	p := publisher{clusterID: "id", nodes: []netip.Addr{localnode.FirstAddress()}, lowest: 1024}
	service := func(name, spec string) *corev1.Service {
		return parse[corev1.Service](t, "{metadata: {name: "+name+"}, spec: {"+spec+`, ports: [{port: 80, nodePort: 30001, protocol: TCP},
  {port: 8443, nodePort: 30002, protocol: TCP}, {port: 53, nodePort: 30003, protocol: UDP}]}}`)
	}
	for _, spec := range []string{"type: NodePort", "type: LoadBalancer, loadBalancerClass: other"} {
		if ports := p.servicePorts(service("a", spec)); ports != nil {
			t.Errorf("%s is published at %v", spec, ports)
		}
	}
	wanted, other := p.servicePorts(service("a", "type: LoadBalancer")), p.servicePorts(service("b", "type: LoadBalancer"))
	address := wanted[0].Listen.Addr()
	if !address.IsLoopback() || address == other[0].Listen.Addr() {
		t.Errorf("two Services are at %s and %s", address, other[0].Listen.Addr())
	}
	Contains(t, fmt.Sprint(wanted), fmt.Sprintf("[{%s:10080 [192.0.2.10:30001] } {%[1]s:8443 [192.0.2.10:30002] }]", address))

	if status, ok := ingress(wanted, wanted[:1]); ok {
		t.Errorf("it has the status %v before it is served", status)
	}
	status, _ := ingress(wanted, []localnode.Port{wanted[0], {Listen: wanted[1].Listen, Error: "in use"}})
	if ports := status[0].Ports; ports[0].Port != 10080 || ports[0].Error != nil || ports[1].Error == nil {
		t.Errorf("its ports are %v", ports)
	}
}
