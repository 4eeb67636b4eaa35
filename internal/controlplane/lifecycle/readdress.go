package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// readdressing moves a control plane to other addresses. Those are first served beside the current ones, and put into
// the certificates, which takes no lock and changes nothing for clients. Once they answer, kubeconfigs and workers are
// given them. The old ones are served until every node has moved. To undo it is to move back.
type readdressing struct{}

func (readdressing) name() v1beta1.Operation { return v1beta1.OperationReaddress }

// An offer is what the runtime publishes for the spec.
type offer struct {
	addresses []state.Address
	// obstacle is why some of them are still the current ones.
	obstacle error
}

// KeepAddresses has the runtime go on serving those that clients may use. Each port's current one comes first.
func (c *ControlPlane) KeepAddresses(needs workload.Needs) {
	for _, a := range slices.Concat(c.Addresses.Current, c.Addresses.Next, c.Addresses.Former) {
		for _, l := range needs.Listeners {
			if l.PortID == a.PortID() && l.Publish != nil && !slices.Contains(l.Publish.Keep, a.At) {
				l.Publish.Keep = append(l.Publish.Keep, a.At)
			}
		}
	}
}

// TakeAddresses notes what the runtime publishes. It leaves the topology with the current addresses as its published
// ones, and all others that are served as its kept ones.
func (c *ControlPlane) TakeAddresses(topology *workload.Topology) {
	record := &c.Addresses
	served := map[workload.PortID][]workload.Address{}
	for port, kept := range topology.Kept {
		served[port] = slices.Clone(kept)
	}
	for port, at := range topology.Published {
		served[port] = append(served[port], at)
	}
	isGone := func(a state.Address) bool { return !slices.Contains(served[a.PortID()], a.At) }

	offered := state.PublishedIn(*topology)
	// A port that is new has no clients yet, and one that is no longer published has none to keep.
	var current []state.Address
	for _, a := range record.Current {
		if len(served[a.PortID()]) > 0 {
			current = append(current, a)
		}
	}
	record.Current = withMissingPorts(current, offered)
	c.offer = offer{addresses: withMissingPorts(offered, record.Current), obstacle: topology.Unpublished}

	switch {
	case !c.Used:
		*record = state.Addresses{Current: c.offer.addresses}
	case slices.ContainsFunc(record.Current, isGone):
		// Clients are cut off as it is, so there is nothing to wait for.
		c.moveTo(c.offer.addresses)
	case !slices.Equal(record.Next, c.offer.addresses):
		record.Next = nil
	}
	record.Former = slices.DeleteFunc(record.Former, isGone)
	if c.resting() {
		record.Former = nil // a cluster that sleeps has no nodes
	}
	c.passLock()

	record.Publish(topology)
	topology.Kept = served
	for port, at := range topology.Published {
		served[port] = slices.DeleteFunc(served[port], func(other workload.Address) bool { return other == at })
	}
}

// withMissingPorts adds the others' address for each port that has none.
func withMissingPorts(addresses, others []state.Address) []state.Address {
	var both workload.Topology
	state.Addresses{Current: addresses}.Publish(&both)
	all := slices.Clone(addresses)
	for _, other := range others {
		if _, has := both.Published[other.PortID()]; !has {
			all = append(all, other)
		}
	}
	state.Addresses{Current: all}.Publish(&both)
	return state.PublishedIn(both)
}

func (c *ControlPlane) moveTo(addresses []state.Address) {
	all := slices.Concat(c.Addresses.Former, c.Addresses.Current)
	c.Addresses = state.Addresses{
		Current: addresses,
		Former:  slices.DeleteFunc(all, func(a state.Address) bool { return slices.Contains(addresses, a) }),
		Changed: true,
	}
}

// CurrentEndpoints leaves out those of addresses that no new client is given.
func (c *ControlPlane) CurrentEndpoints(all []runtime.Endpoint) []runtime.Endpoint {
	if len(c.Addresses.Current) == 0 {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(e runtime.Endpoint) bool {
		return !slices.ContainsFunc(c.Addresses.Current, func(a state.Address) bool { return e.Is(a.PortID(), a.At) })
	})
}

