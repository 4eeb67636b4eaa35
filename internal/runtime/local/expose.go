package local

import (
	"context"
	"os"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Expose implements runtime.Runtime.
func (r *Runtime) Expose(_ context.Context, plane runtime.Plane, needs workload.Needs) (workload.Topology, error) {
	topology := workload.Topology{
		MaxReplicas: 1,
		Internal:    map[workload.PortID]workload.Address{},
		Published:   map[workload.PortID]workload.Address{},
		Kept:        map[workload.PortID][]workload.Address{},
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
	topology.BindIP = addrs.IP.String()
	topology.Replica = topology.Internal
	for _, l := range needs.Listeners {
		topology.Internal[l.PortID] = workload.Address{Host: addrs.IP.String(), Port: int32(addrs.Internal[l.String()])}
	}
	err = r.publish(plane, addrs, needs.Listeners, &topology)
	return topology, err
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
