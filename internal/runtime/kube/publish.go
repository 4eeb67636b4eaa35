package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// balancerTimeout is how long a cloud may take to give a load balancer its address.
const balancerTimeout = 5 * time.Minute

// A publisher writes one plane's publications, and fills in their addresses.
type publisher struct {
	*Runtime
	plane    runtime.Plane
	topology *workload.Topology
	// routeNames are those of the routes and EndpointSlices that are in use.
	routeNames []string
}

// publish returns the names of the Services that it keeps.
func (r *Runtime) publish(
	ctx context.Context, plane runtime.Plane, listeners []workload.Listener, topology *workload.Topology,
) (services []string, err error) {
	listeners = slices.DeleteFunc(slices.Clone(listeners), func(l workload.Listener) bool { return l.Publish == nil })
	publications, unavailable, err := r.publications(ctx, plane, listeners)
	if err != nil {
		return nil, err
	}
	w := &publisher{Runtime: r, plane: plane, topology: topology}
	for _, p := range publications {
		err := w.write(ctx, p)
		if err != nil && !isUnavailable(err) {
			return nil, err
		}
		// All are asked for at once, since balancers take minutes.
		if unavailable == nil {
			unavailable = err
		}
		services = append(services, p.name)
	}
	for _, l := range listeners {
		_, published := topology.Published[l.PortID]
		if !published && len(topology.Kept[l.PortID]) == 0 {
			return nil, unavailable
		}
	}
	topology.Unpublished = unavailable
	return services, r.pruneRoutes(ctx, plane, w.routeNames)
}

// write serves a publication's kept addresses even if the wanted one cannot be had.
func (w *publisher) write(ctx context.Context, p *publication) error {
	want := service(w.plane, p.name, p.listeners())
	want.Annotations = map[string]string{strategyAnnotation: string(p.strategy), addressesAnnotation: "[]"}
	if p.host != "" {
		want.Annotations[hostAnnotation] = p.host
	}
	if p.chosen != "" {
		want.Annotations[chosenAnnotation] = p.chosen
	}
	if p.stored != nil {
		want.Annotations[addressesAnnotation] = p.stored.Annotations[addressesAnnotation]
	}
	if p.strategy != v1beta1.Route || w.routes {
		if err := w.intercept(ctx, p, want); err != nil {
			return err
		}
	}

	var unavailable error
	switch p.strategy {
	case v1beta1.LoadBalancer:
		unavailable = w.putBalancer(ctx, p, want)
	case v1beta1.NodePort:
		unavailable = w.putNodePort(ctx, p, want)
	default:
		unavailable = w.putRoutes(ctx, p, want)
	}
	if unavailable != nil && (p.stored == nil || !isUnavailable(unavailable)) {
		return unavailable
	}

	served := w.collect(p, unavailable == nil)
	if err := w.resetProbes(ctx, p.stored, served); err != nil {
		return err
	}
	text, _ := json.Marshal(served) // strings and numbers
	want.Annotations[addressesAnnotation] = string(text)
	if _, err := put(ctx, w.Runtime, want); err != nil {
		return err
	}
	return unavailable
}

// collect adds a publication's kept addresses to the topology, and returns all that it serves.
func (w *publisher) collect(p *publication, published bool) []servedAddress {
	served := []servedAddress{}
	add := func(l workload.Listener, address workload.Address) (added bool) {
		// The operator is not among the clients that are allowed.
		a := servedAddress{Name: l.Port, Address: address, Probe: l.Publish.Probe && len(l.Publish.Allow) == 0}
		if slices.Contains(served, a) {
			return false
		}
		served = append(served, a)
		return true
	}
	if published {
		for _, l := range p.wanted {
			add(l, w.topology.Published[l.PortID])
		}
	}
	for _, k := range p.kept {
		if add(k.Listener, k.address) {
			w.topology.Kept[k.PortID] = append(w.topology.Kept[k.PortID], k.address)
		}
	}
	return served
}

