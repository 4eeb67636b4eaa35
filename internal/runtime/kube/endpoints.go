package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// proxyDelay is how long nodes get to learn of a new Service.
const proxyDelay = 3 * time.Second

// endpoints reports on every published address, and has those probed at which something should answer.
func (r *Runtime) endpoints(
	ctx context.Context, plane runtime.Plane, workloads []v1beta1.ComponentStatus,
) (all []runtime.Endpoint, err error) {
	services, err := r.publishedServices(ctx, plane)
	if err != nil {
		return nil, err
	}
	tasks := r.probes.For(plane.ID)
	defer tasks.Prune()
	for _, s := range services {
		addresses, recorded := addressesOf(&s)
		if !recorded {
			for _, port := range s.Spec.Ports {
				addresses = append(addresses, servedAddress{Name: port.Name})
			}
		}
		for _, a := range addresses {
			e := r.endpoint(plane, &s, a)
			all = append(all, e)
			serves := slices.ContainsFunc(workloads, func(w v1beta1.ComponentStatus) bool {
				return w.Name == e.Workload && w.Serves()
			})
			if !a.Probe || r.SkipProbes || !serves && !r.throughGateway(&s) {
				continue
			}
			internal, err := r.internalAddress(ctx, plane, e.PortID)
			if err != nil {
				return nil, err
			}
			r.keepProbing(tasks, &s, probeTarget{id: plane.ID, published: a.Address, internal: internal})
		}
	}
	return all, nil
}

func (r *Runtime) throughGateway(s *corev1.Service) bool {
	return s.Spec.Selector[noPodsLabel] != "" || strategyOf(s) == v1beta1.Route && !r.routes
}

func (r *Runtime) internalAddress(ctx context.Context, plane runtime.Plane, id workload.PortID) (workload.Address, error) {
	s, _, err := find(ctx, r, &corev1.Service{ObjectMeta: named(plane, id.Workload)})
	for _, port := range s.Spec.Ports {
		if port.Name == id.Port {
			return workload.Address{Host: s.Spec.ClusterIP, Port: port.Port}, err
		}
	}
	return workload.Address{}, err
}

func (r *Runtime) endpoint(plane runtime.Plane, s *corev1.Service, a servedAddress) runtime.Endpoint {
	e := runtime.Endpoint{PortID: portOf(s, a.Name), Address: a.Address}
	if s.Annotations[guardAnnotation] != "" {
		e.Note = "with allowedCIDRBlocks, a node port answers only on the nodes that run its pods"
	} else if strategyOf(s) == v1beta1.Route && !r.routes {
		e.Note = "that name has to lead to the Service " + Namespace + "/" + Gateway
	}
	switch {
	case s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0:
	case !a.Probe || r.SkipProbes:
		// A cluster that starts asleep has no pod whose start would give the nodes time to learn of its Service.
		e.Serving = plane.Hold == "" || r.overdue(plane.ID, s.CreationTimestamp, proxyDelay)
	case s.Annotations[resultKey(a.Address)] == resultReachable:
		e.Serving = true
	case s.Annotations[resultKey(a.Address)] == resultUnanswered:
		service := s.Namespace + "/" + s.Name
		if strategyOf(s) == v1beta1.Route && !r.routes {
			service = Namespace + "/" + Gateway
		}
		e.Problem = fmt.Sprintf("%s does not answer at %s\n"+
			"  make that address lead to the Service %s, or move the cluster with spec.services; "+
			"if only the operator cannot reach it, run `hangar install --probe-addresses=false`",
			e.Workload, a.Address, service)
	}
	return e
}
