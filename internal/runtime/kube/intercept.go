package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The gateway intercepts the clients of a Service when they have to be held or counted. It gives each published port
// a port of its own, since a client that dials an address sends no name, and an EndpointSlice adds the gateway's pods
// to the Service. The Service's address stays as it is.

// The gateway's ports for that.
const (
	FirstInterceptPort = 20000
	LastInterceptPort  = 29999
)

const (
	// GatewayID is the value of PlaneLabel on the gateway's own pods and Service.
	GatewayID = "hangar"
	// interceptName is that of such a route, with the gateway's port.
	interceptName = "detour-%d"
	// portKey, in such a route, has its port as workload/port, and serviceKey its Service.
	portKey, serviceKey = "port", "service"
	// noPodsLabel, in a Service's selector, leaves the gateway as its only endpoint.
	noPodsLabel = "hangar.dev/through-gateway"
	// sliceManager marks the EndpointSlices that lead to the gateway.
	sliceManager = "hangar.dev"
)

// intercept begins, keeps or ends the interception of one Service, which is yet to be written.
func (w *publisher) intercept(ctx context.Context, p *publication, service *corev1.Service) error {
	existing, err := w.gatewayRoutes(ctx, w.plane.ID)
	if err != nil {
		return err
	}
	wanted := w.plane.Hold != "" || w.plane.Heartbeat > 0
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  named(w.plane, service.Name+"-gateway"),
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for _, l := range p.listeners() {
		// A route outlasts its slice: nodes take a moment to learn of that, and its connections are still open.
		port := interceptPort(existing, service.Name, l.PortID)
		if port == 0 && !wanted {
			continue
		}
		port, err = w.putInterceptRoute(ctx, p, l, port)
		if err != nil {
			return err
		}
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
			Name:     &l.Port,
			Port:     new(int32(port)),
			Protocol: new(corev1.ProtocolTCP),
		})
	}
	if wanted {
		// A pod is ready before its cluster is usable, so the gateway has to be the only way in.
		service.Spec.Selector[noPodsLabel] = "true"
	} else if needed, err := w.stillNeedsGateway(ctx, w.plane, service.Name); !needed {
		return err
	}
	w.routeNames = append(w.routeNames, slice.Name)
	return w.putSlice(ctx, service.Name, slice)
}

// interceptPort returns the gateway's port for one of a Service's, or 0.
func interceptPort(routes []corev1.ConfigMap, service string, id workload.PortID) (port uint16) {
	for _, route := range routes {
		owner, known := route.Data[serviceKey]
		if route.Data[portKey] == id.String() && (owner == service || !known) {
			_, _ = fmt.Sscanf(route.Name, interceptName, &port)
		}
	}
	return port
}

// stillNeedsGateway reports whether a Service is intercepted, and Kubernetes has yet to list a ready pod behind it.
// A Service with no endpoint refuses its clients.
func (r *Runtime) stillNeedsGateway(ctx context.Context, plane runtime.Plane, service string) (bool, error) {
	var all discoveryv1.EndpointSliceList
	if err := r.list(ctx, plane, &all); err != nil {
		return false, err
	}
	isReady := func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
	intercepted := false
	for _, slice := range all.Items {
		switch {
		case slice.Labels[discoveryv1.LabelServiceName] != service:
		case slice.Labels[discoveryv1.LabelManagedBy] == sliceManager:
			intercepted = true
		case slices.ContainsFunc(slice.Endpoints, isReady):
			return false, nil
		}
	}
	return intercepted, nil
}

// putInterceptRoute finds a free port if it is given none.
func (w *publisher) putInterceptRoute(
	ctx context.Context, p *publication, l workload.Listener, port uint16,
) (uint16, error) {
	// A balancer or a router has filtered its clients, and hides their addresses.
	var allow []string
	if p.strategy == v1beta1.NodePort {
		allow = allowed(l)
	}
	route, err := gatewayRoute(w.plane, w.topology.Internal[l.PortID], allow)
	if err != nil {
		return 0, err
	}
	const tries = 100
	for range tries {
		if port == 0 {
			port = uint16(FirstInterceptPort + rand.IntN(LastInterceptPort-FirstInterceptPort+1))
		}
		route.Listen = netip.AddrPortFrom(netip.IPv4Unspecified(), port)
		name := fmt.Sprintf(interceptName, port)
		if !slices.Contains(w.routeNames, name) {
			err := w.putGatewayRoute(ctx, name, route, map[string]string{portKey: l.String(), serviceKey: p.name})
			if !errors.Is(err, runtime.ErrAddressTaken) {
				return port, err
			}
		}
		port = 0
	}
	return 0, errors.New("the gateway has no free port")
}

func (r *Runtime) putSlice(ctx context.Context, service string, want *discoveryv1.EndpointSlice) error {
	var gateways corev1.PodList
	if err := r.list(ctx, inOwnNamespace(GatewayID), &gateways); err != nil {
		return err
	}
	slices.SortFunc(gateways.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range gateways.Items {
		if pod.DeletionTimestamp == nil && isReady(&pod) {
			want.Endpoints = append(want.Endpoints, discoveryv1.Endpoint{
				Addresses:  []string{pod.Status.PodIP},
				NodeName:   &pod.Spec.NodeName,
				Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
			})
		}
	}
	want.Labels[discoveryv1.LabelServiceName] = service
	want.Labels[discoveryv1.LabelManagedBy] = sliceManager
	_, err := put(ctx, r, want)
	return err
}

// pruneSlices leaves alone those that Kubernetes makes, which have their Service's labels.
func (r *Runtime) pruneSlices(ctx context.Context, plane runtime.Plane, keep []string) error {
	var all discoveryv1.EndpointSliceList
	err := r.list(ctx, plane, &all)
	for _, slice := range all.Items {
		if slice.Labels[discoveryv1.LabelManagedBy] == sliceManager && !slices.Contains(keep, slice.Name) {
			err = errors.Join(err, client.IgnoreNotFound(r.client.Delete(ctx, &slice)))
		}
	}
	return err
}

// interceptedPlanes lists those whose slices name the gateway's pods.
func (r *Runtime) interceptedPlanes(ctx context.Context) (ids []string) {
	var all discoveryv1.EndpointSliceList
	ours := client.MatchingLabels{discoveryv1.LabelManagedBy: sliceManager}
	_ = r.cache.List(ctx, &all, ours, client.UnsafeDisableDeepCopy) // it fails only once ctx has ended
	for _, slice := range all.Items {
		ids = append(ids, slice.Labels[PlaneLabel])
	}
	return ids
}
