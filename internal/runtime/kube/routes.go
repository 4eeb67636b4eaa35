package kube

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// putRoutes publishes a port by TLS server name.
func (w *publisher) putRoutes(ctx context.Context, p *publication, want *corev1.Service) error {
	if err := w.putService(ctx, p, want); err != nil {
		return err
	}
	port, err := w.routerPort(ctx)
	if err != nil {
		return err
	}
	l := p.listeners()[0]
	p.kept = slices.DeleteFunc(p.kept, func(k keptAddress) bool { return k.address.Port != port })
	var hosts []string
	for _, k := range p.kept {
		hosts = append(hosts, k.address.Host)
	}
	var taken error
	for _, host := range append(hosts, l.Publish.Aliases...) {
		_, err := w.putRoute(ctx, strings.ToLower(host), p.stored, l)
		if err != nil && !isUnavailable(err) {
			return err
		}
		taken = errors.Join(taken, err)
	}
	if len(p.wanted) == 0 || taken != nil {
		return taken
	}
	host, err := w.putRoute(ctx, p.host, p.stored, l)
	if err != nil {
		return err
	}
	want.Annotations[hostAnnotation] = host
	w.topology.Published[l.PortID] = workload.Address{Host: host, Port: port}
	w.topology.ByName = append(w.topology.ByName, l.String())
	return nil
}

// putRoute returns the host, which OpenShift chooses if it is empty.
func (w *publisher) putRoute(ctx context.Context, host string, to *corev1.Service, l workload.Listener) (string, error) {
	if w.routes {
		return w.putOpenShiftRoute(ctx, host, to, l)
	}
	route, err := gatewayRoute(w.plane, workload.Address{Host: to.Spec.ClusterIP, Port: l.Usual}, allowed(l))
	if err != nil {
		return "", err
	}
	err = w.putGatewayRoute(ctx, gatewayRouteName(host), route, map[string]string{hostKey: host})
	if errors.Is(err, runtime.ErrAddressTaken) {
		return "", fmt.Errorf("%w: %s leads to another cluster\n  choose another name", err, host)
	}
	return host, err
}

// routerPort is where clients reach OpenShift's router, or else the gateway.
func (r *Runtime) routerPort(ctx context.Context) (int32, error) {
	if r.routes {
		return 443, nil
	}
	front, _, err := find(ctx, r, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Gateway}})
	switch {
	case err != nil:
		return 0, err
	case len(front.Spec.Ports) == 0:
		return 0, fmt.Errorf("the Service %s/%s is missing\n  run `hangar install` again", Namespace, Gateway)
	case front.Spec.Type == corev1.ServiceTypeNodePort:
		return front.Spec.Ports[0].NodePort, nil
	}
	return front.Spec.Ports[0].Port, nil
}

// A gateway route is a ConfigMap in Hangar's own namespace, where no tenant can write. It is named
// after its host or its port, so only one cluster can have that.
const hostKey, routeKey = "host", "route.json"

func gatewayRouteName(host string) string { return "route-" + digest(host) }

func inOwnNamespace(id string) runtime.Plane { return runtime.Plane{ID: id, Namespace: Namespace} }

func gatewayRoute(plane runtime.Plane, backend workload.Address, allow []string) (gateway.Route, error) {
	to, err := netip.ParseAddrPort(backend.String())
	if err != nil {
		return gateway.Route{}, err
	}
	ranges, err := gateway.ParseRanges(allow)
	return gateway.Route{
		Backend:   to,
		Allow:     ranges,
		Hold:      plane.Hold,
		Heartbeat: plane.Heartbeat,
	}, err
}

func (r *Runtime) gatewayRoutes(ctx context.Context, id string) ([]corev1.ConfigMap, error) {
	var routes corev1.ConfigMapList
	err := r.list(ctx, inOwnNamespace(id), &routes)
	return routes.Items, err
}

// putGatewayRoute stores a route with data that says what it is for, unless another plane has that name.
func (w *publisher) putGatewayRoute(ctx context.Context, name string, route gateway.Route, data map[string]string) error {
	encoded, err := statefile.Encode(route)
	if err != nil {
		return err
	}
	data[routeKey] = string(encoded)
	want := &corev1.ConfigMap{ObjectMeta: named(inOwnNamespace(w.plane.ID), name), Data: data}
	w.claiming.Lock()
	defer w.claiming.Unlock()
	have, found, err := find(ctx, w.Runtime, want)
	if err != nil {
		return err
	}
	if found && planeOf(have) != w.plane.ID {
		return runtime.ErrAddressTaken
	}
	w.routeNames = append(w.routeNames, name)
	_, err = put(ctx, w.Runtime, want)
	return err
}

// pruneRoutes removes a plane's routes and their EndpointSlices, apart from those that keep names.
func (r *Runtime) pruneRoutes(ctx context.Context, plane runtime.Plane, keep []string) error {
	if plane.Namespace != "" {
		if err := r.pruneSlices(ctx, plane, keep); err != nil {
			return err
		}
	}
	if plane.Namespace != "" && r.routes {
		if err := r.prune(ctx, plane, newRouteList(), keep); err != nil {
			return err
		}
	}
	return r.prune(ctx, inOwnNamespace(plane.ID), &corev1.ConfigMapList{}, keep)
}
