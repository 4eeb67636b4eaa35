package hostedcontrolplane

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest/payload"
)

// syncPayload has the running release's manifests kept applied. They move only once an upgrade of the control plane
// has ended.
func (p *pass) syncPayload(found *findings) {
	cp := p.cp
	if p.cluster.Runs != plan.Everything && p.cluster.Runs != plan.OnlyAPIServer || cp.Restoring() {
		p.tasks.Cancel(payload.TaskName)
		return
	}
	if cp.Upgrading() || !p.takesPayload(found) {
		p.tasks.Keep(payload.TaskName)
		return
	}
	stored := payload.StoredReport(cp.Version, cp.Payload, p.hcp.Status.Conditions)
	stored.Observed, stored.Operators = cp.Observed, p.hcp.Status.Hangar.UnavailableOperators
	latest := payload.Sync(p.tasks, p.Guest.SyncPayload, payload.TargetOf(p.cluster, *cp.Running), stored, p.now)
	cp.SetPayload(&latest.Version, latest.Payload)
	cp.Observed, p.hcp.Status.Hangar.UnavailableOperators = latest.Observed, latest.Operators
	for _, c := range latest.Conditions {
		p.conditions.Put(c)
	}
}

// takesPayload reports whether the API server can be given manifests. A new one answers rightly for about a second before
// it is ready, and sleeps through that. Later, the manifests would compete with the start of the controllers.
func (p *pass) takesPayload(found *findings) bool {
	if found.Component(v1beta1.KubeAPIServer).Serves() {
		return true
	}
	if p.cp.Used || p.cp.Restore != nil || p.distribution().Traits().NeedsFoundation || !found.Component(v1beta1.Etcd).Serves() {
		return false
	}
	return p.apiAnswers("await the new API server")
}

// payloadUnderway keeps the cluster Progressing only while manifests are going in. Objects that have to wait are
// reported apart.
func (p *pass) payloadUnderway() report.Verdict {
	c := meta.FindStatusCondition(p.hcp.Status.Conditions, v1beta1.ClusterVersionProgressing)
	if c != nil && c.Reason == v1beta1.ReasonApplyingPayload {
		return report.Verdict{Reason: c.Reason, Message: c.Message}
	}
	return report.Verdict{}
}

// payloadDue reports whether manifests are going in, or those of a new release are about to.
func (p *pass) payloadDue() bool {
	cp := p.cp
	newRelease := cp.Version != nil && cp.Running != nil && cp.Version.Desired != cp.Running.Named()
	return newRelease || p.payloadUnderway().Reason != ""
}

// kubeadminUnderway lasts until the OAuth server runs with the kubeadmin, or the lack of one, that the keys have.
func (p *pass) kubeadminUnderway() report.Verdict {
	if p.cluster.Runs != plan.Everything || p.cluster.GivenKubeadmin == p.distribution().Kubeadmin(p.cluster) {
		return report.Verdict{}
	}
	return report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "adding, changing or removing kubeadmin"}
}
