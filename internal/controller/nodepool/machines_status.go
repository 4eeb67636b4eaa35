package nodepool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// reportWithoutMachines is for a pool whose spec is invalid, or whose cluster has no network yet.
func (s *scope) reportWithoutMachines(invalid error) {
	s.conditions.Evaluate(v1beta1.ValidPlatformConfig, v1beta1.ReasonValidationFailed, "Hangar supports the platform", invalid)
	if invalid != nil {
		s.conditions.Set(v1beta1.AllMachinesReady, false, v1beta1.ReasonValidationFailed,
			"the machines stay as they are until the spec is valid")
		return
	}
	reason := v1beta1.ReasonProvisioning
	message := "waiting for the cluster's network"
	cause := meta.FindStatusCondition(s.cluster.Status.Conditions, v1beta1.PlatformReady)
	if cause != nil && cause.Status == metav1.ConditionFalse && cause.Reason != v1beta1.ReasonProvisioning {
		reason = cause.Reason
		message = message + ": " + cause.Message
	}
	s.conditions.Set(v1beta1.AllMachinesReady, false, reason, message)
}

func (s *scope) reportMachines(ctx context.Context, state machinesState) error {
	if state.failure.Reason != "" {
		s.reportPlatformConfig(state.failure)
		s.conditions.Set(v1beta1.AllMachinesReady, false, state.failure.Reason, state.failure.Message)
		return nil
	}
	// After a restart of the operator the status stands until the platform has answered.
	if !state.listed {
		s.unknownIfStale("asking the platform", v1beta1.ValidPlatformConfig, v1beta1.AllMachinesReady)
		return nil
	}
	// So does the list, until each server in it has had its chance to be adopted.
	if !state.complete && len(state.members) == 0 {
		return nil
	}
	err := s.writeMachineStatuses(ctx, state)
	s.reportTemplate(state)
	if state.resources.Of == "" && state.resources.Unprepared.Reason == "" && state.cannotCreate == "" {
		s.unknownIfStale("asking the platform", v1beta1.ValidPlatformConfig, v1beta1.AllMachinesReady)
		return err
	}
	s.reportPlatformConfig(cmp.Or(state.resources.Unprepared, state.resources.Unsynced))
	s.reportRepair(state.decision.RepairHalted)
	if verdict := s.machinesVerdict(state); verdict.Reason != "" {
		s.conditions.Set(v1beta1.AllMachinesReady, false, verdict.Reason, verdict.Message)
	} else {
		notes := []string{fmt.Sprintf("running machines: %d", len(state.members))}
		for _, m := range state.members {
			if m.server != nil && m.server.Note != "" && !slices.Contains(notes, m.server.Note) {
				notes = append(notes, m.server.Note)
			}
		}
		s.conditions.MarkTrue(v1beta1.AllMachinesReady, strings.Join(notes, "; "))
	}
	return err
}

func (s *scope) unknownIfStale(message string, kinds ...string) {
	for _, kind := range kinds {
		c := meta.FindStatusCondition(s.pool.Status.Conditions, kind)
		if c == nil || c.ObservedGeneration != s.pool.Generation {
			s.conditions.Unknown(kind, message)
		}
	}
}

func (s *scope) reportPlatformConfig(fault platform.Fault) {
	if fault.Reason == v1beta1.ReasonValidationFailed || fault.Reason == v1beta1.ReasonInvalidCredentials {
		s.conditions.Set(v1beta1.ValidPlatformConfig, false, fault.Reason, fault.Message)
		return
	}
	s.conditions.MarkTrue(v1beta1.ValidPlatformConfig, "nothing that the pool names is known to be missing")
}

// writeMachineStatuses writes each Machine's status, and repeats it in the pool's.
func (s *scope) writeMachineStatuses(ctx context.Context, state machinesState) error {
	var summaries []v1beta1.MachineStatus
	var errs []error
	for _, m := range state.members {
		errs = append(errs, s.writeMachineStatus(ctx, m, s.machineStatus(m, state)))
		summary := v1beta1.MachineStatus{
			Name:       m.Name,
			ProviderID: s.nodeProviderID(m),
			Phase:      m.Status.Phase,
			Message:    m.Status.Message,
			Addresses:  m.Status.Addresses,
			FloatingIP: m.Status.FloatingIP,
			Outdated:   m.Status.Outdated,
			Created:    metav1.NewTime(m.created()).Rfc3339Copy(),
		}
		summaries = append(summaries, summary)
	}
	s.pool.Status.Hangar.Machines = summaries
	return errors.Join(errs...)
}

