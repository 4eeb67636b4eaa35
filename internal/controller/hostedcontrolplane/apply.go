package hostedcontrolplane

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/net/http/httpproxy"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// effective is the object with the settings that it runs with, which after a rollback are not its spec's.
func (p *pass) effective() *v1beta1.HostedControlPlane {
	hcp := *p.hcp
	if p.cluster.Spec != nil {
		hcp.Spec = *p.cluster.Spec
	}
	return &hcp
}

// plane names the control plane to its runtime.
func (p *pass) plane() runtime.Plane {
	plane := owned.Plane(p.effective(), p.cluster.Inputs)
	plane.Hold = p.shape.Hold
	plane.Restoring = p.shape.NewVolume
	plane.Heartbeat = lifecycle.Heartbeat(&p.hcp.Spec.Hangar.HangarSpec)
	plane.Priority = workload.Start
	if p.cp != nil {
		plane.Initialized = p.cp.Initialized
		if p.cp.Power.State == v1beta1.PowerWaking {
			plane.Priority = workload.Wake
		}
	}
	return plane
}

// expose asks the runtime for the addresses and volumes.
func (p *pass) expose(ctx context.Context) error {
	needs := plan.Needs(p.distribution(), p.cluster.Spec)
	if p.cp.Restoring() && p.cp.Order != nil {
		for _, l := range needs.Listeners {
			if l.Publish != nil {
				l.Publish.Wish = p.cp.Order.State.Ports[l.String()] // the port that the backup's cluster had
			}
		}
	}
	if p.cp.Addresses.Current == nil {
		p.cp.Addresses.Current = state.PublishedIn(owned.Topology(p.hcp))
	}
	p.cp.KeepAddresses(needs)
	topology, err := p.Runtime.Expose(ctx, p.plane(), needs)
	if err != nil {
		return p.explainExpose(err)
	}
	p.cp.TakeAddresses(&topology)
	topology.Operator = p.Ignition
	topology.AllowedEgress = p.Resolver.AllowedEgress
	topology.Proxy = *httpproxy.FromEnvironment()
	p.cluster.Topology = topology
	p.reportAddresses()
	return nil
}

func (p *pass) explainExpose(err error) error {
	const condition = v1beta1.InfrastructureReady
	pending, isPending := errors.AsType[*runtime.Pending](err)
	switch {
	case isPending && !pending.Overdue:
		return &report.Waiting{
			Condition: condition, Reason: v1beta1.ReasonWaitingForAvailable, Message: problem.OneLine(pending),
		}
	case isPending:
		return &report.Stalled{Condition: condition, Reason: v1beta1.ReasonEndpointUnavailable, Err: pending}
	case errors.Is(err, runtime.ErrDataLost):
		return &report.Stalled{Condition: condition, Reason: v1beta1.ReasonDataLost, Err: err, Recheck: recheck}
	case errors.Is(err, runtime.ErrAddressTaken):
		return &report.Stalled{Condition: condition, Reason: v1beta1.ReasonEndpointUnavailable, Err: err, Recheck: recheck}
	case errors.Is(err, runtime.ErrUnexpectedData):
		return p.keysLost("is missing, although the control plane has data")
	}
	return fmt.Errorf("making addresses and volumes: %w", err)
}

// apply plans the workloads, and hands them to the runtime.
func (p *pass) apply(ctx context.Context) error {
	c := &p.cluster
	// The plan is this build's, and a release that was pinned earlier may hold a Hangar that cannot run it.
	c.Release, _ = p.Resolver.Keep(p.shape.Release, false)
	c.Emulate = p.shape.Emulate
	c.Used = p.cp.Used
	c.Disabled = clusterspec.DisabledCapabilities(p.effective())
	c.GivenKubeadmin = p.cp.Payload.Kubeadmin
	c.Observed = p.cp.Observed
	c.Restore.ID, c.Restore.Step = p.cp.EtcdStep()
	c.Runs = p.shape.Runs
	if c.Runs == plan.Everything && p.lacksFoundation() {
		c.Runs = plan.OnlyAPIServer
	}
	p.hcp.Status.Hangar.HostsOLM = c.RunsOLM()
	workloads, err := plan.Plan(*c)
	if err != nil {
		return &report.Stalled{
			Condition: v1beta1.ValidHostedControlPlaneConfiguration, Reason: v1beta1.ReasonInvalidConfiguration, Err: err,
		}
	}
	p.conditions.MarkTrue(v1beta1.ValidHostedControlPlaneConfiguration, "the keys and certificates are in order")
	if err := p.paceNewBuild(ctx, workloads); err != nil {
		return err
	}
	if err := p.Runtime.Apply(ctx, p.plane(), workloads); err != nil {
		return err
	}
	p.applied = true
	return nil
}

// lacksFoundation reports whether a new OpenShift cluster still lacks what all but its API server need in order to start.
func (p *pass) lacksFoundation() bool {
	return p.distribution().Traits().NeedsFoundation && !p.cp.Used && !p.cp.Payload.Bootstrapped
}
