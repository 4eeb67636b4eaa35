package kube

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func routeKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "route.openshift.io", Version: "v1", Kind: "Route"}
}

// ServesRoutes reports whether a cluster has OpenShift's.
func ServesRoutes(mapper meta.RESTMapper) (bool, error) {
	return serves(mapper, routeKind().GroupKind())
}

func newRoute() *unstructured.Unstructured {
	route := &unstructured.Unstructured{}
	route.SetGroupVersionKind(routeKind())
	return route
}

func newRouteList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(routeKind().GroupVersion().WithKind("RouteList"))
	return list
}

func hostOf(route *unstructured.Unstructured) string {
	host, _, _ := unstructured.NestedString(route.Object, "spec", "host")
	return host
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

// routeFor returns the name and host of the Route that has a host, or is to have it. The one whose host OpenShift
// chooses has a short name, since that goes into the host.
func (w *publisher) routeFor(ctx context.Context, service, host string) (string, string, error) {
	name := service + "-" + digest(host)
	if host == "" {
		name = service + "-0"
	}
	stored := newRouteList()
	err := w.list(ctx, w.plane, stored)
	for _, route := range stored.Items {
		if host == "" && route.GetName() == name || host != "" && hostOf(&route) == host {
			return route.GetName(), hostOf(&route), err
		}
	}
	return name, host, err
}

func (w *publisher) putOpenShiftRoute(
	ctx context.Context, host string, to *corev1.Service, l workload.Listener,
) (string, error) {
	name, host, err := w.routeFor(ctx, to.Name, host)
	if err != nil {
		return "", err
	}
	route := openShiftRoute{ObjectMeta: named(w.plane, name)}
	route.SetGroupVersionKind(routeKind())
	route.Spec.Host = host
	route.Spec.To.Kind = "Service"
	route.Spec.To.Name = to.Name
	route.Spec.Port.Target = l.Port
	route.Spec.TLS.Termination = "passthrough"
	// Watches and tunnels are quiet for long, and the router knows its list under two names.
	route.Annotations = map[string]string{"haproxy.router.openshift.io/timeout-tunnel": "24h"}
	if ranges := strings.Join(allowed(l), " "); ranges != "" {
		route.Annotations["haproxy.router.openshift.io/ip_allowlist"] = ranges
		route.Annotations["haproxy.router.openshift.io/ip_whitelist"] = ranges
	}
	content, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(&route)
	if err != nil {
		return "", err
	}
	w.routeNames = append(w.routeNames, name)
	stored, err := put(ctx, w.Runtime, &unstructured.Unstructured{Object: content})
	if err != nil {
		return "", err
	}
	if hostOf(stored) == "" {
		return "", fmt.Errorf("OpenShift gave the Route %s/%s no host", w.plane.Namespace, name)
	}
	return hostOf(stored), nil
}
