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
)

// deriveStatus joins the outcome of this reconcile with what the control plane reports.
func (p *pass) deriveStatus(err error) {
	status := &p.hc.Status
	status.ObservedGeneration, status.Hangar.ID = p.hc.Generation, p.id
	if p.namespace != nil {
		status.Hangar.Namespace = p.namespace.Name
	}
	var broken, underway report.Verdict
	switch {
	case p.hc.DeletionTimestamp != nil && !p.spared:
		status.Hangar.Components = nil
		p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonDeleting, "the cluster is being deleted")
	case p.hcp != nil && p.hcp.Status.ObservedGeneration > 0:
		broken, underway = p.mirror()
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
		} else if paused := meta.FindStatusCondition(status.Conditions, v1beta1.ReconciliationActive); paused.Status != metav1.ConditionTrue {
			message = paused.Message
		}
		if status.Hangar.Initialized {
			p.conditions.Unknown(v1beta1.Available, message)
		} else {
			p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonWaitingForAvailable, message)
		}
	}
	if status.Hangar.FirstAvailable.IsZero() && meta.IsStatusConditionTrue(status.Conditions, v1beta1.Available) {
		status.Hangar.FirstAvailable = metav1.Now()
	}
	cloudBroken, cloudUnderway := p.platformVerdicts()
	p.conditions.Conclude(err, cmp.Or(broken, p.settingsTrouble, p.signInTrouble, cloudBroken), cmp.Or(underway, cloudUnderway))
}

// mirror copies the control plane's status, and returns what it finds broken or under way.
func (p *pass) mirror() (broken, underway report.Verdict) {
	status, from := &p.hc.Status, p.hcp.Status.DeepCopy()
	status.PayloadArch = resolve.PayloadArch(p.hcp.Spec.Hangar.Release.Architectures)
	status.ControlPlaneEndpoint = cmp.Or(from.ControlPlaneEndpoint, status.ControlPlaneEndpoint)
	status.IgnitionEndpoint = cmp.Or(from.IgnitionEndpoint, status.IgnitionEndpoint)
	status.OAuthCallbackURLTemplate, status.Hangar.DNSRecords = from.OAuthCallbackURLTemplate, from.Hangar.DNSRecords
	status.Hangar.Components, status.Hangar.HostsOLM = from.Hangar.Components, from.Hangar.HostsOLM
	status.Hangar.Initialized = status.Hangar.Initialized || from.Hangar.Initialized
	status.Hangar.Power, status.Hangar.Keys, status.Hangar.Restore = from.Hangar.Power, from.Hangar.Keys, p.lastRestore().DeepCopy()
	current := from.ObservedGeneration == p.hcp.Generation
	status.Hangar.Running, status.Hangar.Upgrade = p.running().DeepCopy(), from.Hangar.Upgrade
	if from.Version != nil {
		status.Version, status.Hangar.Payload = from.Version, from.Hangar.Payload
	}
	status.ControlPlaneVersion = cmp.Or(from.ControlPlaneVersion, status.ControlPlaneVersion)
	for _, version := range []*v1beta1.VersionStatus{status.Version, status.ControlPlaneVersion} {
		if version != nil {
			version.ObservedGeneration = p.hc.Generation
		}
	}

	broken, underway = p.conditions.Mirror(from.Conditions)
	switch {
	case !current:
		// What was wrong with the last spec may be just what this one mends.
		return report.Verdict{}, report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "applying the new spec"}
	case status.Kubeconfig == nil && underway.Reason == "":
		underway = report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for the kubeconfig"}
	}
	return broken, underway
}
