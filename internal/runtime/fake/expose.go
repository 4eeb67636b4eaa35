package fake

import (
	"context"
	"fmt"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// DefaultHost is where a port is published if its strategy names no host.
const DefaultHost = "gateway.invalid"

// Expose implements runtime.Runtime.
func (r *Runtime) Expose(_ context.Context, spec runtime.Plane, needs workload.Needs) (workload.Topology, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.injected(Expose, spec.ID); err != nil {
		return workload.Topology{}, err
	}
	p := r.planes[spec.ID]
	if p == nil {
		p = &plane{
			internal:  map[workload.PortID]workload.Address{},
			published: map[workload.PortID]workload.Address{},
			volumes:   map[string]*Volume{},
			kept:      map[string][]byte{},
			instances: map[string]*instance{},
			starts:    map[string]int{},
		}
	}
	if err := r.makeVolumes(p, spec, needs.Volumes); err != nil {
		return workload.Topology{}, err
	}
	if p.spec.Hold != spec.Hold {
		r.changes++
		r.notify(spec.ID)
	}
	p.spec = spec
	r.planes[spec.ID] = p
	return r.allocate(p, needs.Listeners)
}

func (r *Runtime) allocate(p *plane, listeners []workload.Listener) (workload.Topology, error) {
	topology := workload.Topology{
		MaxReplicas: r.Capabilities().MaxReplicas,
		BindIP:      "0.0.0.0",
		Internal:    map[workload.PortID]workload.Address{},
		Replica:     map[workload.PortID]workload.Address{},
		Published:   map[workload.PortID]workload.Address{},
		Kept:        map[workload.PortID][]workload.Address{},
	}
	var endpoints []runtime.Endpoint
	for _, listener := range listeners {
		internal := r.internalAddress(p, listener)
		replica := internal
		if topology.MaxReplicas > 1 {
			replica.Host = listener.Workload + "-" + workload.Ordinal + "." + internal.Host
		}
		topology.Internal[listener.PortID] = internal
		topology.Replica[listener.PortID] = replica
		if listener.Publish == nil {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(listener.Publish.Keep), func(at workload.Address) bool {
			return !slices.Contains(p.endpoints, runtime.Endpoint{PortID: listener.PortID, Address: at})
		})
		published, err := r.publish(p, listener, kept)
		switch {
		case err == nil:
			topology.Published[listener.PortID] = published
			endpoints = append(endpoints, runtime.Endpoint{PortID: listener.PortID, Address: published})
			kept = slices.DeleteFunc(kept, func(at workload.Address) bool { return at == published })
		case len(kept) > 0:
			topology.Unpublished = err
		default:
			return topology, err
		}
		topology.Kept[listener.PortID] = kept
		for _, at := range kept {
			endpoints = append(endpoints, runtime.Endpoint{PortID: listener.PortID, Address: at})
		}
	}
	if !slices.Equal(endpoints, p.endpoints) {
		p.endpoints = endpoints
		r.changes++
		r.notify(p.spec.ID)
	}
	return topology, nil
}

func (r *Runtime) internalAddress(p *plane, listener workload.Listener) workload.Address {
	if address, ok := p.internal[listener.PortID]; ok {
		return address
	}
	address := workload.Address{Host: listener.Workload + "." + p.spec.ID + ".invalid", Port: listener.Usual}
	if r.options.Listen != nil {
		if own, ok := r.options.Listen(p.spec.ID, listener.PortID); ok {
			address = own
		}
	}
	p.internal[listener.PortID] = address
	return address
}

// publish gives the port that the strategy names, else the one that it had, else the one wished for, else a new one.
func (r *Runtime) publish(p *plane, listener workload.Listener, kept []workload.Address) (workload.Address, error) {
	strategy := listener.Publish.Strategy
	had := p.published[listener.PortID]
	address := workload.Address{Host: publishedHost(strategy), Port: had.Port}
	if len(kept) > 0 {
		address.Port = kept[0].Port
	}
	if strategy.NodePort != nil && strategy.NodePort.Port != 0 && !listener.Publish.Borrowed {
		address.Port = strategy.NodePort.Port
	}
	own := slices.ContainsFunc(kept, func(at workload.Address) bool { return at.Port == address.Port })
	if address.Port != had.Port && !own && r.taken(address.Port) {
		return address, fmt.Errorf("%w: port %d belongs to another cluster", runtime.ErrAddressTaken, address.Port)
	}
	if address.Port == 0 && !r.taken(listener.Publish.Wish) {
		address.Port = listener.Publish.Wish
	}
	for address.Port == 0 {
		r.lastPort++
		if !r.taken(r.lastPort) {
			address.Port = r.lastPort
		}
	}
	if address != had {
		p.published[listener.PortID] = address
		r.changes++
	}
	return address, nil
}

func (r *Runtime) taken(port int32) bool {
	for _, p := range r.planes {
		if slices.ContainsFunc(p.endpoints, func(e runtime.Endpoint) bool { return e.Address.Port == port }) {
			return true
		}
		for _, address := range p.published {
			if address.Port == port {
				return true
			}
		}
	}
	return false
}

func publishedHost(s v1beta1.ServicePublishingStrategy) string {
	switch {
	case s.NodePort != nil:
		return s.NodePort.Address
	case s.LoadBalancer != nil && s.LoadBalancer.Hostname != "":
		return string(s.LoadBalancer.Hostname)
	case s.Route != nil && s.Route.Hostname != "":
		return string(s.Route.Hostname)
	}
	return DefaultHost
}

// Published returns the address at which a port is published.
func (r *Runtime) Published(id string, port workload.PortID) (address workload.Address) {
	r.read(id, func(p *plane) { address = p.published[port] })
	return address
}

// Served returns every address at which a port is served, the kept ones too.
func (r *Runtime) Served(id string, port workload.PortID) (addresses []workload.Address) {
	r.read(id, func(p *plane) {
		for _, e := range p.endpoints {
			if e.PortID == port {
				addresses = append(addresses, e.Address)
			}
		}
	})
	return addresses
}

// Connect is a client that comes to a published port. If the plane has a hold, that is a wake request.
func (r *Runtime) Connect(id string) {
	r.update(id, func(p *plane) {
		p.wakeRequest = p.spec.Hold
		p.lastClient = r.options.Clock.Now()
	})
}

// Hold returns the hold that keeps a plane's clients waiting, or "".
func (r *Runtime) Hold(id string) (hold string) {
	r.read(id, func(p *plane) { hold = p.spec.Hold })
	return hold
}
