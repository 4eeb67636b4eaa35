package state

import (
	"cmp"
	"slices"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Addresses is the record of where a control plane is published.
type Addresses struct {
	// Current are those that status, kubeconfigs and workers are given.
	Current []Address `json:"current,omitempty"`
	// Next have been found to answer, and wait for the lock.
	Next []Address `json:"next,omitempty"`
	// Former stay served until no node needs them.
	Former []Address `json:"former,omitempty"`
	// Changed says that Current are not the first.
	Changed bool `json:"changed,omitempty"`
}

// An Address is one at which a port of a workload is published.
type Address struct {
	Workload string           `json:"workload"`
	Port     string           `json:"port"`
	At       workload.Address `json:"at"`
	// ByName says that clients have to send the host as the TLS server name.
	ByName bool `json:"byName,omitempty"`
}

// PortID names the port.
func (a Address) PortID() workload.PortID { return workload.PortID{Workload: a.Workload, Port: a.Port} }

// PublishedIn lists a topology's published addresses, in a fixed order.
func PublishedIn(topology workload.Topology) (all []Address) {
	for port, at := range topology.Published {
		all = append(all, Address{
			Workload: port.Workload,
			Port:     port.Port,
			At:       at,
			ByName:   slices.Contains(topology.ByName, port.String()),
		})
	}
	slices.SortFunc(all, func(a, b Address) int { return cmp.Compare(a.PortID().String(), b.PortID().String()) })
	return all
}

// Publish makes the current addresses a topology's published ones.
func (a Addresses) Publish(topology *workload.Topology) {
	topology.Published = map[workload.PortID]workload.Address{}
	topology.ByName = nil
	topology.Readdressed = a.Changed
	for _, current := range a.Current {
		topology.Published[current.PortID()] = current.At
		if current.ByName {
			topology.ByName = append(topology.ByName, current.PortID().String())
		}
	}
}
