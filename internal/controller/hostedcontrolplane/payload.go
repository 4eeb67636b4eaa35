package hostedcontrolplane

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest"
)

// syncPayload has the running release's manifests kept applied. They move only once an upgrade of
// the control plane has ended.
func (p *pass) syncPayload(ctx context.Context) {
	status, spec := &p.hcp.Status, &p.hcp.Spec
	if p.cluster.Runs != plan.Everything && p.cluster.Runs != plan.OnlyAPIServer || p.keys.Restoring() {
		p.payloads.Stop(p.plane().ID)
		return
	} else if status.Hangar.Upgrade.Underway() || !p.component(v1beta1.KubeAPIServer).Serves() {
		return
	}
	from := &status.ControlPlaneStatus
	if status.Version == nil && spec.Hangar.Initialized {
		// This object replaces a deleted one, whose history and capabilities its cluster remembers.
		var hc v1beta1.HostedCluster
		if p.client.Get(ctx, owned.Cluster(p.hcp), &hc) != nil {
			return
		}
		from = &hc.Status.ControlPlaneStatus
	}
	stored := guest.Report{Payload: from.Hangar.Payload}
	if from.Version != nil {
		stored.Version = *from.Version
	}
	for _, c := range from.Conditions {
		if strings.HasPrefix(c.Type, guest.ConditionPrefix) {
			stored.Conditions = append(stored.Conditions, c)
		}
	}
	latest := p.payloads.Ensure(p.plane().ID, guest.TargetOf(p.cluster, *status.Hangar.Running), stored)
	status.Version, status.Hangar.Payload = latest.Version.DeepCopy(), *latest.Payload.DeepCopy()
	status.Version.ObservedGeneration = p.hcp.Generation
	// These two are inputs to the plan.
	if p.cluster.Runs == plan.OnlyAPIServer && !p.unfounded() || p.cluster.GivenKubeadmin != latest.Payload.Kubeadmin {
		p.due(time.Millisecond)
	}
	for _, c := range latest.Conditions {
		p.conditions.Put(c)
	}
}

// payloadUnderway keeps the cluster Progressing only while manifests are going in. Objects that have
// to wait are reported apart.
func (p *pass) payloadUnderway() report.Verdict {
	if c := meta.FindStatusCondition(p.hcp.Status.Conditions, v1beta1.ClusterVersionProgressing); c != nil && c.Reason == v1beta1.ReasonApplyingPayload {
		return report.Verdict{Reason: c.Reason, Message: c.Message}
	}
	return report.Verdict{}
}

// payloadDue reports whether manifests are going in, or those of a new release are about to.
func (p *pass) payloadDue() bool {
	status := &p.hcp.Status
	return p.payloadUnderway().Reason != "" || status.Version != nil && status.Hangar.Running != nil && status.Version.Desired != status.Hangar.Running.Named()
}
