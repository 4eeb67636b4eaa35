package kube

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestTheDefaultAddressOutlivesANode(t *testing.T) {
	for name, tc := range map[string]struct {
		addressing Addressing
		routes     bool
		nodes      int
		want       string
	}{
		"a single node is the address":  {Addressing{}, false, 1, "NodePort 192.0.2.0"},
		"none of several nodes is":      {Addressing{}, false, 2, "--gateway-domain"},
		"OpenShift's router has names":  {Addressing{}, true, 2, "Route"},
		"so does the gateway's domain":  {Addressing{GatewayDomain: "a.invalid"}, false, 2, "Route"},
		"a name may lead to node ports": {Addressing{NodePortAddress: "a.invalid"}, true, 2, "NodePort a.invalid"},
		"or each gets a balancer":       {Addressing{LoadBalancers: true}, true, 1, "LoadBalancer"},
	} {
		t.Run(name, func(t *testing.T) {
			api := fake.NewClientBuilder()
			for i := range tc.nodes {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node", i)}}
				node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", i)}}
				api.WithObjects(node)
			}
			strategy, host, err := tc.addressing.Default(t.Context(), api.Build(), tc.routes)
			Contains(t, fmt.Sprintln(strategy, host, err), tc.want)
		})
	}
}

// ask gives the API a strategy, which the tunnel borrows.
func (f *fixture) ask(t *testing.T, strategy string) {
	for i, l := range f.needs.Listeners[:2] {
		l.Publish.Strategy = v1beta1.ServicePublishingStrategy{}
		Check(t, yaml.UnmarshalStrict([]byte(strategy), &l.Publish.Strategy))
		l.Publish.Borrowed = i > 0 && strategy != ""
		if l.Publish.Borrowed && l.Publish.Strategy.NodePort != nil {
			l.Publish.Strategy.NodePort.Port = 0
		}
	}
}

func (f *fixture) keep(addresses map[workload.PortID]workload.Address) {
	for _, l := range f.needs.Listeners[:2] {
		l.Publish.Keep = []workload.Address{addresses[l.PortID]}
	}
}

// reconcileWithCloud gives each new load balancer an address.
func (f *fixture) reconcileWithCloud(t *testing.T) workload.Topology {
	t.Helper()
	if _, err := f.Expose(t.Context(), f.plane, f.needs); !isUnavailable(err) {
		Check(t, err)
	}
	for _, s := range Must(f.publishedServices(t.Context(), f.plane))(t) {
		if s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(balancerHosts(&s)) == 0 {
			f.patch(t, &s, s.Name, "status: {loadBalancer: {ingress: [{ip: 192.0.2.9}]}}", "status")
		}
	}
	return f.reconcile(t)
}

// leadsToTheAPI reads from the objects whether a client of an address would get through.
func (f *fixture) leadsToTheAPI(t *testing.T, address workload.Address) bool {
	t.Helper()
	if address.Port == 443 {
		key := client.ObjectKey{Namespace: Namespace, Name: gatewayRouteName(address.Host)}
		return f.admin.Get(t.Context(), key, &corev1.ConfigMap{}) == nil
	}
	var services corev1.ServiceList
	Check(t, f.admin.List(t.Context(), &services, client.InNamespace(f.plane.Namespace)))
	for _, s := range services.Items {
		hosts := strings.Split(s.Annotations["external-dns.alpha.kubernetes.io/hostname"], ",")
		for _, host := range append(hosts, balancerHosts(&s)...) {
			if host == address.Host || s.Spec.Ports[0].NodePort == address.Port {
				return true
			}
		}
	}
	return false
}

func TestAnOldAddressIsServedForAsLongAsItIsKept(t *testing.T) {
	f := newFixture(t)
	old := f.reconcile(t).Published
	for _, tc := range []struct{ strategy, want string }{
		{"{type: NodePort, nodePort: {address: other.invalid, port: 30001}}", "other.invalid:30001"},
		{"{type: LoadBalancer}", "192.0.2.9:6443"},
		{"{type: Route, route: {hostname: a.invalid}}", "a.invalid:443"},
		{"{type: Route, route: {hostname: b.invalid}}", "b.invalid:443"},
		{"{type: LoadBalancer, loadBalancer: {hostname: c.invalid}}", "c.invalid:6443"},
		{"{type: LoadBalancer, loadBalancer: {hostname: d.invalid}}", "d.invalid:6443"},
		{"", "nodes.invalid:"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			f.keep(old)
			f.ask(t, tc.strategy)
			both := f.reconcileWithCloud(t)
			f.requireQuiet(t)
			now := both.Published[apiPort()]
			Contains(t, now.String(), tc.want)
			for port, address := range old {
				if kept := both.Kept[port]; len(kept) != 1 || kept[0] != address {
					t.Errorf("%s keeps %v, not %s", port, kept, address)
				}
			}
			if !f.leadsToTheAPI(t, old[apiPort()]) || !f.leadsToTheAPI(t, now) {
				t.Errorf("%s or %s is not served", old[apiPort()], now)
			}

			f.keep(both.Published)
			after := f.reconcile(t)
			f.requireQuiet(t)
			if f.leadsToTheAPI(t, old[apiPort()]) || after.Published[apiPort()] != now || len(after.Kept) > 0 {
				t.Errorf("%s is still served, or the new address changed: %+v", old[apiPort()], after)
			}
			old = after.Published
		})
	}
}

