package hostedcontrolplane

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// wakeTimeout is how long a waking cluster still counts as available.
const wakeTimeout = time.Minute

// report derives the status from the findings and from err, which is what ended the phases before them.
func (p *pass) report(found *findings, err error) {
	p.reportIdentity()
	status := &p.hcp.Status
	status.Ready = found.Usable
	if found.Usable && len(found.short) == 0 {
		status.Plan.Rolling = false
	}
	var operations lifecycle.Report
	var payload report.Verdict
	if p.applied {
		p.repeatRecord()
		p.reportRestore()
		p.reportVersion(found)
		operations = p.cp.Report(found.Observed)
		payload = cmp.Or(p.payloadUnderway(), p.kubeadminUnderway())
	}
	if found.resting {
		p.reportResting()
	} else {
		p.reportComponents(found)
		p.reportWorkers(found)
	}
	p.reportPower()

	blocked := found.blocked
	if operations.OnTrial && blocked.Reason == v1beta1.ReasonComponentFailing {
		blocked = report.Verdict{}
	}
	if operations.Blocked.Reason != "" && (blocked.Reason == "" || blocked.Reason == v1beta1.ReasonComponentFailing) {
		blocked = report.Verdict(operations.Blocked)
	}
	waiting := found.waiting()
	progress := report.Verdict(operations.Progress)
	if progress.Reason != "" && found.delay != "" {
		progress.Message += "; " + waiting.Message
	}
	underway := cmp.Or(progress, waiting, payload)
	// A request that was rolled back holds up nothing else that was asked for.
	unfulfilled := report.Verdict(operations.Unfulfilled)
	if blocked.Reason == "" && underway.Reason == "" {
		blocked = unfulfilled
	}
	p.reportAvailable(found, blocked, err)
	p.conditions.Conclude(err, blocked, underway, unfulfilled, found.impaired)
}

// reportUnknown is for a runtime that cannot say what runs. It returns the error to act on.
func (p *pass) reportUnknown(phaseErr, cause error) error {
	p.reportIdentity()
	message := problem.OneLine(cause)
	p.conditions.Unknown(v1beta1.Available, message)
	p.conditions.Unknown(v1beta1.KubeAPIServerAvailable, message)
	if phaseErr == nil {
		phaseErr = &report.Waiting{Reason: v1beta1.ReasonStatusUnknown, Message: message}
	}
	p.conditions.Conclude(phaseErr, report.Verdict{}, report.Verdict{})
	p.due(recheck)
	return phaseErr
}

func (p *pass) reportIdentity() {
	p.hcp.Status.ObservedGeneration = p.hcp.Generation
	p.hcp.Status.Hangar.ID = p.id()
	p.hcp.Status.Hangar.Namespace = p.hcp.Namespace
}

func (p *pass) reportAddresses() {
	status, topology := &p.hcp.Status, &p.cluster.Topology
	status.ControlPlaneEndpoint = v1beta1.APIEndpoint(topology.Published[plan.APIPort()])
	status.KonnectivityEndpoint = v1beta1.APIEndpoint(topology.Published[plan.KonnectivityPort()])
	endpoints := p.distribution().Endpoints(p.cluster)
	status.OAuthEndpoint = v1beta1.APIEndpoint(endpoints.OAuth)
	status.IgnitionEndpoint = topology.Published[plan.IgnitionPort()].String()
	status.InternalEndpoint = v1beta1.APIEndpoint(topology.Internal[plan.APIPort()])
	status.EtcdEndpoint = v1beta1.APIEndpoint(topology.Internal[plan.EtcdPort()])
	status.RoutedByName = topology.ByName
	status.Hangar.DNSRecords = endpoints.DNSRecords
	status.OAuthCallbackURLTemplate = endpoints.OAuthCallbackTemplate
}

// waiting says what the cluster lacks, if anything.
func (f *findings) waiting() report.Verdict {
	var message string
	switch {
	case len(f.unready) > 0:
		message = "waiting for " + strings.Join(f.unready, ", ")
	case len(f.short) > 0:
		message = "waiting for all pods of " + strings.Join(f.short, ", ")
	default:
		return report.Verdict{}
	}
	return report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: message + f.delay}
}

// reportAvailable counts a sleeping cluster as available, since a client would be served.
func (p *pass) reportAvailable(found *findings, blocked report.Verdict, err error) {
	status := &p.hcp.Status
	switch {
	case p.applied && p.cp.Restoring():
		p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonRestoring, p.cp.DescribeRestore())
	case p.startsOnDemand(found):
		p.conditions.Set(v1beta1.Available, true, string(status.Hangar.Power.State),
			"the control plane starts when a client connects")
	case found.Usable && !found.resting:
		p.conditions.MarkTrue(v1beta1.Available, "the control plane is available")
	default:
		const cannotWake = "the cluster sleeps, and no client can wake it while it is paused or cannot be reconciled"
		message := cmp.Or(blocked.Message, found.waiting().Message, cannotWake)
		if stalled, ok := errors.AsType[*report.Stalled](err); ok {
			message = problem.OneLine(stalled)
		}
		p.conditions.Set(v1beta1.Available, false, v1beta1.ReasonComponentsNotAvailable, message)
	}
}

func (p *pass) startsOnDemand(found *findings) bool {
	power := p.hcp.Status.Hangar.Power
	if power.State == v1beta1.PowerWaking {
		left := wakeTimeout - p.now.Sub(power.Since.Time)
		if left <= 0 {
			return false
		}
		p.due(left)
	} else if power.State != v1beta1.PowerAsleep {
		return false
	}
	return p.applied && found.blocked.Reason == "" &&
		meta.IsStatusConditionTrue(p.hcp.Status.Conditions, v1beta1.InfrastructureReady)
}

