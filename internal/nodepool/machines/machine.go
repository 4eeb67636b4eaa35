package machines

import (
	"fmt"
	"time"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// ReasonDraining is that of a Machine whose deletion has not come as far as the server.
const ReasonDraining = "Draining"

// A Machine is what is known of one from its object, its server and its Node.
type Machine struct {
	Name string
	// Created is when its server was made. It is zero while there is none.
	Created time.Time
	// Fault says why the server cannot run.
	Fault string
	// Doomed says that the server is gone, is being deleted, or bears the mark of a deletion that had begun.
	Doomed bool
	// Outdated says that a new machine would differ, and Joined that it has been a Node.
	Outdated, Joined bool
	// Unwanted says that the autoscaler has chosen it to go.
	Unwanted bool
	// Deleting says that the object has been deleted, and Drained that its deletion waits for no pod.
	Deleting, Drained bool
	// Node is nil if the cluster has no record of it.
	Node *Node
}

// A Node is what the cluster says of a machine.
type Node struct {
	Ready bool
	// Since is when Ready last changed.
	Since time.Time
}

func (m Machine) ready() bool   { return m.Node != nil && m.Node.Ready }
func (m Machine) pending() bool { return m.Created.IsZero() }

// lost reports whether a machine has been a Node, and the cluster has no record of that now. Its pods may well be
// running, and cannot be drained, so only a person may delete it.
func (m Machine) lost() bool { return m.Joined && m.Node == nil }

// rank orders machines by what the pool would lose with each.
func (m Machine) rank() int {
	rank := 0
	switch {
	case m.Unwanted:
		rank = -2
	case m.ready():
		rank = 6
	case m.Node != nil:
		rank = 4
	case m.Fault == "" && !m.pending():
		rank = 2
	}
	if !m.Outdated {
		rank++
	}
	return rank
}

// A Failure is what is wrong with a machine that waiting will not fix. The zero Failure is none.
type Failure struct{ Reason, Message string }

// FailureOf evaluates one machine.
func (f Facts) FailureOf(m Machine) Failure {
	switch {
	case m.ready() || m.Deleting || m.Doomed || m.pending():
		return Failure{}
	case m.lost() && f.NodesKnown:
		return Failure{hangarv1.ReasonNodeNotFound, "has been a node, and the cluster has no record of it now"}
	case m.Fault != "":
		return Failure{v1beta1.ReasonMachineFailed, m.Fault}
	case !f.NodesKnown || f.Now.Before(f.deadline(m)):
		return Failure{}
	case m.Node == nil:
		return Failure{v1beta1.ReasonJoinTimeout, fmt.Sprint("has not joined within ", f.JoinTimeout)}
	}
	return Failure{v1beta1.ReasonNodeNotReady, fmt.Sprint("has not been Ready for ", f.UnhealthyTimeout)}
}

// deadline is when a machine that is not Ready counts as failed.
func (p Policy) deadline(m Machine) time.Time {
	if m.Node != nil {
		return m.Node.Since.Add(p.UnhealthyTimeout)
	}
	return m.Created.Add(p.JoinTimeout)
}

func count(machines []Machine, matches func(Machine) bool) int {
	n := 0
	for _, m := range machines {
		if matches(m) {
			n++
		}
	}
	return n
}