func (w *publisher) putService(ctx context.Context, p *publication, want *corev1.Service) error {
	stored, err := put(ctx, w.Runtime, want)
	if err == nil {
		p.stored = stored
	}
	return err
}

func allowed(l workload.Listener) (ranges []string) {
	for _, cidr := range l.Publish.Allow {
		ranges = append(ranges, string(cidr))
	}
	return ranges
}

func balancerHosts(s *corev1.Service) (hosts []string) {
	if s == nil {
		return nil
	}
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		hosts = append(hosts, cmp.Or(ingress.Hostname, ingress.IP))
	}
	return hosts
}

func (w *publisher) putBalancer(ctx context.Context, p *publication, want *corev1.Service) error {
	want.Spec.Type = corev1.ServiceTypeLoadBalancer
	want.Spec.LoadBalancerSourceRanges = allowed(p.listeners()[0])
	given := balancerHosts(p.stored)
	// An IP address that the cloud has taken back cannot be kept.
	p.kept = slices.DeleteFunc(p.kept, func(k keptAddress) bool {
		return net.ParseIP(k.address.Host) != nil && !slices.Contains(given, k.address.Host)
	})
	var names []string
	if p.host != "" {
		names = append(names, p.host)
	}
	for _, k := range p.kept {
		if !slices.Contains(given, k.address.Host) && !slices.Contains(names, k.address.Host) {
			names = append(names, k.address.Host)
		}
	}
	if len(names) > 0 {
		want.Annotations["external-dns.alpha.kubernetes.io/hostname"] = strings.Join(names, ",")
	}
	if err := w.putService(ctx, p, want); err != nil {
		return err
	}
	if len(given) == 0 && len(p.wanted) > 0 {
		return &runtime.Pending{
			Overdue: w.overdue(w.plane.ID, p.stored.CreationTimestamp, balancerTimeout),
			Message: fmt.Sprintf("the LoadBalancer Service %s/%s has no address\n"+
				"  if the management cluster has no load balancers, use NodePort or Route in spec.services",
				want.Namespace, want.Name),
		}
	}
	for _, l := range p.wanted {
		w.topology.Published[l.PortID] = workload.Address{Host: cmp.Or(p.host, given[0]), Port: l.Usual}
	}
	return nil
}

func (w *publisher) putNodePort(ctx context.Context, p *publication, want *corev1.Service) error {
	l, port := p.listeners()[0], &want.Spec.Ports[0]
	want.Spec.Type = corev1.ServiceTypeNodePort
	// Nothing in front of a node port filters, and only a pod's own node keeps the client's address.
	if ranges := allowed(l); len(ranges) > 0 {
		want.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		want.Annotations[guardAnnotation] = strings.Join(ranges, ",")
		port.TargetPort = intstr.FromString(guardedName(l.Port))
	}
	switch {
	case p.nodePort != 0:
		port.NodePort = p.nodePort
	case p.stored != nil:
		port.NodePort = nodePortOf(p.stored)
	case len(l.Publish.Keep) > 0:
		port.NodePort = l.Publish.Keep[0].Port // its Service may have been deleted
	default:
		port.NodePort = l.Publish.Wish
	}
	err := w.putService(ctx, p, want)
	if isPortRefused(err) && p.nodePort == 0 {
		port.NodePort = 0
		err = w.putService(ctx, p, want)
	}
	if isPortRefused(err) {
		return fmt.Errorf("%w: %w\n  free that port, or name another in spec.services", runtime.ErrAddressTaken, err)
	}
	if err != nil {
		return err
	}
	port.NodePort = p.stored.Spec.Ports[0].NodePort
	p.kept = slices.DeleteFunc(p.kept, func(k keptAddress) bool { return k.address.Port != port.NodePort })
	if len(p.wanted) > 0 {
		w.topology.Published[l.PortID] = workload.Address{Host: p.host, Port: port.NodePort}
	}
	return nil
}

func isPortRefused(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "nodePort")
}