// writeMachineStatus patches, since the condition is the Machine controller's.
func (s *scope) writeMachineStatus(ctx context.Context, m member, status hangarv1.MachineStatus) error {
	if equality.Semantic.DeepEqual(m.Status, status) {
		return nil
	}
	before := m.DeepCopy()
	m.Status = status
	return client.IgnoreNotFound(s.client.Status().Patch(ctx, m.DeepCopy(), client.MergeFrom(before)))
}

// observedStatus takes in what the platform and the cluster say.
func (m member) observedStatus() hangarv1.MachineStatus {
	status := *m.Status.DeepCopy()
	status.Joined = m.joined()
	status.ServerGone = m.gone
	if m.server != nil {
		status.Addresses = m.server.Addresses
	}
	return status
}

func (m member) statusWhileDeleted() hangarv1.MachineStatus {
	status := m.observedStatus()
	status.Phase = v1beta1.MachineDeleting
	status.Message = "is being deleted"
	if c := m.provisioned(); c.Status == metav1.ConditionFalse && c.Reason != v1beta1.ReasonProvisioning {
		status.Message = c.Message
	}
	return status
}

func (s *scope) machineStatus(m member, state machinesState) hangarv1.MachineStatus {
	if m.DeletionTimestamp != nil {
		return m.statusWhileDeleted()
	}
	status := m.observedStatus()
	facts := m.facts()
	status.Outdated = facts.Outdated
	if state.resources.Synced {
		status.FloatingIP = state.resources.FloatingIPs[m.Name]
	}
	failure := state.facts.FailureOf(facts)
	provisioned := m.provisioned()
	switch {
	case m.gone:
		status.Phase = v1beta1.MachineFailed
		status.Message = "has lost its server"
	case m.server == nil && provisioned.Status == metav1.ConditionFalse:
		status.Phase = v1beta1.MachineProvisioning
		status.Message = provisioned.Message
	case failure.Reason == v1beta1.ReasonJoinTimeout:
		status.Phase = v1beta1.MachineFailed
		status.Message = failure.Message + ": it " + s.joinProgress(m.Name, state.arrivals)
	case failure.Reason != "":
		status.Phase, status.Message = v1beta1.MachineFailed, failure.Message
	case m.server == nil || m.server.Building:
		status.Phase = v1beta1.MachineProvisioning
		status.Message = "is being built"
		if m.server != nil && m.server.Progress != "" {
			status.Message += ": " + m.server.Progress
		}
	case !state.facts.NodesKnown && !state.facts.Asleep && status.Phase == v1beta1.MachineFailed:
		// It stands until the cluster has answered.
	case !facts.Joined:
		status.Phase = v1beta1.MachineJoining
		status.Message = s.joinProgress(m.Name, state.arrivals)
	case m.node != nil:
		status.Phase, status.Message = v1beta1.MachineRunning, m.node.Unready
	default:
		status.Phase, status.Message = v1beta1.MachineRunning, ""
	}
	return status
}

// joinProgress tells a machine that never asked from one that asked and never came.
func (s *scope) joinProgress(machine string, arrivals []rollout.Arrival) string {
	status := &s.plane.Object.Status
	api := workload.Address(status.ControlPlaneEndpoint)
	console := fmt.Sprintf("see `%s %s`", s.traits.ConsoleCommand, machine)
	i := slices.IndexFunc(arrivals, func(a rollout.Arrival) bool { return a.Name == machine })
	switch {
	case i >= 0 && arrivals[i].Denial != "":
		return "was refused: " + problem.OneLine(errors.New(arrivals[i].Denial))
	case s.standalone():
		return fmt.Sprintf("is no node yet -> it has to reach %s and %s; %s", s.traits.ConfigStore, api, console)
	case i >= 0:
		return fmt.Sprintf("has fetched its configuration, and is no node yet -> it has to reach %s; see its kubelet's log",
			api)
	}
	return fmt.Sprintf("has not fetched its configuration -> it has to reach %s; %s", status.IgnitionEndpoint, console)
}

