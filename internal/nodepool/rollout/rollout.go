// Package rollout reconciles a hosted cluster's nodes through its own API: their labels and taints, the order in which
// they are updated, and their drains.
package rollout

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/guest/csrapprover"
)

// A Cluster is how one is reached, and what its nodes may not claim.
type Cluster struct {
	Config   *rest.Config
	Reserved csrapprover.Reserved
}

// A Pool is what some nodes should be.
type Pool struct {
	Name   string
	Labels map[string]string
	Taints []corev1.Taint
	// Hash names their configuration. With Roll, those that have another are updated.
	Hash string
	Roll bool
	// NeedsCgroupV2 keeps a node with version 1 from being drained for a kubelet that would not start.
	NeedsCgroupV2 bool
	// Shape names all of it but CAs and credentials. With Refresh, those that differ only in these are updated with no drain.
	Shape          string
	Refresh        bool
	MaxUnavailable intstr.IntOrString
	DrainTimeout   time.Duration
	// Paused leaves the nodes alone, apart from their certificates. Remove drains and deletes them.
	Paused, Remove bool
	// Machines is nil where they are the user's own.
	Machines *Machines
}

// Machines are those of a pool whose platform makes them. Only they may be its nodes.
type Machines struct {
	// ByName is nil until the platform has answered.
	ByName map[string]Machine
}

// A Machine is as its platform reports it.
type Machine struct {
	ProviderID string
	Addresses  []string
	// Leaving has its node left to the Machine controller, which drains it.
	Leaving bool
}

func (m *Machines) of(node string) Machine {
	if m == nil {
		return Machine{}
	}
	return m.ByName[node]
}

// admission says who may join the pool.
func (pool Pool) admission() csrapprover.Pool {
	admission := csrapprover.Pool{Closed: pool.Remove}
	if pool.Machines == nil {
		return admission
	}
	admission.Machines = &csrapprover.Machines{}
	if pool.Machines.ByName != nil {
		admission.Machines.ByName = map[string]csrapprover.Machine{}
	}
	for name, machine := range pool.Machines.ByName {
		admission.Machines.ByName[name] = csrapprover.Machine{ProviderID: machine.ProviderID, Addresses: machine.Addresses}
	}
	return admission
}

// A Report is what became of a Pool.
type Report struct {
	// Of is the Pool that it is about. It is the zero Pool until the cluster has answered.
	Of       Pool
	Nodes    []Node
	Arrivals []Arrival
	// Failure is that of the last pass, if the API server refused something.
	Failure string
}

// A Node has joined.
type Node struct {
	Name, KubeletVersion, ProviderID string
	// Since is when it last turned Ready, or ceased to be.
	Since time.Time
	// Hash is empty until its agent has reported.
	Hash string
	// Unready, Denial and Failure say what is wrong with its health, its certificate and its update.
	Unready, Denial, Failure string
	// Updating says what its update is waiting for.
	Updating string
}

// An Arrival has fetched the configuration, and has not joined.
type Arrival = csrapprover.Arrival
