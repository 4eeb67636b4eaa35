package hostedcontrolplane

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/async"
)

const payloadTask = "sync the payload"

// syncPayload has the running release's manifests kept applied. They move only once an upgrade of the control plane
// has ended.
func (p *pass) syncPayload(found *findings) {
	cp := p.cp
	if p.cluster.Runs != plan.Everything && p.cluster.Runs != plan.OnlyAPIServer || cp.Restoring() {
		return
	}
	if cp.Upgrading() || !found.Component(v1beta1.KubeAPIServer).Serves() {
		p.tasks.Keep(payloadTask)
		return
	}
	access, target := p.access(), guest.TargetOf(p.cluster, *cp.Running)
	from := guest.Begin(p.storedPayloadReport(), target)
	result := async.Do(p.tasks, async.Task[*guest.Report]{
		Name:    payloadTask,
		Input:   digest(target) + p.credential(),
		Timeout: async.NoTimeout,
		Run: func(ctx context.Context, publish func(*guest.Report)) (*guest.Report, error) {
			return nil, p.Guest.SyncPayload(ctx, access, target, from, func(r guest.Report) { publish(&r) })
		},
	})
	latest := &from
	if result.Value != nil {
		latest = result.Value
	}
	cp.SetPayload(&latest.Version, latest.Payload)
	for _, c := range latest.Conditions {
		p.conditions.Put(c)
	}
}

func (p *pass) storedPayloadReport() guest.Report {
	stored := guest.Report{Payload: p.cp.Payload}
	if p.cp.Version != nil {
		stored.Version = *p.cp.Version
	}
	for _, c := range p.hcp.Status.Conditions {
		if strings.HasPrefix(c.Type, guest.ConditionPrefix) {
			stored.Conditions = append(stored.Conditions, c)
		}
	}
	return stored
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
	return p.payloadUnderway().Reason != "" || cp.Version != nil && cp.Running != nil && cp.Version.Desired != cp.Running.Named()
}

// kubeadminUnderway lasts until the OAuth server runs with the kubeadmin, or the lack of one, that the keys have.
func (p *pass) kubeadminUnderway() report.Verdict {
	if p.cluster.Runs != plan.Everything || p.cluster.GivenKubeadmin == p.distribution().Kubeadmin(p.cluster) {
		return report.Verdict{}
	}
	return report.Verdict{Reason: v1beta1.ReasonWaitingForAvailable, Message: "adding, changing or removing kubeadmin"}
}
