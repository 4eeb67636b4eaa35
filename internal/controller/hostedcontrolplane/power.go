package hostedcontrolplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Demands keep the etcd of a sleeping cluster running, for a backup. They end with the process, as their work does.
type Demands struct {
	changed func(id string)

	mu    sync.Mutex
	count map[string]int
}

// Rouse has a control plane's etcd run until done is called.
func (d *Demands) Rouse(id string) (done func()) {
	d.add(id, 1)
	return func() { d.add(id, -1) }
}

func (d *Demands) add(id string, n int) {
	d.mu.Lock()
	if d.count == nil {
		d.count = map[string]int{}
	}
	if d.count[id] += n; d.count[id] == 0 {
		delete(d.count, id)
	}
	d.mu.Unlock()
	d.changed(id)
}

func (d *Demands) any(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count[id] > 0
}

// hold names the reason for which clients are kept waiting, or is "".
func (p *pass) hold() string {
	if power := p.hcp.Status.Hangar.Power; power.Holds() {
		return fmt.Sprint("sleep-", power.Sleeps)
	} else if p.keys.Restoring() && p.keys.Restore.Reversible {
		return "restore" // what they wrote to data on trial might be rolled back
	}
	return ""
}

// busy reports whether something is under way that takes a running control plane.
func (p *pass) busy() bool { return lifecycle.Upgrading(p.hcp) || p.keys.Busy() || p.payloadDue() }

// extent is how much has to run. A sleeping cluster is upgraded, restored or given new keys behind its closed door.
func (p *pass) extent() plan.Extent {
	switch {
	case p.keys.Restoring() && p.keys.Restore.Stage == v1beta1.RestoreLoading:
		return plan.OneMember
	case p.keys.Restoring() && p.keys.Restore.Stage != v1beta1.RestoreStarting:
		return plan.Nothing
	case p.hcp.Status.Hangar.Power.State != v1beta1.PowerAsleep || p.busy():
		if p.unfounded() {
			return plan.OnlyAPIServer
		}
		return plan.Everything
	case p.Demands.any(p.plane().ID):
		return plan.OnlyEtcd
	}
	return plan.Nothing
}

// resting reports whether the API server is off because the cluster sleeps.
func (p *pass) resting() bool {
	return p.hcp.Status.Hangar.Power.State == v1beta1.PowerAsleep && !p.keys.Restoring() &&
		!slices.ContainsFunc(p.hcp.Status.Hangar.Components, func(c v1beta1.ComponentStatus) bool { return c.Name == v1beta1.KubeAPIServer })
}

// advancePower comes before the plan, so that the pass which hears a knock also starts the processes.
func (p *pass) advancePower(ctx context.Context) error {
	spec, power := &p.hcp.Spec.Hangar.HangarSpec, p.hcp.Status.Hangar.Power
	p.wasBusy = p.busy()
	facts := lifecycle.PowerFacts{Now: time.Now(), Busy: p.wasBusy}
	if power.State != "" && power.State != v1beta1.PowerAwake || lifecycle.WantsSleep(spec, power) {
		state, err := p.Runtime.Observe(ctx, p.plane())
		if err != nil {
			return err
		}
		p.hcp.Status.Hangar.Components = state.Workloads
		facts.Knocked, facts.Stopping, facts.LastClient = state.Knocked, state.Stopping, state.LastClient
		facts.Serving = p.hcp.Status.Initialized && p.component(v1beta1.KubeAPIServer).Serves() && !slices.ContainsFunc(state.Workloads, func(c v1beta1.ComponentStatus) bool { return !c.Serves() && !plan.IsAuxiliary(c.Name) })
		// This comes before Expose, whose answer is the same as last time.
		p.cluster.Topology.Internal = map[workload.PortID]workload.Address{
			plan.APIPort(): workload.Address(p.hcp.Status.InternalEndpoint), plan.EtcdPort(): workload.Address(p.hcp.Status.EtcdEndpoint),
		}
		facts.Answering, facts.Nodes = p.answering(), p.nodesInTheWay(facts)
	}
	p.due(lifecycle.AdvancePower(spec, &power, !p.cluster.Used, facts))
	if p.hcp.Status.Hangar.Power.State == v1beta1.PowerAwake && power.State == v1beta1.PowerAsleep {
		return p.commit(ctx, func(s *v1beta1.HangarStatus) { s.Power = power })
	}
	p.hcp.Status.Hangar.Power = power
	return nil
}

// answering reports whether a waking cluster's API server gives right answers, which it does before it is ready.
func (p *pass) answering() bool {
	power, id := p.hcp.Status.Hangar.Power, p.plane().ID
	if power.State != v1beta1.PowerWaking || power.Answering || p.keys.Restoring() {
		p.answers.Forget(id)
		return false
	} else if !p.hcp.Status.Initialized {
		return false
	} else if p.hcp.Spec.Hangar.Release.IsOpenShift() {
		return p.hcp.Status.Ready // its tokens are checked, and its projects listed, by servers that start later
	}
	config := p.cluster.OperatorConfig()
	return p.component(v1beta1.KubeAPIServer).Serves() || p.answers.Get(id, p.hold()+p.credential(), func(ctx context.Context, _ func(string)) (struct{}, error) {
		return struct{}{}, guest.AwaitAnswers(ctx, config)
	}).Done
}

