package local

import (
	"context"
	"net/netip"
	"os"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Expose implements runtime.Runtime.
func (r *Runtime) Expose(_ context.Context, plane runtime.Plane, needs workload.Needs) (workload.Topology, error) {
	topology := workload.Topology{
		MaxReplicas: 1,
		Internal:    map[workload.PortID]workload.Address{},
		Published:   map[workload.PortID]workload.Address{},
	}
	for _, volume := range needs.Volumes {
		if err := r.ensureVolume(plane, volume.Workload); err != nil {
			return topology, err
		}
	}
	addrs, err := r.allocate(plane, needs.Listeners)
	if err != nil {
		return topology, err
	}
	topology.BindIP, topology.Replica = addrs.IP.String(), topology.Internal
	routes := gateway.Routes{}
	for _, l := range needs.Listeners {
		internal := addrs.Internal[l.String()]
		topology.Internal[l.PortID] = workload.Address{Host: addrs.IP.String(), Port: int32(internal)}
		if l.Publish == nil {
			continue
		}
		allow, err := gateway.ParseRanges(l.Publish.Allow)
		if err != nil {
			return topology, err
		}
		published := addrs.Published[l.String()]
		routes[l.String()] = gateway.Route{
			Listen:    netip.AddrPortFrom(r.bind, published),
			Backend:   netip.AddrPortFrom(addrs.IP, internal),
			Allow:     allow,
			Hold:      plane.Hold,
			Heartbeat: plane.Heartbeat,
		}
		topology.Published[l.PortID] = workload.Address{Host: r.PublishedHost(l.Publish.Strategy), Port: int32(published)}
	}
	if len(routes) == 0 {
		return topology, gateway.Table(r.home).Delete(plane.ID)
	}
	return topology, gateway.Table(r.home).Put(plane.ID, routes)
}

// PublishedHost is the name that the user gave, else one that leads to the gateway. On one machine
// every strategy comes down to a port of the gateway.
func (r *Runtime) PublishedHost(s v1beta1.ServicePublishingStrategy) string {
	switch {
	case s.NodePort != nil:
		return s.NodePort.Address
	case s.LoadBalancer != nil && s.LoadBalancer.Hostname != "":
		return string(s.LoadBalancer.Hostname)
	case s.Route != nil && s.Route.Hostname != "":
		return string(s.Route.Hostname)
	case r.bind.IsUnspecified():
		if name, err := os.Hostname(); err == nil {
			return name
		}
		return "localhost"
	}
	return r.bind.String()
}
