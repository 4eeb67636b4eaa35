package hostedcontrolplane

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// maxRolling is how many control planes a new build of Hangar restarts at once.
const maxRolling = 3

// turns paces the restarts that nobody asked for: those that come of a new build planning otherwise.
type turns struct {
	changed func(id string)

	mu sync.Mutex
	// granted covers the time until a turn shows in its status.
	granted, waiting map[string]bool
}

// take gives a control plane its turn, or says why not.
func (t *turns) take(ctx context.Context, c client.Reader, id string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var planes v1beta1.HostedControlPlaneList
	if err := c.List(ctx, &planes, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	rolling, halted := maps.Clone(t.granted), false
	for _, hcp := range planes.Items {
		if hcp.Status.Plan.Rolling && hcp.DeletionTimestamp == nil {
			rolling[hcp.Spec.Hangar.ID] = true
			halted = halted || slices.ContainsFunc(hcp.Status.Hangar.Components, func(c v1beta1.ComponentStatus) bool { return c.State == v1beta1.ComponentFailing })
		}
	}
	switch t.waiting[id] = true; {
	case rolling[id]: // a further build may be what mends it
	case halted:
		return "another cluster failed at that, so the rest are left as they are -> see `hangar get clusters -A`, and mend that one or go back to the last build", nil
	case len(rolling) >= maxRolling:
		return "it waits its turn", nil
	}
	delete(t.waiting, id)
	t.granted[id] = true
	return "", nil
}

// news has those that wait look again, after a control plane that has a turn has changed.
func (t *turns) news(id string, done bool) {
	t.mu.Lock()
	if done {
		delete(t.granted, id)
		delete(t.waiting, id)
	}
	waiting := slices.Collect(maps.Keys(t.waiting))
	t.mu.Unlock()
	for _, other := range waiting {
		t.changed(other)
	}
}

// awaitTurn returns the record of a plan that may be applied now.
func (p *pass) awaitTurn(ctx context.Context, plan []workload.Workload) (v1beta1.PlanStatus, error) {
	// What was resolved for the cluster, Hangar's own program included, is not something that its user asked for.
	asked := p.hcp.Spec.DeepCopy()
	asked.Hangar.Release, asked.PausedUntil = v1beta1.PinnedRelease{}, ""
	was, next := p.hcp.Status.Plan, v1beta1.PlanStatus{Digest: digest(withoutReloads(plan)), Spec: digest(asked), Planner: p.Resolver.Self.SHA256[:16]}
	next.Rolling = was.Rolling
	// One that sleeps has nothing to restart, and the clients of one that wakes cannot wait.
	if !p.hcp.Status.Initialized || p.hcp.Status.Hangar.Power.State != v1beta1.PowerAwake || p.keys.Restoring() || was.Digest == next.Digest || was.Planner == next.Planner || was.Spec != next.Spec && was.Spec != "" || p.hcp.Status.Hangar.Upgrade.Underway() {
		return next, nil
	}
	why, err := p.turns.take(ctx, p.client, p.plane().ID)
	if next.Rolling = true; why != "" {
		err = &report.Waiting{Reason: v1beta1.ReasonWaitingForTurn, Message: "this build of Hangar would restart parts of the control plane; " + why}
	}
	return next, err
}

func digest(value any) string {
	data, _ := json.Marshal(value) // plans and specs are stored as JSON
	return owned.Digest(data)[:16]
}

func withoutReloads(plan []workload.Workload) []workload.Workload {
	plan = slices.Clone(plan)
	for i := range plan {
		plan[i].Files = maps.Clone(plan[i].Files)
		maps.DeleteFunc(plan[i].Files, func(_ string, content workload.Content) bool { return content.Reloads })
	}
	return plan
}
