package nodepool

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/validation"
)

// tendNodes says what the nodes should be, and reports what they are. It returns nil while the cluster has not said.
func (p *pass) tendNodes(deliverable bool) *rollout.Report {
	if !p.inUse() || p.asleep() {
		p.nodes.Drop(p.key)
		p.judgeNodes(rollout.Report{})
		return nil
	}
	want := p.wantedNodes()
	want.Roll = deliverable && p.pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeInPlace
	// A node that took up CAs ahead of the control plane would only meet its restart.
	if config := p.plane.Config(p.served); config.Hash() == want.Hash && !p.throughGlance() {
		want.Shape, want.Refresh = config.Shape(), deliverable && config.Cluster.Trust() == p.plane.Object.Status.Hangar.Keys.Trust
	}
	// Until the report is about this spec, the status stays as it was.
	latest := p.nodes.Ensure(p.key, p.plane.ID(), p.plane.Nodes(), want)
	if latest.Of.Name == "" {
		return nil
	}
	p.judgeNodes(latest)
	return &latest
}

func (p *pass) wantedNodes() rollout.Pool {
	spec := &p.pool.Spec
	want := rollout.Pool{Name: p.pool.Name, Labels: map[string]string{}, Taints: bootstrap.Taints(p.pool), Hash: p.pool.Status.Hangar.ConfigHash, MaxUnavailable: intstr.FromInt32(1), Machines: p.listedMachines()}
	want.Paused = p.paused || !p.serving || len(validation.Pool(spec).Nodes) > 0
	if maps.Copy(want.Labels, spec.NodeLabels); len(utilvalidation.IsValidLabelValue(p.pool.Name)) == 0 {
		want.Labels[v1beta1.NodePoolLabel] = p.pool.Name
	}
	if inPlace := spec.Management.InPlace; inPlace != nil && inPlace.MaxUnavailable != nil {
		want.MaxUnavailable = *inPlace.MaxUnavailable
	}
	if spec.NodeDrainTimeout != nil {
		want.DrainTimeout = spec.NodeDrainTimeout.Duration
	}
	return want
}

// judgePayload reports whether a machine that asked now would get all of it. No node is drained before.
func (p *pass) judgePayload() bool {
	switch {
	case !p.serving:
		p.conditions.Unknown(v1beta1.ValidGeneratedPayload, "the pool has had no valid configuration")
		return false
	case !p.inUse() && distro.OfWorkers(p.served.Release).Traits().RendersWorkers:
		p.conditions.Fine(v1beta1.ValidGeneratedPayload, "the configuration is rendered when the first machine asks")
		return false
	case !p.inUse():
		p.conditions.Fine(v1beta1.ValidGeneratedPayload, "the configuration is served; the kubelet is fetched when the first machine asks")
		return false
	}
	supply := p.supplies.Get(p.plane, p.pool, p.served)
	fine := "the configuration is served, with a kubelet from " + cmp.Or(supply.Value.Kubelet.Source, "its image")
	if distro.OfWorkers(p.served.Release).Traits().RendersWorkers {
		fine = "the configuration is served, as the release's machine-config-operator rendered it"
	}
	if supply.Done || supply.Err != nil {
		p.conditions.Judge(v1beta1.ValidGeneratedPayload, v1beta1.ReasonInvalidImage, fine, supply.Err)
	} else {
		p.conditions.Unknown(v1beta1.ValidGeneratedPayload, cmp.Or(supply.Progress, "reading the release"))
	}
	return supply.Done
}

// finalize drains and deletes the nodes and their machines, unless their cluster is going too.
func (p *pass) finalize(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.pool, v1beta1.Finalizer) {
		return nil
	}
	if p.inUse() && !p.asleep() && p.cluster != nil && p.cluster.DeletionTimestamp == nil {
		if err := p.removeNodes(); err != nil {
			p.keepers.Forget(p.key)
			return err
		}
	}
	if p.platform != nil {
		if err := p.removeMachines(ctx); err != nil {
			return err
		}
	}
	p.nodes.Drop(p.key)
	if err := p.secrets.Delete(ctx); err != nil {
		return err
	}
	released := p.pool.DeepCopy()
	controllerutil.RemoveFinalizer(released, v1beta1.Finalizer)
	err := client.IgnoreNotFound(p.client.Patch(ctx, released, client.MergeFromWithOptions(p.pool, client.MergeFromWithOptimisticLock{})))
	if err == nil {
		p.pool.Finalizers = released.Finalizers
	}
	return err
}

func (p *pass) removeNodes() error {
	var latest rollout.Report
	if p.plane != nil {
		want := p.wantedNodes()
		want.Remove, want.Paused, want.Labels, want.Taints, want.Machines = true, false, nil, p.served.Taints, nil
		latest = p.nodes.Ensure(p.key, p.plane.ID(), p.plane.Nodes(), want)
	}
	switch {
	case !latest.Of.Remove:
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "waiting for the cluster's API server, to delete the nodes"}
	case len(latest.Nodes) > 0:
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: strings.TrimSpace(latest.Nodes[0].Name + " " + latest.Nodes[0].Updating + " " + latest.Failure)}
	case len(latest.Arrivals) > 0:
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "revoking the credentials of machines that have not joined"}
	}
	return nil
}
