package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// route publishes a port by TLS server name. It returns all the names that lead to it.
func (r *Runtime) route(ctx context.Context, plane runtime.Plane, l workload.Listener, want *corev1.Service, chosen string) (at workload.Address, hosts []string, err error) {
	at = workload.Address{Host: chosen, Port: 443}
	if named := l.Publish.Strategy.Route; named != nil && named.Hostname != "" {
		if at.Host = strings.ToLower(string(named.Hostname)); l.Publish.Borrowed {
			at.Host = l.Port + "-" + at.Host // under the same wildcard
		}
	} else if at.Host == "" && r.GatewayDomain != "" {
		at.Host = l.Port + "-" + plane.ID + "." + r.GatewayDomain
	} else if at.Host == "" && !r.routes {
		return at, nil, &runtime.Pending{Overdue: true, Message: "a Route needs a host name, and the management side has no domain to make one in\n  run `hangar install --gateway-domain DOMAIN`, or create the cluster anew with route.hostname"}
	}
	want.Annotations[hostAnnotation] = at.Host
	stored, err := r.putService(ctx, want)
	if err != nil {
		return at, nil, err
	}
	if !r.routes {
		if at.Port, err = r.gatewayPort(ctx); err != nil {
			return at, nil, err
		}
	}
	for i, host := range append([]string{at.Host}, l.Publish.Aliases...) {
		if host = strings.ToLower(host); r.routes {
			host, err = r.putOpenShiftRoute(ctx, plane, fmt.Sprint(stored.Name, "-", i), host, stored, l)
		} else {
			err = r.putGatewayRoute(ctx, plane, host, stored, l)
		}
		if hosts = append(hosts, host); err != nil {
			return at, nil, err
		}
	}
	at.Host = hosts[0]
	return at, hosts, nil
}

func (r *Runtime) gatewayPort(ctx context.Context) (int32, error) {
	front, found, err := find(ctx, r, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Gateway}})
	if err != nil || !found || len(front.Spec.Ports) == 0 {
		return 0, cmp.Or(err, fmt.Errorf("the Service %s/%s is missing\n  run `hangar install` again", Namespace, Gateway))
	} else if front.Spec.Type == corev1.ServiceTypeNodePort {
		return front.Spec.Ports[0].NodePort, nil
	}
	return front.Spec.Ports[0].Port, nil
}

// A gateway route is a ConfigMap in Hangar's own namespace, where no tenant can write. It is named
// after its host, so only one cluster can have that.
const hostKey, routeKey = "host", "route.json"

func gatewayRouteName(host string) string { return "route-" + digest(host) }

func (r *Runtime) putGatewayRoute(ctx context.Context, plane runtime.Plane, host string, to *corev1.Service, l workload.Listener) error {
	route, err := gatewayRoute(plane, workload.Address{Host: to.Spec.ClusterIP, Port: l.Usual}, allowed(l))
	if err == nil {
		err = r.putRoute(ctx, plane, gatewayRouteName(host), route, hostKey, host)
	}
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%w: %s leads to another cluster\n  choose another name", runtime.ErrAddressTaken, host)
	}
	return err
}

// putRoute writes one for the gateway, with a further key that says what it is for.
func (r *Runtime) putRoute(ctx context.Context, plane runtime.Plane, name string, route gateway.Route, key, value string) error {
	encoded, err := statefile.Encode(route)
	if plane.Namespace = Namespace; err != nil {
		return err
	}
	want := &corev1.ConfigMap{ObjectMeta: named(plane, name), Data: map[string]string{key: value, routeKey: string(encoded)}}
	_, err = put(ctx, r, want, func(have *corev1.ConfigMap) bool {
		drifted := !maps.Equal(have.Data, want.Data)
		have.Data = want.Data
		return drifted
	})
	return err
}

// pruneRoutes removes a plane's routes, apart from those of some hosts and some detours.
func (r *Runtime) pruneRoutes(ctx context.Context, plane runtime.Plane, hosts, detours []string) error {
	keep := slices.Clone(detours)
	for _, host := range hosts {
		keep = append(keep, gatewayRouteName(host))
	}
	if plane.Namespace != "" {
		if err := r.pruneDetours(ctx, plane, detours); err != nil {
			return err
		}
	}
	if err := r.prune(ctx, runtime.Plane{ID: plane.ID, Namespace: Namespace}, &corev1.ConfigMapList{}, keep); err != nil || !r.routes || plane.Namespace == "" {
		return err
	}
	routes := &unstructured.UnstructuredList{}
	routes.SetGroupVersionKind(routeKind().GroupVersion().WithKind("RouteList"))
	err := r.list(ctx, plane, routes)
	for _, route := range routes.Items {
		if host, _, _ := unstructured.NestedString(route.Object, "spec", "host"); !slices.Contains(hosts, host) {
			err = errors.Join(err, client.IgnoreNotFound(r.client.Delete(ctx, &route, client.DisableReadYourWritesConsistency)))
		}
	}
	return err
}

func routeKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "route.openshift.io", Version: "v1", Kind: "Route"}
}

// openShiftRoute is the part of that kind which Hangar writes.
type openShiftRoute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Host string `json:"host,omitempty"`
		To   struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"to"`
		Port struct {
			Target string `json:"targetPort"`
		} `json:"port"`
		TLS struct {
			Termination string `json:"termination"`
		} `json:"tls"`
	} `json:"spec"`
}

// putOpenShiftRoute returns the Route's host, which OpenShift chooses if none is given.
func (r *Runtime) putOpenShiftRoute(ctx context.Context, plane runtime.Plane, name, host string, to *corev1.Service, l workload.Listener) (string, error) {
	route := openShiftRoute{ObjectMeta: named(plane, name)}
	route.SetGroupVersionKind(routeKind())
	route.Spec.Host, route.Spec.To.Kind, route.Spec.To.Name, route.Spec.Port.Target, route.Spec.TLS.Termination = host, "Service", to.Name, l.Port, "passthrough"
	// Watches and tunnels are quiet for long, and the router knows its list under two names.
	route.Annotations = map[string]string{"haproxy.router.openshift.io/timeout-tunnel": "24h"}
	if ranges := strings.Join(allowed(l), " "); ranges != "" {
		route.Annotations["haproxy.router.openshift.io/ip_allowlist"], route.Annotations["haproxy.router.openshift.io/ip_whitelist"] = ranges, ranges
	}
	route.Annotations[digestAnnotation] = digest(route)
	content, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(&route)
	if err != nil {
		return "", err
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(routeKind())
	if err = r.live.Get(ctx, client.ObjectKey{Namespace: plane.Namespace, Name: name}, stored); client.IgnoreNotFound(err) == nil && stored.GetAnnotations()[digestAnnotation] != route.Annotations[digestAnnotation] {
		stored = &unstructured.Unstructured{Object: content}
		err = r.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(stored), client.ForceOwnership, client.DisableReadYourWritesConsistency)
	}
	if host, _, _ = unstructured.NestedString(stored.Object, "spec", "host"); err == nil && host == "" {
		err = fmt.Errorf("OpenShift gave the Route %s/%s no host", plane.Namespace, name)
	}
	return host, err
}
