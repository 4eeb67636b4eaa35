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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A detour takes the clients of a Service through the gateway, which can hold and count them. The
// gateway gives each published port a port of its own, since a client that dials an address sends no
// name, and an EndpointSlice adds the gateway's pods to the Service. Its address stays as it is.

// The gateway's ports for detours.
const (
	FirstDetourPort = 20000
	LastDetourPort  = 29999
)

const (
	// GatewayID is the value of PlaneLabel on the gateway's own pods and Service.
	GatewayID = "hangar"
	// portKey, in a detour's route, has its port as workload/port.
	portKey = "port"
	// noPodsLabel, in a Service's selector, leaves the gateway as its only way.
	noPodsLabel = "hangar.dev/through-gateway"
	// sliceManager marks the EndpointSlices of detours.
	sliceManager = "hangar.dev"
)

func detourName(port uint16) string { return fmt.Sprint("detour-", port) }

func gatewayRoute(plane runtime.Plane, backend workload.Address, allow []string) (route gateway.Route, err error) {
	route = gateway.Route{Hold: plane.Hold, Heartbeat: plane.Heartbeat}
	if route.Backend, err = netip.ParseAddrPort(backend.String()); err == nil {
		route.Allow, err = gateway.ParseRanges(allow)
	}
	return route, err
}

func (r *Runtime) gatewayRoutes(ctx context.Context, id string) ([]corev1.ConfigMap, error) {
	var routes corev1.ConfigMapList
	err := r.list(ctx, runtime.Plane{ID: id, Namespace: Namespace}, &routes)
	return routes.Items, err
}

// detour makes, keeps or ends that of one Service, which is yet to be written. It returns the names of its routes and slice.
func (r *Runtime) detour(ctx context.Context, plane runtime.Plane, door []workload.Listener, service *corev1.Service, way v1beta1.PublishingStrategyType, topology *workload.Topology) (names []string, err error) {
	existing, err := r.gatewayRoutes(ctx, plane.ID)
	if err != nil {
		return nil, err
	}
	wanted := plane.Hold != "" || plane.Heartbeat > 0
	slice := &discoveryv1.EndpointSlice{ObjectMeta: named(plane, service.Name+"-gateway"), AddressType: discoveryv1.AddressTypeIPv4}
	for _, l := range door {
		// A route outlasts its slice: nodes take a moment to learn of that, and its connections are still open.
		i := slices.IndexFunc(existing, func(c corev1.ConfigMap) bool { return c.Data[portKey] == l.String() })
		if i < 0 && !wanted {
			continue
		}
		// A balancer or a router has filtered its clients, and hides their addresses.
		var allow []string
		if way == v1beta1.NodePort {
			allow = allowed(l)
		}
		route, err := gatewayRoute(plane, topology.Internal[l.PortID], allow)
		if err != nil {
			return nil, err
		}
		var port uint16
		if i >= 0 {
			_, _ = fmt.Sscanf(existing[i].Name, "detour-%d", &port)
		}
		if port, err = r.putDetourRoute(ctx, plane, l, route, port); err != nil {
			return nil, err
		}
		names, slice.Ports = append(names, detourName(port)), append(slice.Ports, discoveryv1.EndpointPort{Name: &l.Port, Port: new(int32(port)), Protocol: new(corev1.ProtocolTCP)})
	}
	if wanted {
		// A pod is ready before its cluster is usable, so the gateway has to be the only way in.
		service.Spec.Selector[noPodsLabel] = "true"
	} else if needed, err := r.stillNeedsGateway(ctx, plane, service.Name); !needed {
		return names, err
	}
	return append(names, slice.Name), r.putDetourSlice(ctx, service.Name, slice)
}

// stillNeedsGateway reports whether a Service has a detour, and Kubernetes has yet to list a ready pod behind it.
// A Service with no endpoint refuses its clients.
func (r *Runtime) stillNeedsGateway(ctx context.Context, plane runtime.Plane, service string) (bool, error) {
	var all discoveryv1.EndpointSliceList
	if err := r.list(ctx, plane, &all); err != nil {
		return false, err
	}
	isReady := func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
	detoured := false
	for _, slice := range all.Items {
		switch {
		case slice.Labels[discoveryv1.LabelServiceName] != service:
		case slice.Labels[discoveryv1.LabelManagedBy] == sliceManager:
			detoured = true
		case slices.ContainsFunc(slice.Endpoints, isReady):
			return false, nil
		}
	}
	return detoured, nil
}

// putDetourRoute finds a free port if it is given none. The route's name has its port, so only one cluster can have that.
func (r *Runtime) putDetourRoute(ctx context.Context, plane runtime.Plane, l workload.Listener, route gateway.Route, port uint16) (uint16, error) {
	const tries = 100
	var err error
	for try := range tries {
		if port == 0 || try > 0 {
			port = uint16(FirstDetourPort + rand.IntN(LastDetourPort-FirstDetourPort+1))
		}
		route.Listen = netip.AddrPortFrom(netip.IPv4Unspecified(), port)
		if err = r.putRoute(ctx, plane, detourName(port), route, portKey, l.String()); !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	return port, err
}

func (r *Runtime) putDetourSlice(ctx context.Context, service string, want *discoveryv1.EndpointSlice) error {
	var gateways corev1.PodList
	if err := r.list(ctx, runtime.Plane{ID: GatewayID, Namespace: Namespace}, &gateways); err != nil {
		return err
	}
	slices.SortFunc(gateways.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range gateways.Items {
		if pod.DeletionTimestamp == nil && isReady(&pod) {
			want.Endpoints = append(want.Endpoints, discoveryv1.Endpoint{Addresses: []string{pod.Status.PodIP}, NodeName: &pod.Spec.NodeName, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}})
		}
	}
	want.Labels[discoveryv1.LabelServiceName], want.Labels[discoveryv1.LabelManagedBy] = service, sliceManager
	_, err := put(ctx, r, want, func(have *discoveryv1.EndpointSlice) bool {
		have.Endpoints, have.Ports = want.Endpoints, want.Ports
		return false
	})
	return err
}

// pruneDetours leaves alone the slices that Kubernetes makes, which have their Service's labels.
func (r *Runtime) pruneDetours(ctx context.Context, plane runtime.Plane, keep []string) error {
	var all discoveryv1.EndpointSliceList
	err := r.list(ctx, plane, &all)
	for _, slice := range all.Items {
		if slice.Labels[discoveryv1.LabelManagedBy] == sliceManager && !slices.Contains(keep, slice.Name) {
			err = errors.Join(err, client.IgnoreNotFound(r.client.Delete(ctx, &slice)))
		}
	}
	return err
}

// detoured lists the planes whose slices name the gateway's pods.
func (r *Runtime) detoured(ctx context.Context) (ids []string) {
	var all discoveryv1.EndpointSliceList
	_ = r.cache.List(ctx, &all, client.MatchingLabels{discoveryv1.LabelManagedBy: sliceManager}, client.UnsafeDisableDeepCopy)
	for _, slice := range all.Items {
		ids = append(ids, slice.Labels[PlaneLabel])
	}
	return ids
}