func TestAnAddressThatCannotBeHadLeavesTheOldOneServed(t *testing.T) {
	f := newFixture(t)
	rival := runtime.Plane{ID: "rival", Namespace: metav1.NamespaceDefault}
	taken := []string{
		"{type: Route, route: {hostname: a.invalid}}", "{type: NodePort, nodePort: {address: a.invalid, port: 30001}}",
	}
	var rivals workload.Needs
	for i, strategy := range taken {
		l := workload.Listener{
			PortID:  workload.PortID{Workload: "api", Port: fmt.Sprint("p", i)},
			Usual:   int32(1 + i),
			Publish: &workload.Publishing{},
		}
		Check(t, yaml.UnmarshalStrict([]byte(strategy), &l.Publish.Strategy))
		rivals.Listeners = append(rivals.Listeners, l)
	}
	Must(f.Expose(t.Context(), rival, rivals))(t)

	old := f.reconcile(t).Published
	f.keep(old)
	for _, strategy := range append(taken, "{type: LoadBalancer}", "{type: Route}") {
		f.ask(t, strategy)
		topology := f.reconcile(t)
		if topology.Unpublished == nil || len(topology.Kept[apiPort()]) != 1 || !f.leadsToTheAPI(t, old[apiPort()]) {
			t.Errorf("with %s: %+v", strategy, topology)
		}
	}
	f.ask(t, "")
	if now := f.reconcile(t); now.Published[apiPort()] != old[apiPort()] || now.Unpublished != nil {
		t.Errorf("the change was taken back, and yet: %+v", now)
	}
	if left := Must(f.publishedServices(t.Context(), f.plane))(t); len(left) != 2 {
		t.Errorf("%d Services are left", len(left))
	}
}

func TestANewDefaultMovesClustersOnlyWhenAskedTo(t *testing.T) {
	f := newFixture(t)
	old := f.reconcile(t).Published
	f.keep(old)
	f.Addressing = Addressing{LoadBalancers: true}
	if now := f.reconcileWithCloud(t).Published[apiPort()]; now != old[apiPort()] {
		t.Errorf("it moved to %s", now)
	}
	f.Addressing.Revision++
	Contains(t, fmt.Sprint(f.reconcileWithCloud(t).Published), "192.0.2.9:6443", "192.0.2.9:8091")
	if services := Must(f.publishedServices(t.Context(), f.plane))(t); len(services) != 3 {
		t.Errorf("want the two old Services and one balancer, have %d", len(services))
	}
}

func TestADeletedServiceGetsItsNodePortAgain(t *testing.T) {
	f := newFixture(t)
	old := f.reconcile(t).Published
	f.keep(old)
	service := get(t, f, "api-https", &corev1.Service{})
	Check(t, f.admin.Delete(t.Context(), service))
	f.awaitCache(t, service, false)
	if now := f.reconcile(t).Published[apiPort()]; now != old[apiPort()] {
		t.Errorf("%s became %s", old[apiPort()], now)
	}
}

// No router is here, so this shows only what is asked of one.
func TestOpenShiftRoutes(t *testing.T) {
	f := newFixture(t)
	var definition apiextensionsv1.CustomResourceDefinition
	Check(t, yaml.UnmarshalStrict([]byte(`
metadata: {name: routes.route.openshift.io}
spec:
  group: route.openshift.io
  scope: Namespaced
  names: {plural: routes, kind: Route}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`), &definition))
	definitions := Must(clientset.NewForConfig(server.Config))(t).ApiextensionsV1().CustomResourceDefinitions()
	Must(definitions.Create(t.Context(), &definition, metav1.CreateOptions{}))(t)
	routes := func() (string, error) {
		list := newRouteList()
		err := f.admin.List(t.Context(), list, client.InNamespace(f.plane.Namespace))
		return string(Must(yaml.Marshal(list))(t)), err
	}
	Eventually(t, func() error {
		_, err := routes()
		return err
	})

	f.start(t, Addressing{})
	f.ask(t, "{type: Route, route: {hostname: a.invalid}}")
	api := f.needs.Listeners[0].Publish
	api.Aliases = []string{"b.invalid"}
	api.Allow = []v1beta1.CIDR{"192.0.2.0/24"}
	Contains(t, f.reconcile(t).Published[apiPort()].String(), "a.invalid:443")
	f.requireQuiet(t)
	Contains(t, Must(routes())(t), "host: b.invalid", "termination: passthrough", "ip_allowlist: 192.0.2.0/24")

	f.patch(t, newRoute(), "api-https-"+digest("a.invalid"), "spec: {tls: {termination: edge}}")
	api.Aliases = nil
	f.reconcile(t)
	if text := Must(routes())(t); strings.Contains(text, "b.invalid") || strings.Contains(text, "edge") {
		t.Error("a name that was given up keeps its Route, or drift stays:\n" + text)
	}
}
