package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The annotations of a Service that publishes ports.
const (
	// hostAnnotation keeps a host that Hangar chose from changing.
	hostAnnotation = "hangar.dev/host"
	// guardAnnotation has the ranges that the pods' guard lets in.
	guardAnnotation = "hangar.dev/guard"
	// wayAnnotation is on each such Service, and has its strategy.
	wayAnnotation = "hangar.dev/published-by"
)

// balancerPatience is how long a cloud may take to give a load balancer its address.
const balancerPatience = 5 * time.Minute

// publish fills in the published addresses, and returns the names of their Services.
func (r *Runtime) publish(ctx context.Context, plane runtime.Plane, listeners []workload.Listener, topology *workload.Topology) (services []string, err error) {
	var doors [][]workload.Listener
	for _, l := range listeners {
		switch {
		case l.Publish == nil:
		case l.Publish.Borrowed && l.Publish.Strategy.Type == v1beta1.LoadBalancer && len(doors) > 0 && doors[0][0].Workload == l.Workload:
			doors[0] = append(doors[0], l) // a balancer costs money, and has ports to spare
		default:
			doors = append(doors, []workload.Listener{l})
		}
	}
	var hosts, detours []string
	for _, door := range doors {
		first := door[0]
		want := service(plane, first.Workload+"-"+first.Port, door)
		have, _, findErr := find(ctx, r, want)
		if findErr != nil {
			return nil, findErr
		}
		way := cmp.Or(first.Publish.Strategy.Type, v1beta1.PublishingStrategyType(have.Annotations[wayAnnotation]), r.usualWay())
		want.Annotations, services = map[string]string{wayAnnotation: string(way)}, append(services, want.Name)
		if way != v1beta1.Route || r.routes {
			names, err := r.detour(ctx, plane, door, want, way, topology)
			if detours = append(detours, names...); err != nil {
				return nil, err
			}
		}
		var doorErr error
		switch chosen := have.Annotations[hostAnnotation]; way {
		case v1beta1.LoadBalancer:
			doorErr = r.balance(ctx, plane, door, want, topology)
		case v1beta1.NodePort:
			topology.Published[first.PortID], doorErr = r.openNodePort(ctx, first, want, chosen)
		default:
			var names []string
			topology.Published[first.PortID], names, doorErr = r.route(ctx, plane, first, want, chosen)
			topology.ByName, hosts = append(topology.ByName, first.String()), append(hosts, names...)
		}
		// All are asked for at once, since balancers take minutes.
		err = cmp.Or(err, doorErr)
	}
	if err != nil {
		return nil, err
	}
	return services, r.pruneRoutes(ctx, plane, hosts, detours)
}

// usualWay is for a cluster that names none: by name if names can be had, since that takes no port and no balancer.
func (r *Runtime) usualWay() v1beta1.PublishingStrategyType {
	if r.routes || r.GatewayDomain != "" {
		return v1beta1.Route
	}
	return v1beta1.NodePort
}

func allowed(l workload.Listener) (ranges []string) {
	for _, cidr := range l.Publish.Allow {
		ranges = append(ranges, string(cidr))
	}
	return ranges
}

func (r *Runtime) balance(ctx context.Context, plane runtime.Plane, door []workload.Listener, want *corev1.Service, topology *workload.Topology) error {
	var host string
	if named := door[0].Publish.Strategy.LoadBalancer; named != nil && named.Hostname != "" {
		if host = string(named.Hostname); door[0].Publish.Borrowed {
			host = door[0].Port + "-" + host // the name itself leads to another balancer
		}
		want.Annotations["external-dns.alpha.kubernetes.io/hostname"] = host
	}
	want.Spec.Type, want.Spec.LoadBalancerSourceRanges = corev1.ServiceTypeLoadBalancer, allowed(door[0])
	stored, err := r.putService(ctx, want)
	if err != nil {
		return err
	}
	given := stored.Status.LoadBalancer.Ingress
	if len(given) == 0 {
		return &runtime.Pending{Overdue: r.overdue(plane.ID, stored.CreationTimestamp, balancerPatience), Message: fmt.Sprintf(
			"the LoadBalancer Service %s/%s has no address\n  if the management cluster has no load balancers, create the cluster anew with NodePort or Route", stored.Namespace, stored.Name)}
	}
	for _, l := range door {
		topology.Published[l.PortID] = workload.Address{Host: cmp.Or(host, given[0].Hostname, given[0].IP), Port: l.Usual}
	}
	return nil
}

func (r *Runtime) openNodePort(ctx context.Context, l workload.Listener, want *corev1.Service, host string) (_ workload.Address, err error) {
	if named := l.Publish.Strategy.NodePort; named != nil {
		host, want.Spec.Ports[0].NodePort = named.Address, named.Port
	} else if host == "" {
		if host, err = r.nodeAddress(ctx); err != nil {
			return workload.Address{}, err
		}
	}
	want.Spec.Type, want.Annotations[hostAnnotation] = corev1.ServiceTypeNodePort, host
	// Nothing in front of a node port filters, and only a pod's own node keeps the client's address.
	if ranges := allowed(l); len(ranges) > 0 {
		want.Spec.ExternalTrafficPolicy, want.Spec.Ports[0].TargetPort = corev1.ServiceExternalTrafficPolicyLocal, intstr.FromString(guardedName(l.Port))
		want.Annotations[guardAnnotation] = strings.Join(ranges, ",")
	}
	if _, exists, _ := find(ctx, r, want); !exists && want.Spec.Ports[0].NodePort == 0 && l.Publish.Wish != 0 {
		wished := want.DeepCopy()
		wished.Spec.Ports[0].NodePort = l.Publish.Wish
		_, _ = r.putService(ctx, wished) // if it is refused, any port will do
	}
	stored, err := r.putService(ctx, want)
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), "nodePort") {
		return workload.Address{}, fmt.Errorf("%w: %w\n  free that port, or create the cluster anew with another", runtime.ErrAddressTaken, err)
	} else if err != nil {
		return workload.Address{}, err
	}
	return workload.Address{Host: host, Port: stored.Spec.Ports[0].NodePort}, nil
}

// nodeAddress is that of the first node, its external one if it has one.
func (r *Runtime) nodeAddress(ctx context.Context) (string, error) {
	var nodes corev1.NodeList
	if err := r.live.List(ctx, &nodes, client.Limit(10)); err != nil {
		return "", err
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
		for _, node := range nodes.Items {
			if i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == kind }); i >= 0 {
				return node.Status.Addresses[i].Address, nil
			}
		}
	}
	return "", errors.New("no node of the management cluster has an address")
}
