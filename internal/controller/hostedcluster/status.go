package hostedcluster

import (
	"cmp"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/validation"
)

// deriveStatus joins the outcome of this reconcile with what the control plane reports.
func (p *pass) deriveStatus(err error) {
	status := &p.hc.Status
	status.ObservedGeneration = p.hc.Generation
	status.Hangar.ID = p.id
	if p.namespace != nil {
		status.Hangar.Namespace = p.namespace.Name
	}
	var broken, underway, impaired report.Verdict
	switch {
	case p.hc.DeletionTimestamp != nil && !p.deletionHeld:
		status.Hangar.Components = nil
		p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonDeleting, "the cluster is being deleted")
	case p.hcp != nil && p.hcp.Status.ObservedGeneration > 0:
		broken, underway, impaired = p.mirror()
		if _, waiting := errors.AsType[*report.Waiting](err); waiting {
			broken = report.Verdict{} // it is about a spec that this one is yet to replace
		}
	default:
		message := "waiting for the control plane"
		if p.hcp != nil {
			underway = report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: message}
		}
		if err != nil {
			message = problem.OneLine(err)
		} else if paused := meta.FindStatusCondition(status.Conditions,
			v1beta1.ReconciliationActive); paused.Status != metav1.ConditionTrue {
			message = paused.Message
		}
		if status.Hangar.Initialized {
			p.conditions.Unknown(v1beta1.Available, message)
		} else {
			p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonWaitingForAvailable, message)
		}
	}
	if status.Hangar.FirstAvailable.IsZero() && meta.IsStatusConditionTrue(status.Conditions, v1beta1.Available) {
		status.Hangar.FirstAvailable = metav1.NewTime(p.now)
	}
	p.reportEndOfLife()
	cloudBroken, cloudUnderway := p.platformVerdicts()
	p.conditions.Conclude(err, cmp.Or(broken, p.settingsTrouble, p.signInTrouble, cloudBroken), cmp.Or(underway, cloudUnderway),
		impaired, p.workersTrouble, p.addOnsTrouble(), p.backupTrouble)
}

// reportEndOfLife leaves the condition out while there is nothing to say.
func (p *pass) reportEndOfLife() {
	running := p.hc.Status.Hangar.Running
	if running == nil {
		return
	}
	if past := validation.EndOfLife(running.Release, p.now); past != "" {
		p.conditions.Set(v1beta1.EndOfLife, true, v1beta1.ReasonUpgradeAdvised, past+" -> see `hangar versions`, and upgrade")
		return
	}
	meta.RemoveStatusCondition(&p.hc.Status.Conditions, v1beta1.EndOfLife)
}

// mirror copies the control plane's status, and returns its summary.
func (p *pass) mirror() (broken, underway, impaired report.Verdict) {
	status := &p.hc.Status
	from := p.hcp.Status.DeepCopy()
	status.PayloadArch = resolve.PayloadArch(p.hcp.Spec.Hangar.Release.Architectures)
	status.OAuthCallbackURLTemplate = from.OAuthCallbackURLTemplate
	status.Hangar.DNSRecords = from.Hangar.DNSRecords
	status.Hangar.Components = from.Hangar.Components
	status.Hangar.HostsOLM = from.Hangar.HostsOLM
	status.Hangar.UnavailableOperators = from.Hangar.UnavailableOperators
	status.Hangar.Operation = from.Hangar.Operation
	status.Hangar.Power = from.Hangar.Power
	status.Hangar.Keys = from.Hangar.Keys
	status.Hangar.Upgrade = from.Hangar.Upgrade
	status.Hangar.Running = p.running().DeepCopy()
	// The rest stays as it was while a new HostedControlPlane has yet to report it.
	status.Hangar.Initialized = status.Hangar.Initialized || from.Hangar.Initialized
	status.Hangar.Restore = cmp.Or(from.Hangar.Restore, status.Hangar.Restore)
	status.ControlPlaneEndpoint = cmp.Or(from.ControlPlaneEndpoint, status.ControlPlaneEndpoint)
	status.IgnitionEndpoint = cmp.Or(from.IgnitionEndpoint, status.IgnitionEndpoint)
	status.ControlPlaneVersion = cmp.Or(from.ControlPlaneVersion, status.ControlPlaneVersion)
	if from.Version != nil {
		status.Version = from.Version
		status.Hangar.Payload = from.Hangar.Payload
	}
	for _, version := range []*v1beta1.VersionStatus{status.Version, status.ControlPlaneVersion} {
		if version != nil {
			version.ObservedGeneration = p.hc.Generation
		}
	}

	broken, underway, impaired = p.conditions.Mirror(from.Conditions)
	switch {
	case from.ObservedGeneration != p.hcp.Generation:
		// What was wrong with the last spec may be just what this one repairs.
		broken = report.Verdict{}
		underway = report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "applying the new spec"}
	case status.Kubeconfig == nil && underway.Reason == "":
		underway = report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for the kubeconfig"}
	}
	return broken, underway, impaired
}
