package hostedcontrolplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// observe gathers all that the operations decide on.
func (p *pass) observe(ctx context.Context) error {
	inputs, found, err := owned.ReadInputs(ctx, p.client, p.hcp)
	if err != nil {
		return err
	}
	if !found {
		return &report.Waiting{
			Reason:  v1beta1.ReasonWaitingForAvailable,
			Message: "waiting for the copies of the Secrets that the spec names",
		}
	}
	status := &p.hcp.Status
	infrastructure := meta.FindStatusCondition(status.Conditions, v1beta1.InfrastructureReady)
	cp := &lifecycle.ControlPlane{
		Wanted:       state.Config{Spec: p.hcp.Spec, Inputs: inputs},
		Generation:   p.hcp.Generation,
		Now:          p.now,
		DataLost:     infrastructure != nil && infrastructure.Reason == v1beta1.ReasonDataLost,
		Failing:      slices.ContainsFunc(essential(status.Hangar.Components), isFailing),
		EtcdDemanded: p.Demands.any(p.id()),
	}
	if cp.Order, err = owned.ReadOrder(ctx, p.client, p.hcp.Namespace); err != nil {
		return err
	}
	if err := p.load(ctx, cp); err != nil {
		return err
	}
	p.cp = cp
	cp.PayloadDue = p.payloadDue()

	// These addresses are last time's. Expose gives the same again.
	p.cluster = plan.Cluster{Distribution: p.distribution(), Spec: &p.hcp.Spec, Inputs: inputs, PKI: cp.PKI}
	p.cluster.Topology.Internal = map[workload.PortID]workload.Address{
		plan.APIPort():  workload.Address(status.InternalEndpoint),
		plan.EtcdPort(): workload.Address(status.EtcdEndpoint),
	}
	if cp.Running == nil || cp.Power.State == v1beta1.PowerAwake && !cp.WantsSleep() {
		return nil
	}
	return p.observeActivity(ctx)
}

// observeActivity comes before the plan, so that the pass which hears a wake request also starts the processes.
func (p *pass) observeActivity(ctx context.Context) error {
	cp := p.cp
	plane := p.plane()
	plane.Hold = cp.Hold()
	running, err := p.Runtime.Observe(ctx, plane)
	if err != nil {
		return err
	}
	seen := lifecycle.Observed{Components: essential(running.Workloads)}
	apiServes := seen.Component(v1beta1.KubeAPIServer).Serves()
	allServe := !slices.ContainsFunc(seen.Components, func(c v1beta1.ComponentStatus) bool { return !c.Serves() })
	cp.Activity = lifecycle.Activity{
		WakeRequested: running.WakeRequested,
		Stopping:      running.Stopping,
		LastClient:    running.LastClient,
		Serving:       cp.Used && apiServes && allServe,
		APIReady:      p.wakingAPIReady(apiServes),
	}
	if cp.WantsSleep() && cp.Activity.Serving && !cp.Busy() {
		period := cmp.Or(lifecycle.Heartbeat(&p.hcp.Spec.Hangar.HangarSpec), time.Second)
		if nodes := p.watchNodes(fmt.Sprint("sleep ", p.hcp.Generation), period); nodes.Done {
			cp.Activity.Nodes = new(nodes.Value.Sleepless())
		}
	}
	return nil
}

// wakingAPIReady reports whether a waking cluster's API server gives right answers, which it does before it is ready.
func (p *pass) wakingAPIReady(serves bool) bool {
	cp := p.cp
	switch {
	case cp.Power.State != v1beta1.PowerWaking || cp.Power.Answering || cp.Restoring() || !cp.Used:
		return false
	case p.distribution().Traits().AggregatesAPIs:
		return p.hcp.Status.Ready // its tokens are checked, and its projects listed, by servers that start later
	case serves:
		return true
	}
	return p.apiAnswers("await the waking API server")
}

// apiAnswers has a task of that name wait until a starting API server gives right answers, and reports whether it does.
func (p *pass) apiAnswers(task string) bool {
	access := p.access()
	return async.Do(p.tasks, async.Task[struct{}]{
		Name:  task,
		Input: p.cp.Hold() + p.credential(),
		Run:   async.Action(func(ctx context.Context) error { return p.Guest.AwaitAnswers(ctx, access) }),
	}).Done
}

// essential leaves out the components that a cluster serves without.
func essential(all []v1beta1.ComponentStatus) []v1beta1.ComponentStatus {
	return slices.DeleteFunc(slices.Clone(all), func(c v1beta1.ComponentStatus) bool { return plan.IsAuxiliary(c.Name) })
}

func isFailing(c v1beta1.ComponentStatus) bool { return c.State == v1beta1.ComponentFailing }

func (p *pass) distribution() distro.Distribution { return distro.Of(p.hcp.Spec.Hangar.Release) }