func (p *pass) reportComponents(found *findings) {
	set := func(condition, name, readyReason string) {
		c := found.Component(name)
		reason := v1beta1.ReasonWaitingForAvailable
		switch c.State {
		case v1beta1.ComponentReady:
			reason = readyReason
		case v1beta1.ComponentFailing:
			reason = v1beta1.ReasonComponentFailing
		}
		p.conditions.Set(condition, c.Serves(), reason, p.describe(c))
	}
	if p.hcp.Spec.Etcd.Unmanaged == nil {
		set(v1beta1.EtcdAvailable, v1beta1.Etcd, v1beta1.ReasonQuorumAvailable)
	}
	set(v1beta1.KubeAPIServerAvailable, v1beta1.KubeAPIServer, v1beta1.ReasonAsExpected)
}

func (p *pass) reportResting() {
	conditions := []string{v1beta1.KubeAPIServerAvailable, v1beta1.IgnitionEndpointAvailable}
	if p.hcp.Spec.Etcd.Unmanaged == nil {
		conditions = append(conditions, v1beta1.EtcdAvailable)
	}
	for _, condition := range conditions {
		p.conditions.Set(condition, false, v1beta1.ReasonAsleep, "it starts when a client connects")
	}
}

// reportWorkers says what a worker would find.
func (p *pass) reportWorkers(found *findings) {
	published := meta.IsStatusConditionTrue(p.hcp.Status.Conditions, v1beta1.InfrastructureReady)
	if published && found.Component(v1beta1.KubeAPIServer).Serves() {
		p.conditions.MarkTrue(v1beta1.IgnitionEndpointAvailable,
			"workers fetch their configuration from "+p.hcp.Status.IgnitionEndpoint)
	} else {
		p.conditions.Set(v1beta1.IgnitionEndpointAvailable, false, v1beta1.ReasonWaitingForAvailable,
			"waiting for the API server and its addresses")
	}
	hcp := p.effective()
	networkType := hcp.Spec.Networking.NetworkType
	var lacking string
	switch {
	case clusterspec.ProvidesPodNetwork(hcp):
		p.conditions.MarkTrue(v1beta1.PodNetworkProvided, "Hangar's own network stands in for "+networkType)
		return
	case clusterspec.WantsOVN(&hcp.Spec.Hangar.HangarSpec):
		p.conditions.MarkTrue(v1beta1.PodNetworkProvided, "the release's OVN-Kubernetes, which needs Open vSwitch on the nodes")
		return
	case clusterspec.BringsOwnNetwork(&hcp.Spec.ClusterSettings):
		lacking = "networkType is " + networkType + ": nodes turn Ready once you install a CNI"
	default:
		lacking = "the capability " + addons.PodNetwork + " is off, or the release lacks it: " +
			"nodes turn Ready once a CNI is installed"
	}
	p.conditions.Set(v1beta1.PodNetworkProvided, false, v1beta1.ReasonNotProvided, lacking)
}

// reportPower gives no condition to a cluster that has nothing to do with sleep.
func (p *pass) reportPower() {
	power := p.hcp.Status.Hangar.Power
	sleepAfter := p.hcp.Spec.Hangar.SleepAfter
	switch {
	case power.State == v1beta1.PowerAsleep:
		p.conditions.Set(v1beta1.Asleep, true, v1beta1.ReasonAsleep, "the next client wakes it")
	case power.State == v1beta1.PowerWaking:
		p.conditions.Set(v1beta1.Asleep, false, v1beta1.ReasonWaking, "the control plane is starting")
	case power.Refusal != "":
		p.conditions.Set(v1beta1.Asleep, false, v1beta1.ReasonHasNodes, "it does not sleep, because "+power.Refusal)
	case sleepAfter != nil:
		p.conditions.Set(v1beta1.Asleep, false, v1beta1.ReasonAsExpected,
			fmt.Sprint("it sleeps once it has had no client for ", sleepAfter.Duration))
	default:
		meta.RemoveStatusCondition(&p.hcp.Status.Conditions, v1beta1.Asleep)
	}
}

func (p *pass) reportRestore() {
	r := p.cp.Restore
	if r == nil {
		return
	}
	p.hcp.Status.Hangar.Restore = r.DeepCopy()
	reason := v1beta1.ReasonRestoring
	switch r.Stage {
	case v1beta1.RestoreCompleted:
		reason = v1beta1.ReasonAsExpected
	case v1beta1.RestoreRolledBack:
		reason = v1beta1.ReasonRestoreFailed
	}
	p.conditions.Set(v1beta1.HostedClusterRestoredFromBackup, r.Stage == v1beta1.RestoreCompleted, reason,
		p.cp.DescribeRestore())
}

// reportVersion keeps the history of the control plane's binaries.
func (p *pass) reportVersion(found *findings) {
	status := &p.hcp.Status
	cp := p.cp
	now := metav1.NewTime(p.now)
	if status.ControlPlaneVersion == nil {
		status.ControlPlaneVersion = &v1beta1.VersionStatus{}
	}
	version := status.ControlPlaneVersion
	version.ObservedGeneration = p.hcp.Generation
	if cp.Upgrading() && cp.Upgrade.Stage != v1beta1.UpgradeRollingBack {
		version.Begin(cp.Upgrade.To, now)
		return
	}
	version.Begin(cp.Running.Named(), now)
	if found.Usable && len(found.short) == 0 && !cp.Upgrading() {
		version.Complete(now)
	}
}