// fault is why the platform has refused to create or to delete a member's server.
func (m member) fault() platform.Fault {
	c := m.provisioned()
	underway := []string{v1beta1.ReasonProvisioning, machines.ReasonDraining, v1beta1.ReasonDeleting}
	if c.Status != metav1.ConditionFalse || slices.Contains(underway, c.Reason) {
		return platform.Fault{}
	}
	return platform.Fault{Reason: c.Reason, Message: c.Message}
}

// machinesVerdict gives the first fault or, failing that, what is under way.
func (s *scope) machinesVerdict(state machinesState) report.Verdict {
	fault := state.resources.Unprepared
	var failed, waiting []string
	var failedReason string
	staying := 0
	for _, m := range state.members {
		fault = cmp.Or(fault, m.fault())
		if failure := state.facts.FailureOf(m.facts()); failure.Reason != "" {
			failedReason = cmp.Or(failedReason, failure.Reason)
			failed = append(failed, m.Name+" "+m.Status.Message)
		} else if m.Status.Phase != v1beta1.MachineRunning {
			waiting = append(waiting, m.Name+" "+m.Status.Message)
		}
		if m.DeletionTimestamp == nil {
			staying++
		}
	}
	fault = cmp.Or(fault, state.resources.Unsynced)
	switch {
	case fault.Reason != "":
		return report.Verdict{Reason: fault.Reason, Message: fault.Message}
	case failed != nil:
		return report.Verdict{Reason: failedReason, Message: s.explainFailed(failed, failedReason, state.decision.RepairHalted)}
	case state.strays != nil:
		return report.Verdict{Reason: hangarv1.ReasonServerNotAdopted, Message: summarize(state.strays) + " -> " + strayFix}
	case state.resources.Progress != "":
		return report.Verdict{Reason: v1beta1.ReasonProvisioning, Message: state.resources.Progress}
	case staying < state.facts.Size:
		missing := fmt.Sprintf("%d of %d machines exist: %s",
			staying, state.facts.Size, cmp.Or(state.cannotCreate, "making more"))
		waiting = slices.Insert(waiting, 0, missing)
	case staying > state.facts.Size && waiting == nil:
		waiting = []string{fmt.Sprintf("%d machines exist, and %d are wanted", staying, state.facts.Size)}
	}
	if waiting == nil {
		return report.Verdict{}
	}
	return report.Verdict{Reason: v1beta1.ReasonProvisioning, Message: summarize(waiting)}
}

const strayFix = "Hangar deletes no server that has no Machine; delete it yourself once nothing runs there"

func (s *scope) explainFailed(failed []string, reason, repairHalted string) string {
	switch {
	case repairHalted != "":
		return summarize(slices.Insert(failed, 0, repairHalted))
	case reason == hangarv1.ReasonNodeNotFound:
		return summarize(failed) + " | such a server cannot be drained, so Hangar keeps it; to replace it, delete its Machine"
	case !s.pool.Spec.Management.AutoRepair:
		return summarize(failed) + " | to have such a machine replaced, delete its Machine or set spec.management.autoRepair"
	}
	return summarize(failed)
}

func (s *scope) reportTemplate(state machinesState) {
	behind := 0
	for _, m := range state.members {
		if m.server != nil && m.server.OtherTemplate {
			behind++
		}
	}
	if behind == 0 {
		s.conditions.Set(v1beta1.UpdatingPlatformMachineTemplate, false, v1beta1.ReasonAsExpected, "no machine is behind")
		return
	}
	progress := fmt.Sprintf("%d of %d machines are of an earlier spec", behind, len(state.members))
	s.conditions.Set(v1beta1.UpdatingPlatformMachineTemplate, true, v1beta1.ReasonUpdating,
		summarize([]string{progress, s.howReplaced()}))
}

func (s *scope) howReplaced() string {
	if machines.PolicyOf(&s.pool.Spec).Roll {
		return "they are replaced in turn"
	}
	return "each is replaced only when you ask\n  delete its Machine"
}

func (s *scope) reportRepair(halted string) {
	switch {
	case !s.pool.Spec.Management.AutoRepair:
		s.conditions.Set(v1beta1.AutorepairEnabled, false, v1beta1.ReasonAsExpected, "only a machine that is gone is replaced")
	case halted != "":
		s.conditions.Set(v1beta1.AutorepairEnabled, false, v1beta1.ReasonRepairHalted, summarize([]string{halted}))
	default:
		s.conditions.MarkTrue(v1beta1.AutorepairEnabled, "a machine that fails is replaced")
	}
}