// census has the nodes looked at for as long as each pass asks for that. No outcome is older than its reason.
func (p *pass) census(reason string, period time.Duration) async.Outcome[guest.Census] {
	config := p.cluster.OperatorConfig()
	p.counted = true
	return p.nodes.Poll(p.plane().ID, reason+p.credential(), period, func(ctx context.Context, _ func(string)) (guest.Census, error) {
		return guest.TakeCensus(ctx, config)
	})
}

// nodesInTheWay is how many nodes keep the cluster from a sleep, or nil if that is not asked or not known.
func (p *pass) nodesInTheWay(facts lifecycle.PowerFacts) *int {
	spec := &p.hcp.Spec.Hangar.HangarSpec
	if !lifecycle.WantsSleep(spec, p.hcp.Status.Hangar.Power) || facts.Busy || !facts.Serving {
		return nil
	} else if found := p.census(fmt.Sprint(p.hcp.Generation), cmp.Or(lifecycle.Heartbeat(spec), time.Second)); found.Done {
		return new(len(found.Value))
	}
	return nil
}

func (p *pass) judgeResting() {
	kinds := []string{v1beta1.KubeAPIServerAvailable, v1beta1.IgnitionEndpointAvailable, v1beta1.EtcdAvailable}
	if p.hcp.Spec.Etcd.Unmanaged != nil {
		kinds = kinds[:2]
	}
	for _, kind := range kinds {
		p.conditions.Set(kind, false, v1beta1.ReasonAsleep, "it starts when a client connects")
	}
}

// wakePatience is how long a waking cluster still counts as available.
const wakePatience = time.Minute

func (p *pass) answersOnDemand(f *findings) bool {
	power := p.hcp.Status.Hangar.Power
	if power.State == v1beta1.PowerWaking {
		left := wakePatience - time.Since(power.Since.Time)
		if left <= 0 {
			return false
		}
		p.due(left)
	}
	return (power.State == v1beta1.PowerAsleep || power.State == v1beta1.PowerWaking) && p.applied && f.broken.Reason == "" &&
		meta.IsStatusConditionTrue(p.hcp.Status.Conditions, v1beta1.InfrastructureReady)
}

// judgePower returns what is under way. A cluster that has nothing to do with sleep has no such condition.
func (p *pass) judgePower(state runtime.State) (underway report.Verdict) {
	power, spec := p.hcp.Status.Hangar.Power, &p.hcp.Spec.Hangar
	// What this pass found after it had decided is for the next to act on, and no watch would bring that.
	if p.applied && (p.wasBusy != p.busy() || p.stored.Status.Initialized != p.hcp.Status.Initialized || p.stored.Status.Ready != p.hcp.Status.Ready) &&
		(power.State != v1beta1.PowerAwake || lifecycle.WantsSleep(&spec.HangarSpec, power)) {
		p.due(time.Millisecond)
	}
	switch {
	case power.State == v1beta1.PowerAsleep:
		p.conditions.Set(v1beta1.Asleep, true, v1beta1.ReasonAsleep, "the next client wakes it")
		if state.Stopping || !p.resting() && !p.busy() || spec.Power != power.Request {
			underway = report.Verdict{Reason: v1beta1.ReasonAsleep, Message: "waiting for the control plane to stop"}
		}
	case power.State == v1beta1.PowerWaking:
		p.conditions.Set(v1beta1.Asleep, false, v1beta1.ReasonWaking, "the control plane is starting")
		if p.hcp.Status.Ready {
			underway = report.Verdict{Reason: v1beta1.ReasonWaking, Message: "letting the clients through"}
		}
	case power.Refusal != "":
		p.conditions.Set(v1beta1.Asleep, false, v1beta1.ReasonHasNodes, "it does not sleep, because "+power.Refusal)
	case spec.SleepAfter != nil:
		p.conditions.Set(v1beta1.Asleep, false, v1beta1.ReasonAsExpected, fmt.Sprint("it sleeps once it has had no client for ", spec.SleepAfter.Duration))
	default:
		meta.RemoveStatusCondition(&p.hcp.Status.Conditions, v1beta1.Asleep)
	}
	if power.State == v1beta1.PowerAwake && spec.Power != power.Request && p.hcp.Status.Ready && p.applied {
		underway = report.Verdict{Reason: v1beta1.ReasonAsleep, Message: "going to sleep, once nothing is under way and the nodes are counted"}
		if spec.Power.State != v1beta1.PowerAsleep {
			underway = report.Verdict{Reason: v1beta1.ReasonWaking, Message: "awake, and finishing what is under way"}
		}
	}
	return underway
}
