package csrapprover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Machines are those of a pool whose platform makes them. Only they may be its nodes.
type Machines struct {
	// ByName is nil until the platform has answered.
	ByName map[string]Machine
}

// A Machine is as its platform reports it.
type Machine struct {
	ProviderID string
	Addresses  []string
}

// ErrPending leaves a request open, for the platform to catch up. No event follows, so the caller tries again.
var ErrPending = errors.New("the platform has not reported that machine yet")

// platformLag is how long a request may name a machine, or an address, that the platform has not listed.
const platformLag = 30 * time.Second

// verify says why a request of some age is not that of one of the machines. A nil list admits any.
func (m *Machines) verify(r request, age time.Duration) (denial string, err error) {
	if m == nil {
		return "", nil
	}
	machine, listed := m.ByName[r.node]
	addresses := machine.Addresses
	unlisted := slices.IndexFunc(r.addresses, func(address string) bool { return !slices.Contains(addresses, address) })
	mayLag := !listed || unlisted >= 0 && len(addresses) == 0
	switch {
	case m.ByName == nil, mayLag && age < platformLag:
		return "", ErrPending
	case !listed:
		return fmt.Sprintf("the pool's platform has no machine %.200s\n"+
			"  machines of your own join a pool of the platform None", r.node), nil
	case unlisted >= 0:
		return fmt.Sprintf("it asks for %s, and its platform reports only [%s]",
			r.addresses[unlisted], strings.Join(addresses, " ")), nil
	}
	return "", nil
}

// restoreClaims makes the claim again of each Node that has lost it, and that a platform knows as its machine's.
func (p *pass) restoreClaims(ctx context.Context) {
	for poolName, pool := range p.pools {
		if pool.Machines == nil {
			continue
		}
		for name, machine := range pool.Machines.ByName {
			node := p.nodes[name]
			if node != nil && p.claims[name] == nil && machine.ProviderID != "" && node.Spec.ProviderID == machine.ProviderID {
				p.collect(p.restoreClaim(ctx, poolName, name))
			}
		}
	}
}

func (p *pass) restoreClaim(ctx context.Context, pool, node string) error {
	// The informer may not have heard that the Node went along with its claim.
	if _, err := p.API.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{}); err != nil {
		return err
	}
	// Under another token, the machine's certificates would be revoked.
	token := "unknown"
	if stored := p.registrations[node]; stored != nil && readRegistration(stored.Data).token != "" {
		token = readRegistration(stored.Data).token
	}
	log.FromContext(ctx).Info("restoring the claim of a node", "node", node, "pool", pool)
	return p.createClaim(ctx, node, pool, token, true)
}
