package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// addresses are one plane's. Each plane listens on a loopback address of its
// own, so that its inner ports cannot clash with another's, in this home or any other.
type addresses struct {
	IP netip.Addr `json:"ip"`
	// Internal and Published are keyed by workload/port.
	Internal  map[string]uint16 `json:"internal"`
	Published map[string]uint16 `json:"published"`
	// Former has the further ports that stay published while clients move away from them.
	Former map[string][]uint16 `json:"former,omitempty"`
}

// ports are all at which one listener is published.
func (a addresses) ports(name string) []uint16 {
	return append([]uint16{a.Published[name]}, a.Former[name]...)
}

// Both ranges lie below Linux's ephemeral ports and Kubernetes' node ports.
const (
	firstInternalPort  = 19000
	firstPublishedPort = 20000
	publishedPorts     = 10000
)

func (r *Runtime) addressesPath(id string) string {
	return filepath.Join(r.home.Plane(id), "addresses.json")
}

func (r *Runtime) readAddresses(id string) (addresses, error) {
	return statefile.Read[addresses](r.addressesPath(id))
}

func (a addresses) probeURL(unit string, p *workload.Probe) string {
	if p == nil {
		return ""
	}
	scheme := "http://"
	if p.TLS {
		scheme = "https://"
	}
	port := a.Internal[workload.PortID{Workload: unit, Port: p.Port}.String()]
	return scheme + netip.AddrPortFrom(a.IP, port).String() + p.Path
}

func (a addresses) covers(l workload.Listener) bool {
	return a.Internal[l.String()] != 0 && (l.Publish == nil || a.Published[l.String()] != 0)
}

func (r *Runtime) allocate(plane runtime.Plane, listeners []workload.Listener) (addresses, error) {
	a, err := r.readAddresses(plane.ID)
	switch {
	case errors.Is(err, fs.ErrNotExist) && plane.Initialized && !plane.Restoring:
		return a, dataLost(fmt.Errorf("%s is missing", r.addressesPath(plane.ID)))
	case errors.Is(err, fs.ErrNotExist):
		a = addresses{Internal: map[string]uint16{}, Published: map[string]uint16{}}
	case err != nil:
		return a, err
	case !slices.ContainsFunc(listeners, func(l workload.Listener) bool { return !a.covers(l) }):
		return a, nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	ips, ports := r.taken()
	if !a.IP.IsValid() {
		a.IP = loopbackIP(plane.ID, ips)
	}
	for _, l := range listeners {
		if a.Internal[l.String()] == 0 {
			port, err := a.freeInternalPort()
			if err != nil {
				return a, err
			}
			a.Internal[l.String()] = port
		}
		if l.Publish != nil && a.Published[l.String()] == 0 {
			port, err := r.publishedPort(l.Publish, ports)
			if err != nil {
				return a, err
			}
			a.Published[l.String()] = port
			ports[port] = true
		}
	}
	if err := statefile.Write(r.addressesPath(plane.ID), a); err != nil {
		return a, err
	}
	r.allocated[plane.ID] = a
	return a, nil
}

// loopbackIP leaves 127.0.x.x to the conventions that use it.
func loopbackIP(id string, taken map[netip.Addr]bool) netip.Addr {
	for seed := sha256.Sum256([]byte(id)); ; seed = sha256.Sum256(seed[:]) {
		ip := netip.AddrFrom4([4]byte{127, 1 + seed[0]%254, seed[1], 1 + seed[2]%254})
		if !taken[ip] {
			return ip
		}
	}
}

func (a addresses) freeInternalPort() (uint16, error) {
	taken := slices.Collect(maps.Values(a.Internal))
	for port := uint16(firstInternalPort); port < firstPublishedPort; port++ {
		if !slices.Contains(taken, port) && free(a.IP, port) {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no port on %s can be listened on\n  check that the loopback interface is up", a.IP)
}

func (r *Runtime) taken() (map[netip.Addr]bool, map[uint16]bool) {
	if r.allocated == nil {
		r.allocated = map[string]addresses{}
		planes, _ := os.ReadDir(r.home.Planes())
		for _, plane := range planes {
			if a, err := r.readAddresses(plane.Name()); err == nil {
				r.allocated[plane.Name()] = a
			}
		}
	}
	ips := map[netip.Addr]bool{}
	ports := map[uint16]bool{}
	for _, a := range r.allocated {
		ips[a.IP] = true
		for name := range a.Published {
			for _, port := range a.ports(name) {
				ports[port] = true
			}
		}
	}
	return ips, ports
}

// publishedPort starts its search at random, so that homes side by side seldom pick each other's
// ports while one is down.
func (r *Runtime) publishedPort(p *workload.Publishing, taken map[uint16]bool) (uint16, error) {
	if fixed := p.Strategy.NodePort; fixed != nil && fixed.Port != 0 {
		if taken[uint16(fixed.Port)] {
			return 0, portTaken(uint16(fixed.Port))
		}
		return uint16(fixed.Port), nil
	}
	if wish := uint16(p.Wish); wish != 0 && !taken[wish] && free(r.bind, wish) {
		return wish, nil
	}
	start := rand.IntN(publishedPorts)
	for i := range publishedPorts {
		if port := uint16(firstPublishedPort + (start+i)%publishedPorts); !taken[port] && free(r.bind, port) {
			return port, nil
		}
	}
	return 0, fmt.Errorf("%w: no port from %d to %d is free on %s\n"+
		"  check that `hangar up --bind-address` names an address of this machine",
		runtime.ErrAddressTaken, firstPublishedPort, firstPublishedPort+publishedPorts-1, r.bind)
}

func portTaken(port uint16) error {
	return fmt.Errorf("%w: port %d is published for another cluster\n  destroy that one, or name another port in spec.services",
		runtime.ErrAddressTaken, port)
}

func free(ip netip.Addr, port uint16) bool {
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, port)))
	return err == nil && socket.Close() == nil
}