// newAddresses are those on offer that are not current.
func (c *ControlPlane) newAddresses() []state.Address {
	return slices.DeleteFunc(slices.Clone(c.offer.addresses), func(a state.Address) bool {
		return slices.Contains(c.Addresses.Current, a)
	})
}

// firstUnanswered returns a new address that does not answer yet, and its endpoint's problem if that is known.
func (c *ControlPlane) firstUnanswered(seen Observed) (address *state.Address, problem string) {
	for _, a := range c.newAddresses() {
		i := slices.IndexFunc(seen.Endpoints, func(e runtime.Endpoint) bool { return e.Is(a.PortID(), a.At) })
		if i < 0 {
			return &a, ""
		}
		if !seen.Endpoints[i].Serving {
			return &a, seen.Endpoints[i].Problem
		}
	}
	return nil, ""
}

// verifyAddresses lets a run begin once all the new addresses answer.
func (c *ControlPlane) verifyAddresses(seen Observed) {
	if errors.Is(c.offer.obstacle, runtime.ErrAddressTaken) {
		c.due(3 * time.Second) // no watch would see it come free
	}
	unanswered, _ := c.firstUnanswered(seen)
	c.Addresses.Next = nil
	if len(c.newAddresses()) > 0 && unanswered == nil && c.offer.obstacle == nil {
		c.Addresses.Next = c.offer.addresses
	}
}

func (readdressing) wanted(c *ControlPlane) bool { return c.Addresses.Next != nil }

func (readdressing) underway(c *ControlPlane) bool {
	return len(c.Addresses.Former) > 0 && !c.resting()
}

func (readdressing) yields(*ControlPlane, operation) bool { return true }

func (readdressing) begin(c *ControlPlane) error {
	c.moveTo(c.Addresses.Next)
	return nil
}

func (readdressing) shape(_ *ControlPlane, shape *Shape) { shape.WatchNodes = true }

func (readdressing) task(*ControlPlane, Observed) Task { return Task{} }

func (readdressing) advance(c *ControlPlane, seen Observed) error {
	if seen.Settled && seen.Nodes != nil && len(seen.Nodes.Behind) == 0 {
		c.Addresses.Former = nil
	}
	return nil
}

func (op readdressing) report(c *ControlPlane, seen Observed) (report Report) {
	note := func(message string) Note { return Note{v1beta1.ReasonReaddressing, message} }
	stays := func(cause error) Note {
		return Note{
			v1beta1.ReasonEndpointUnavailable, "the cluster stays at its present address, because " + problem.OneLine(cause),
		}
	}
	unanswered, cause := c.firstUnanswered(seen)
	pending, isPending := errors.AsType[*runtime.Pending](c.offer.obstacle)
	switch {
	case isPending && !pending.Overdue:
		report.Progress = note("waiting for the new address: " + problem.OneLine(pending))
	case c.offer.obstacle != nil:
		report.Unfulfilled = stays(c.offer.obstacle)
	case cause != "":
		report.Unfulfilled = stays(errors.New(cause))
	case unanswered != nil:
		report.Progress = note(fmt.Sprintf("waiting for the new address %s to answer", unanswered.At))
	case len(c.newAddresses()) > 0:
		report.Progress = note("the new address answers, and waits for what is under way")
	}
	if !op.underway(c) {
		return report
	}
	report.Progress = note("moving to the new address; the old one is served until the nodes have followed")
	if seen.Nodes != nil && len(seen.Nodes.Behind) > 0 {
		report.Progress.Message += fmt.Sprintf("; waiting for %d of them, such as %s"+
			" -> see `hangar get nodepools`; if a machine is gone, or cannot reach the old address, "+
			"delete its Node and join it again",
			len(seen.Nodes.Behind), seen.Nodes.Behind[0])
	}
	return report
}
