package nodepool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// judgeWithoutMachines is for a pool whose machines cannot be looked after yet.
func (p *pass) judgeWithoutMachines(unfit error) {
	p.conditions.Judge(v1beta1.ValidPlatformConfig, v1beta1.ReasonValidationFailed, "Hangar supports the platform", unfit)
	reason, message := v1beta1.ReasonProvisioning, "waiting for the cluster's network"
	if c := meta.FindStatusCondition(p.cluster.Status.Conditions, v1beta1.PlatformReady); c != nil && c.Status == metav1.ConditionFalse && c.Reason != reason {
		reason, message = c.Reason, message+": "+c.Message
	}
	if unfit != nil {
		reason, message = v1beta1.ReasonValidationFailed, "the machines stay as they are until the spec is valid"
	}
	p.conditions.Set(v1beta1.AllMachinesReady, false, reason, message)
}

func (p *pass) judgeMachines(last machines.Report, nodes *rollout.Report, hindrance string) {
	if last.Generation != p.pool.Generation {
		// After a restart of the operator the status stands until the platform has answered.
		for _, kind := range []string{v1beta1.ValidPlatformConfig, v1beta1.AllMachinesReady} {
			if c := meta.FindStatusCondition(p.pool.Status.Conditions, kind); c == nil || c.ObservedGeneration != p.pool.Generation {
				p.conditions.Unknown(kind, "asking the platform")
			}
		}
		return
	}
	status := &p.pool.Status.Hangar
	if status.Size, status.Repairs = last.Size, last.Repairs; last.Listed {
		status.Machines = nil
		for _, m := range last.Machines {
			status.Machines = append(status.Machines, p.describe(m, last, cmp.Or(nodes, &rollout.Report{})))
		}
	}
	if wrong := cmp.Or(last.Unprepared, last.Failure); wrong.Reason == v1beta1.ReasonValidationFailed || wrong.Reason == v1beta1.ReasonInvalidCredentials {
		p.conditions.Set(v1beta1.ValidPlatformConfig, false, wrong.Reason, wrong.Message)
	} else {
		p.conditions.Fine(v1beta1.ValidPlatformConfig, "nothing that the pool names is known to be missing")
	}
	if verdict := p.machinesVerdict(last, hindrance); verdict.Reason != "" {
		p.conditions.Set(v1beta1.AllMachinesReady, false, verdict.Reason, verdict.Message)
	} else {
		p.conditions.Fine(v1beta1.AllMachinesReady, fmt.Sprintf("running machines: %d", len(status.Machines)))
	}
	p.judgeRepair(last.Brake)
	behind := len(slices.DeleteFunc(slices.Clone(last.Machines), func(m platform.Machine) bool { return !m.OtherTemplate }))
	if behind > 0 {
		p.conditions.Set(v1beta1.UpdatingPlatformMachineTemplate, true, v1beta1.ReasonUpdating, some([]string{fmt.Sprintf("%d of %d machines are of an earlier spec", behind, len(last.Machines)), p.howReplaced()}))
	} else {
		p.conditions.Set(v1beta1.UpdatingPlatformMachineTemplate, false, v1beta1.ReasonAsExpected, "no machine is behind")
	}
}

func (p *pass) howReplaced() string {
	if machines.PolicyOf(&p.pool.Spec).Roll {
		return "they are replaced in turn"
	}
	return "each is replaced only when you ask\n  drain its Node, and delete that"
}

