package local

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// formerRoute names the route of a port that is only kept.
const formerRoute = "%s@%d"

// publish gives the gateway a plane's routes, and adds their addresses to the topology.
func (r *Runtime) publish(plane runtime.Plane, a addresses, listeners []workload.Listener, topology *workload.Topology) error {
	routes := gateway.Routes{}
	for _, l := range listeners {
		if l.Publish == nil {
			continue
		}
		allow, err := gateway.ParseRanges(l.Publish.Allow)
		if err != nil {
			return err
		}
		keep := r.keepable(plane.ID, l, a)
		moveErr := r.movePort(plane.ID, l, keep, &a)
		if errors.Is(moveErr, runtime.ErrAddressTaken) && len(keep) > 0 {
			topology.Unpublished = moveErr
		} else if moveErr != nil {
			return moveErr
		}

		name := l.String()
		route := gateway.Route{
			Listen:    netip.AddrPortFrom(r.bind, a.Published[name]),
			Backend:   netip.AddrPortFrom(a.IP, a.Internal[name]),
			Allow:     allow,
			Hold:      plane.Hold,
			Heartbeat: plane.Heartbeat,
		}
		routes[name] = route
		for _, port := range a.Former[name] {
			route.Listen = netip.AddrPortFrom(r.bind, port)
			routes[fmt.Sprintf(formerRoute, name, port)] = route
		}
		if moveErr == nil {
			topology.Published[l.PortID] = workload.Address{
				Host: r.PublishedHost(l.Publish.Strategy), Port: int32(a.Published[name]),
			}
		}
		topology.Kept[l.PortID] = slices.DeleteFunc(keep, func(at workload.Address) bool {
			return at == topology.Published[l.PortID]
		})
	}
	if len(routes) == 0 {
		return gateway.Table(r.home).Delete(plane.ID)
	}
	return gateway.Table(r.home).Put(plane.ID, routes)
}

// keepable returns those of the addresses to keep that the gateway serves. One that it was bound to before is closed.
func (r *Runtime) keepable(id string, l workload.Listener, a addresses) []workload.Address {
	var unbound string
	// A record that cannot be read is written anew.
	if before, _ := gateway.Table(r.home).Get(id); before != nil && !r.bind.IsUnspecified() {
		if bound := (*before)[l.String()].Listen.Addr(); bound != r.bind {
			unbound = bound.String()
		}
	}
	return slices.DeleteFunc(slices.Clone(l.Publish.Keep), func(at workload.Address) bool {
		return at.Host == unbound || !slices.Contains(a.ports(l.String()), uint16(at.Port))
	})
}

// movePort publishes a listener at the port that its strategy names, or else at the one in use. It releases those that
// are not kept.
func (r *Runtime) movePort(id string, l workload.Listener, keep []workload.Address, a *addresses) error {
	name := l.String()
	port := a.Published[name]
	if fixed := l.Publish.Strategy.NodePort; fixed != nil && fixed.Port != 0 {
		port = uint16(fixed.Port)
	} else if len(keep) > 0 {
		port = uint16(keep[0].Port)
	}
	var former []uint16
	for _, at := range keep {
		if kept := uint16(at.Port); kept != port && !slices.Contains(former, kept) {
			former = append(former, kept)
		}
	}
	if port == a.Published[name] && slices.Equal(former, a.Former[name]) {
		return nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.taken(); taken[port] && !slices.Contains(a.ports(name), port) {
		return portTaken(port)
	}
	moved := addresses{IP: a.IP, Internal: a.Internal, Published: maps.Clone(a.Published), Former: map[string][]uint16{}}
	maps.Copy(moved.Former, a.Former)
	moved.Published[name] = port
	moved.Former[name] = former
	maps.DeleteFunc(moved.Former, func(_ string, ports []uint16) bool { return len(ports) == 0 })
	if err := statefile.Write(r.addressesPath(id), moved); err != nil {
		return err
	}
	r.allocated[id] = moved
	*a = moved
	return nil
}
