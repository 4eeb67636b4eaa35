package nodeaddons

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
)

// servedCondition is on each Service whose status is this add-on's.
const servedCondition = "hangar.dev/NodeLoadBalancer"

// maxAddresses keeps a Service's status, and each node's rules for it, small in a large cluster.
const maxAddresses = 16

// loadBalancers gives Services the nodes' own addresses, at which kube-proxy then serves them.
type loadBalancers struct {
	api      corev1client.CoreV1Interface
	nodes    cache.Lister[corev1.Node]
	services cache.Lister[corev1.Service]
	settings cache.Lister[corev1.ConfigMap]
}

func runLoadBalancers(ctx context.Context, cluster *cache.Cluster) error {
	api, err := cluster.Clientset()
	if err != nil {
		return err
	}
	l := &loadBalancers{api: api.CoreV1()}
	changed := async.NewSignal()
	settings := cache.Core("configmaps")
	settings.Namespace, settings.FieldSelector = metav1.NamespaceSystem, "metadata.name="+addons.LoadBalancerConfigMap
	var errs [3]error
	l.nodes, errs[0] = cache.Watch[corev1.Node](ctx, cluster, cache.Core("nodes"), changed)
	l.services, errs[1] = cache.Watch[corev1.Service](ctx, cluster, cache.Core("services"), changed)
	l.settings, errs[2] = cache.Watch[corev1.ConfigMap](ctx, cluster, settings, changed)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return cache.Follow(ctx, "load balancers", changed, l.sync)
}

func (l *loadBalancers) sync(ctx context.Context) error {
	settings := l.settings.Get(metav1.NamespaceSystem, addons.LoadBalancerConfigMap)
	if settings == nil || !l.nodes.Synced() || !l.services.Synced() {
		return nil
	}
	reserved, err := parsePorts(settings.Data[addons.ReservedPorts])
	if err != nil {
		return fmt.Errorf("the ConfigMap %s/%s: %s: %w", settings.Namespace, settings.Name, addons.ReservedPorts, err)
	}
	for _, service := range assign(l.services.List(), nodeAddresses(l.nodes.List()), reserved) {
		_, failure := l.api.Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{FieldManager: fieldManager})
		if client.IgnoreNotFound(failure) != nil {
			// A port that this one is to give up must not go to a later one yet.
			return fmt.Errorf("the Service %s/%s: %w", service.Namespace, service.Name, failure)
		}
	}
	return nil
}

func parsePorts(text string) (ports []int32, _ error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		port, err := strconv.ParseUint(word, 10, 16)
		if err != nil {
			return nil, fmt.Errorf("%q is not a port\n  list numbers, as in \"22 10250\"", word)
		}
		ports = append(ports, int32(port))
	}
	return ports, nil
}

// nodeAddresses are those of the Ready nodes. Local nodes have load balancers of their own.
func nodeAddresses(nodes []*corev1.Node) (addresses []netip.Addr) {
	for _, node := range nodes {
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if excluded || !ready || node.Labels[v1beta1.LocalNodeLabel] != "" {
			continue
		}
		for _, a := range node.Status.Addresses {
			if address, err := netip.ParseAddr(a.Address); err == nil && a.Type == corev1.NodeInternalIP {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func isOurs(service *corev1.Service) bool {
	return meta.FindStatusCondition(service.Status.Conditions, servedCondition) != nil
}

func isServed(service *corev1.Service) bool {
	return meta.IsStatusConditionTrue(service.Status.Conditions, servedCondition)
}

// assign returns the Services whose status has to change, with the new one. Of two that want a port, the one that is
// served keeps it, and otherwise the older gets it.
func assign(services []*corev1.Service, addresses []netip.Addr, reserved []int32) (changed []*corev1.Service) {
	services = slices.Clone(services)
	slices.SortStableFunc(services, func(a, b *corev1.Service) int {
		switch {
		case isServed(a) == isServed(b):
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		case isServed(a):
			return -1
		}
		return 1
	})
	ports := nodePorts{reserved: reserved, owners: map[port]string{}}
	for _, service := range services {
		want := service.DeepCopy()
		status := &want.Status
		switch {
		case service.Spec.Type != corev1.ServiceTypeLoadBalancer || service.Spec.LoadBalancerClass != nil:
			meta.RemoveStatusCondition(&status.Conditions, servedCondition)
		case !isServed(service) && len(status.LoadBalancer.Ingress) > 0:
			// Another load balancer has it.
		case len(addresses) > 0 || isOurs(service):
			condition := ports.take(service)
			meta.SetStatusCondition(&status.Conditions, condition)
			status.LoadBalancer.Ingress = nil
			if condition.Status == metav1.ConditionTrue {
				status.LoadBalancer.Ingress = ingress(service, addresses)
			}
		}
		if !equality.Semantic.DeepEqual(want.Status, service.Status) {
			changed = append(changed, want)
		}
	}
	return changed
}

type port struct {
	protocol corev1.Protocol
	number   int32
}

// nodePorts has the Service that each of the nodes' ports is given to.
type nodePorts struct {
	reserved []int32
	owners   map[port]string
}

// take gives a Service all of its ports or none.
func (n nodePorts) take(service *corev1.Service) metav1.Condition {
	refused := metav1.Condition{Type: servedCondition, Status: metav1.ConditionFalse, Reason: "PortUnavailable"}
	for _, p := range service.Spec.Ports {
		if slices.Contains(n.reserved, p.Port) {
			refused.Message = fmt.Sprintf("the ConfigMap kube-system/%s reserves port %d; choose another", addons.LoadBalancerConfigMap, p.Port)
			return refused
		}
	}
	for _, p := range service.Spec.Ports {
		if owner := n.owners[port{p.Protocol, p.Port}]; owner != "" {
			refused.Message = fmt.Sprintf("the Service %s has port %d; choose another", owner, p.Port)
			return refused
		}
	}
	for _, p := range service.Spec.Ports {
		n.owners[port{p.Protocol, p.Port}] = service.Namespace + "/" + service.Name
	}
	return metav1.Condition{Type: servedCondition, Status: metav1.ConditionTrue, Reason: "Served", Message: "the Ready nodes serve it"}
}

func ingress(service *corev1.Service, addresses []netip.Addr) (all []corev1.LoadBalancerIngress) {
	for _, address := range addresses {
		family := corev1.IPv6Protocol
		if address.Is4() {
			family = corev1.IPv4Protocol
		}
		if slices.Contains(service.Spec.IPFamilies, family) && len(all) < maxAddresses {
			all = append(all, corev1.LoadBalancerIngress{IP: address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)})
		}
	}
	return all
}
