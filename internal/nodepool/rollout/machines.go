package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Machines are those of a pool whose platform makes them. Only they may be its nodes.
type Machines struct {
	// ByName is nil until the platform has answered.
	ByName map[string]Machine
	// Gone names the nodes whose machines are known to be.
	Gone []string
}

// A Machine is as its platform reports it.
type Machine struct {
	ProviderID string
	Addresses  []string
	// Leaving has its node drained.
	Leaving bool
}

// errNotYet leaves a request open, for the platform to catch up.
var errNotYet = errors.New("the platform has not told of that machine yet")

// platformLag is how long a request may name a machine, or an address, that the platform has not listed.
const platformLag = 30 * time.Second

// vouch says why a request is not that of one of the machines. A pool with no such list has no objection.
func (m *Machines) vouch(r request, since time.Time) (refusal string, err error) {
	if m == nil {
		return "", nil
	}
	machine, listed := m.ByName[r.node]
	stray := slices.IndexFunc(r.addresses, func(address string) bool { return !slices.Contains(machine.Addresses, address) })
	switch {
	case m.ByName == nil, (!listed || stray >= 0 && len(machine.Addresses) == 0) && time.Since(since) < platformLag:
		return "", errNotYet
	case !listed:
		return fmt.Sprintf("the pool's platform has no machine %.200s\n  machines of your own join a pool of the platform None", r.node), nil
	case stray >= 0:
		return fmt.Sprintf("it asks for %s, and its platform reports only [%s]", r.addresses[stray], strings.Join(machine.Addresses, " ")), nil
	}
	return "", nil
}

func (m *Machines) of(node string) Machine {
	if m == nil {
		return Machine{}
	}
	return m.ByName[node]
}

func (m *Machines) lost(node string) bool { return m != nil && slices.Contains(m.Gone, node) }

// leavingAnnotation is when a node's last drain began.
const leavingAnnotation = "hangar.dev/leaving-since"

// retire changes a copy of a node by one step of cordon and drain. It says what is waited for, or "".
func (p *pass) retire(ctx context.Context, pool Pool, node *corev1.Node) string {
	since, err := time.Parse(time.RFC3339, node.Annotations[leavingAnnotation])
	if err != nil {
		node.Annotations[leavingAnnotation] = time.Now().UTC().Format(time.RFC3339)
	}
	if err != nil || !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		return "is being cordoned"
	}
	return p.drainWithin(ctx, pool, node, since)
}
