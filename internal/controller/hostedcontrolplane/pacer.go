package hostedcontrolplane

import (
	"context"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// maxRolling is how many control planes a new build of Hangar restarts at once.
const maxRolling = 3

// A pacer orders the restarts that nobody asked for: those that come of a new build planning otherwise.
type pacer struct {
	changed func(id string)

	mu sync.Mutex
	// admitted covers the time until a rollout shows in its control plane's status.
	admitted, waiting map[string]bool
}

func newPacer(changed func(id string)) *pacer {
	return &pacer{changed: changed, admitted: map[string]bool{}, waiting: map[string]bool{}}
}

// admit lets a control plane roll, or says why not.
func (p *pacer) admit(ctx context.Context, c client.Reader, id string) (obstacle string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var planes v1beta1.HostedControlPlaneList
	if err := c.List(ctx, &planes, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	rolling := maps.Clone(p.admitted)
	halted := false
	for _, hcp := range planes.Items {
		if hcp.Status.Plan.Rolling && hcp.DeletionTimestamp == nil {
			rolling[hcp.Spec.Hangar.ID] = true
			halted = halted || slices.ContainsFunc(essential(hcp.Status.Hangar.Components), isFailing)
		}
	}
	p.waiting[id] = true
	switch {
	case rolling[id]: // a further build may be what repairs it
	case halted:
		return "another cluster failed at that, so the rest are left as they are" +
			" -> see `hangar get clusters -A`, and repair that one or go back to the last build", nil
	case len(rolling) >= maxRolling:
		return "it waits its turn", nil
	}
	delete(p.waiting, id)
	p.admitted[id] = true
	return "", nil
}

// progressed has those that wait look again, after a control plane that rolls has changed.
func (p *pacer) progressed(id string, done bool) {
	p.mu.Lock()
	if done {
		delete(p.admitted, id)
		delete(p.waiting, id)
	}
	waiting := slices.Collect(maps.Keys(p.waiting))
	p.mu.Unlock()
	for _, other := range waiting {
		p.changed(other)
	}
}

// paceNewBuild returns nil if a plan may be applied now, and puts it on record. While it may not, the running
// workloads still get their renewed certificates.
func (p *pass) paceNewBuild(ctx context.Context, workloads []workload.Workload) error {
	// What was resolved for the cluster, Hangar's own binary included, is not something that its user asked for.
	asked := p.hcp.Spec.DeepCopy()
	asked.Hangar.Release = v1beta1.PinnedRelease{}
	asked.PausedUntil = ""
	was := p.hcp.Status.Plan
	next := v1beta1.PlanStatus{
		Digest:  digest(withoutReloads(workloads)),
		Spec:    digest(asked),
		Planner: p.Resolver.Self.SHA256[:16],
		Rolling: was.Rolling,
	}
	unasked := was.Digest != next.Digest && was.Planner != next.Planner && was.Spec == next.Spec
	// One that sleeps has nothing to restart, and neither an operation nor the clients of one that wakes can wait.
	idle := p.cp.Used && p.cp.Power.State == v1beta1.PowerAwake && p.cp.Lock == ""
	if unasked && idle {
		obstacle, err := p.pacer.admit(ctx, p.client, p.id())
		if err != nil {
			return err
		}
		if obstacle != "" {
			return p.holdBack(ctx, workloads, obstacle)
		}
		log.FromContext(ctx).Info("restarting parts of the control plane for a new build of Hangar")
		next.Rolling = true
	}
	p.newBuild = next.Rolling
	p.hcp.Status.Plan = next
	return nil
}

func (p *pass) holdBack(ctx context.Context, workloads []workload.Workload, obstacle string) error {
	if err := p.Runtime.Refresh(ctx, p.plane(), workloads); err != nil {
		return err
	}
	if err := p.publishCredentials(ctx); err != nil {
		return err
	}
	return &report.Waiting{
		Reason:  v1beta1.ReasonWaitingForTurn,
		Message: "this build of Hangar would restart parts of the control plane; " + obstacle,
	}
}

func withoutReloads(workloads []workload.Workload) []workload.Workload {
	workloads = slices.Clone(workloads)
	for i := range workloads {
		workloads[i].Files = maps.Clone(workloads[i].Files)
		maps.DeleteFunc(workloads[i].Files, func(_ string, content workload.Content) bool { return content.Reloads })
	}
	return workloads
}