// machinesVerdict gives the first fault or, failing that, what is under way.
func (p *pass) machinesVerdict(last machines.Report, hindrance string) report.Verdict {
	var troubled, waiting []string
	var trouble string
	staying := 0
	for _, m := range p.pool.Status.Hangar.Machines {
		if fault, has := last.Troubles[m.Name]; has {
			trouble, troubled = cmp.Or(trouble, fault.Reason), append(troubled, m.Name+" "+m.Message)
		} else if m.Phase != v1beta1.MachineRunning {
			waiting = append(waiting, m.Name+" "+m.Message)
		}
		if m.Phase != v1beta1.MachineDeleting {
			staying++
		}
	}
	missing := last.Size != nil && staying < int(*last.Size)
	switch fault := cmp.Or(last.Unprepared, last.Refused, last.Failure); {
	case fault.Reason != "":
		return report.Verdict{Reason: fault.Reason, Message: fault.Message}
	case troubled != nil && last.Brake != "":
		return report.Verdict{Reason: trouble, Message: some(append([]string{last.Brake}, troubled...))}
	case troubled != nil && !p.pool.Spec.Management.AutoRepair:
		return report.Verdict{Reason: trouble, Message: some(troubled) + " | to have such a machine replaced, delete its server or set spec.management.autoRepair"}
	case troubled != nil:
		return report.Verdict{Reason: trouble, Message: some(troubled)}
	case last.Progress != "":
		return report.Verdict{Reason: v1beta1.ReasonProvisioning, Message: last.Progress}
	case missing:
		waiting = append([]string{fmt.Sprintf("%d of %d machines exist: %s", staying, *last.Size, cmp.Or(map[bool]string{true: "the pool is paused"}[p.paused], hindrance, "making more"))}, waiting...)
	}
	if waiting == nil {
		return report.Verdict{}
	}
	return report.Verdict{Reason: v1beta1.ReasonProvisioning, Message: some(waiting)}
}

func (p *pass) describe(m platform.Machine, last machines.Report, nodes *rollout.Report) v1beta1.MachineStatus {
	s := v1beta1.MachineStatus{
		Name: m.Name, ProviderID: m.ProviderID, Addresses: m.Addresses, FloatingIP: last.FloatingIPs[m.Name], Outdated: m.OtherTemplate || m.OtherConfig, Created: metav1.NewTime(m.Created),
	}
	var node rollout.Node
	if i := slices.IndexFunc(nodes.Nodes, func(n rollout.Node) bool { return n.Name == m.Name }); i >= 0 {
		node = nodes.Nodes[i]
	}
	switch trouble := last.Troubles[m.Name]; {
	case m.Deleting || m.Leaving:
		s.Phase, s.Message = v1beta1.MachineDeleting, cmp.Or(node.Updating, "is being deleted")
	case trouble.Reason == v1beta1.ReasonJoinTimeout:
		s.Phase, s.Message = v1beta1.MachineFailed, trouble.Message+": it "+p.howFar(m.Name, nodes.Arrivals)
	case trouble.Reason != "":
		s.Phase, s.Message = v1beta1.MachineFailed, trouble.Message
	case m.Building:
		s.Phase, s.Message = v1beta1.MachineProvisioning, "is being built"
	case node.Name == "" && !m.Joined:
		s.Phase, s.Message = v1beta1.MachineJoining, p.howFar(m.Name, nodes.Arrivals)
	default:
		s.Phase, s.Message = v1beta1.MachineRunning, node.Unready
	}
	return s
}

// howFar tells a machine that never asked from one that asked and never came.
func (p *pass) howFar(machine string, arrivals []rollout.Arrival) string {
	status := &p.plane.Object.Status
	api := workload.Address(status.ControlPlaneEndpoint).String()
	switch i := slices.IndexFunc(arrivals, func(a rollout.Arrival) bool { return a.Name == machine }); {
	case i >= 0 && arrivals[i].Denial != "":
		return "was refused: " + problem.OneLine(errors.New(arrivals[i].Denial))
	case p.throughGlance():
		return "is no node yet -> it has to reach Glance and " + api + "; see `openstack console log show " + machine + "`"
	case i >= 0:
		return "has fetched its configuration, and is no node yet -> it has to reach " + api + "; see its kubelet's log"
	}
	return "has not fetched its configuration -> it has to reach " + status.IgnitionEndpoint + "; see `openstack console log show " + machine + "`"
}

func (p *pass) judgeRepair(brake string) {
	switch {
	case !p.pool.Spec.Management.AutoRepair:
		p.conditions.Set(v1beta1.AutorepairEnabled, false, v1beta1.ReasonAsExpected, "only a machine that is gone is replaced")
	case brake != "":
		p.conditions.Set(v1beta1.AutorepairEnabled, false, v1beta1.ReasonRepairHalted, some([]string{brake}))
	default:
		p.conditions.Fine(v1beta1.AutorepairEnabled, "a machine that fails is replaced")
	}
}
