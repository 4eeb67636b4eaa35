package lifecycle_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

// A network is a runtime with one published port, whose addresses are hosts.
type network struct {
	wanted string
	// served are those that it has, and silent is one that does not answer.
	served []string
	silent string
	behind []string
}

// reconcile returns the lock, the published host and the kept ones, once they no longer change.
func (n *network) reconcile(t *testing.T, c *lifecycle.ControlPlane) (outcome string) {
	port := plan.APIPort()
	for range 4 {
		Check(t, c.Admit())
		publish := &workload.Publishing{}
		c.KeepAddresses(workload.Needs{Listeners: []workload.Listener{{PortID: port, Publish: publish}}})
		kept := slices.DeleteFunc(publish.Keep, func(at workload.Address) bool {
			return at.Host == n.wanted || !slices.Contains(n.served, at.Host)
		})
		published := workload.Address{Host: n.wanted, Port: 1}
		seen := healthy()
		seen.Nodes.Behind = n.behind
		n.served = nil
		for _, at := range append(slices.Clone(kept), published) {
			n.served = append(n.served, at.Host)
			seen.Endpoints = append(seen.Endpoints, runtime.Endpoint{PortID: port, Address: at, Serving: at.Host != n.silent})
		}
		topology := workload.Topology{
			Published: map[workload.PortID]workload.Address{port: published},
			Kept:      map[workload.PortID][]workload.Address{port: kept},
		}
		c.TakeAddresses(&topology)
		outcome = fmt.Sprint(c.Lock, topology.Hosts(port))
		Check(t, c.Advance(seen))
		c.State = stored(t, c.State)
	}
	return outcome
}

func TestReaddress(t *testing.T) {
	type step struct {
		change func(*network, *lifecycle.ControlPlane)
		want   string
	}
	to := func(host string) func(*network, *lifecycle.ControlPlane) {
		return func(n *network, _ *lifecycle.ControlPlane) { n.wanted = host }
	}
	nodesFollow := func(n *network, _ *lifecycle.ControlPlane) { n.behind = nil }
	for name, steps := range map[string][]step{
		"the old address is kept until the nodes have moved": {{to("b"), "Readdress[b a]"}, {nodesFollow, "[b]"}},
		"an address that does not answer takes no lock":      {{to("silent"), "[a silent]"}, {to("a"), "[a]"}},
		"it can be taken back half-way": {
			{to("b"), "Readdress[b a]"}, {to("a"), "Readdress[a b]"}, {nodesFollow, "[a]"},
		},
		"nodes may be at either of two old addresses": {
			{to("b"), "Readdress[b a]"}, {to("c"), "Readdress[c a b]"}, {nodesFollow, "[c]"},
		},
		"an address that is gone is not waited for": {
			{func(n *network, _ *lifecycle.ControlPlane) { n.served, n.wanted = nil, "silent" }, "[silent]"},
		},
		"a rotation that waits for nodes gives way": {
			{func(_ *network, c *lifecycle.ControlPlane) { c.Wanted.Spec.Hangar.Rotate.CA = "now" }, "Rotate[a]"},
			{to("b"), "Readdress[b a]"},
		},
		"an upgrade waits": {
			{to("b"), "Readdress[b a]"},
			{func(_ *network, c *lifecycle.ControlPlane) { ask(c, newVersion) }, "Readdress[b a]"},
			{nodesFollow, "Upgrade[b]"},
		},
		"a cluster that sleeps moves without waking": {
			{func(_ *network, c *lifecycle.ControlPlane) {
				c.Wanted.Spec.Hangar.Power.State = v1beta1.PowerAsleep
				c.Activity.Nodes = new(0)
			}, "Sleep[a]"},
			{to("b"), "Sleep[b]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := running(t)
			n := &network{wanted: "a", silent: "silent", behind: []string{"node"}}
			if got := n.reconcile(t, c); got != "[a]" || c.Addresses.Changed {
				t.Fatalf("at first: %s, %+v", got, c.Addresses)
			}
			for i, s := range steps {
				s.change(n, c)
				if got := n.reconcile(t, c); got != s.want {
					t.Fatalf("step %d: got %s, want %s", i+1, got, s.want)
				}
			}
		})
	}
}
