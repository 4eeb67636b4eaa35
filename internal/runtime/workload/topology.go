package workload

import (
	"net"
	"net/netip"
	"strconv"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Needs are the addresses and volumes of a control plane. They outlive its workloads.
type Needs struct {
	Listeners []Listener
	Volumes   []Volume
}

// A PortID names a port of a workload.
type PortID struct{ Workload, Port string }

func (p PortID) String() string { return p.Workload + "/" + p.Port }

// A Listener asks for a stable address for one port.
type Listener struct {
	PortID
	// Usual is the port's number where the workload has a network of its own.
	Usual int32
	// Publish asks for a second address, for clients outside the control plane.
	Publish *Publishing
}

// Publishing says how a port is reached from outside.
type Publishing struct {
	// Strategy has no type when the choice is the runtime's.
	Strategy v1beta1.ServicePublishingStrategy
	// Borrowed says that the strategy is another port's, so a host name in it may be in use.
	Borrowed bool
	// Wish is a port that the cluster had elsewhere. It gets that one again if it can.
	Wish int32
	// Aliases are further names that clients dial.
	Aliases []string
	// Allow lists the ranges that clients may come from. Empty allows all.
	Allow []v1beta1.CIDR
	// Keep lists addresses that clients may still use. Those that the port has stay served, whatever the strategy.
	// The first is the one in use.
	Keep []Address
	// Probe asks a runtime whose addresses can fail unseen to dial them. The port has to speak TLS.
	Probe bool
}

// A Volume asks for storage for each replica of one workload.
type Volume struct {
	Workload     string
	Size         resource.Quantity
	StorageClass string
	// Replicas is how many are wanted, if the runtime runs that many.
	Replicas int
}

// Topology is a runtime's answer to Needs.
type Topology struct {
	// MaxReplicas is the most replicas of a workload that the runtime runs.
	MaxReplicas int
	// SizedVolumes says that a volume holds no more than was asked for.
	SizedVolumes bool
	// PlacesFiles says that a process finds its FixedFiles.
	PlacesFiles bool
	// BindIP is the address that processes listen on.
	BindIP string
	// Internal has the address at which the control plane's own parts, and Hangar, reach each port.
	Internal map[PortID]Address
	// Replica has the address of a single replica, with Ordinal in its host.
	Replica map[PortID]Address
	// ByName lists the published ports that are reached only with their host as the TLS server name, as workload/port.
	ByName []string
	// Operator is where a control plane reaches the ignition server, which all share.
	Operator Address
	// Published has the address for clients outside.
	Published map[PortID]Address
	// Kept has the further addresses at which a port is served, because of Keep.
	Kept map[PortID][]Address
	// Unpublished, if not nil, says why a port that has a kept address is not in Published.
	Unpublished error
	// Readdressed says that the published addresses are not the first. The operator sets it.
	Readdressed bool
	// Management has the management side's ranges, where they are not plainly private ones.
	Management []netip.Prefix
	// AllowedEgress has the ranges that a spec may open, and Proxy is the management side's own. The operator adds both.
	AllowedEgress []netip.Prefix
	Proxy         httpproxy.Config
}

// Hosts returns those of a port's published and kept addresses, which its certificate has to cover.
func (t Topology) Hosts(port PortID) []string {
	hosts := []string{t.Published[port].Host}
	for _, address := range t.Kept[port] {
		hosts = append(hosts, address.Host)
	}
	return hosts
}

// An Address is a host and a port.
type Address struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
}

func (a Address) String() string { return net.JoinHostPort(a.Host, Int(a.Port)) }

// URL is the address as an https URL.
func (a Address) URL() string { return "https://" + a.String() }

// ParseAddress reads HOST:PORT.
func ParseAddress(text string) (Address, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return Address{}, err
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return Address{Host: host, Port: int32(number)}, err
}
