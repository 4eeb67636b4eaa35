package nodepool

import (
	"context"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	"github.com/hangar-project/hangar/internal/validation"
)

// throughGlance reports whether the pool's machines never talk to the ignition server.
func (p *pass) throughGlance() bool {
	return p.platform != nil && p.pool.Spec.Hangar.OpenStack.Ignition == v1beta1.OpenStackIgnitionGlance
}

// listedMachines is what the fleet is told of them, or nil for machines that are the user's.
func (p *pass) listedMachines() *rollout.Machines {
	if p.platform == nil {
		return nil
	}
	last := p.keepers.Last(p.key)
	listed := &rollout.Machines{Gone: last.Orphans}
	if last.Listed {
		listed.ByName = map[string]rollout.Machine{}
	}
	for _, m := range last.Machines {
		listed.ByName[m.Name] = rollout.Machine{ProviderID: m.ProviderID, Addresses: m.Addresses, Leaving: m.Leaving}
	}
	return listed
}

// tendMachines tells the pool's loop what they should be, and reports what they are. nodes is nil while those are not known.
func (p *pass) tendMachines(nodes *rollout.Report, deliverable bool) {
	unfit := p.unfitForPlatform()
	if unfit != nil || p.cluster.Status.Hangar.Infrastructure.NetworkID == "" {
		p.keepers.Forget(p.key)
		p.judgeWithoutMachines(unfit)
		return
	}
	status, config := &p.pool.Status.Hangar, p.plane.Config(p.served)
	want := p.want(p.plane.Cluster.Inputs)
	clusterPaused, left := p.cluster.Spec.PausedUntil.Holds(time.Now())
	want.Paused, want.Memory, p.next = p.paused || clusterPaused, machines.Memory{Size: status.Size, Repairs: status.Repairs}, report.Soonest(p.next, left)
	// A machine that can reach the ignition server takes up other CAs as it runs.
	if p.throughGlance() {
		want.Pool.Config = config.Hash()
	} else if p.pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace {
		want.Pool.Config = config.Shape()
	}
	if p.plane.Object.Status.Hangar.Power.State == v1beta1.PowerAsleep {
		want.Nodes = map[string]machines.Node{} // only a cluster without any sleeps
	} else if nodes != nil {
		want.Nodes = map[string]machines.Node{}
		for _, n := range nodes.Nodes {
			want.Nodes[n.Name] = machines.Node{ProviderID: n.ProviderID, Unready: n.Unready, Since: n.Since, Drained: n.Drained}
		}
	}
	hindrance := p.hindrance(nodes != nil, deliverable, config)
	if hindrance == "" {
		want.Bootable, want.Boot = true, &platform.Boot{
			Pointer: p.secrets.UserData(), TrustBundle: config.Cluster.TrustBundle, Proxy: config.Cluster.Proxy, Whole: p.supplies.Whole(p.plane, p.pool.DeepCopy(), p.served),
		}
	}
	// Another image ends the upload of the last.
	p.judgeMachines(p.keepers.Ensure(p.key, fmt.Sprint(p.pool.UID, want.Pool.Image), want), nodes, hindrance)
}

func (p *pass) want(inputs resolve.Inputs) machines.Want {
	return machines.Want{Platform: p.platform, Ask: machines.Ask{
		Cluster: platform.ClusterOf(p.cluster, inputs), Pool: platform.PoolOf(p.pool, p.served.Release), Policy: machines.PolicyOf(&p.pool.Spec), Generation: p.pool.Generation,
	}}
}

// unfitForPlatform is what keeps Hangar from touching the pool's machines at all.
func (p *pass) unfitForPlatform() error {
	return append(validation.Pool(&p.pool.Spec).Machines, validation.SamePlatform(&p.pool.Spec, &p.cluster.Spec)...).Err()
}

// hindrance says why a machine that was made now could not join, or would be replaced at once.
func (p *pass) hindrance(answered, deliverable bool, config ignition.Config) string {
	api := workload.Address(p.plane.Object.Status.ControlPlaneEndpoint)
	switch {
	case p.asleep():
		return "the cluster is asleep\n  run `hangar wake`"
	case net.ParseIP(api.Host).IsLoopback():
		return fmt.Sprintf("no server could reach the control plane at %s\n  run `hangar up --bind-address IP` with an address that the cloud's machines reach", api)
	case !answered:
		return "waiting for the cluster's API server"
	case !deliverable || p.secrets.UserData() == nil || meta.IsStatusConditionPresentAndEqual(p.pool.Status.Conditions, v1beta1.ValidReleaseImage, metav1.ConditionUnknown):
		return "waiting for the pool's configuration"
	case p.throughGlance() && config.Cluster.Trust() != p.plane.Object.Status.Hangar.Keys.Trust:
		return "waiting for the control plane to take up its CAs"
	}
	return ""
}

// removeMachines leaves those of a cluster that is going too to its own sweep. Even so it waits for the pool's loop to end.
func (p *pass) removeMachines(ctx context.Context) error {
	want := machines.Want{Ask: machines.Ask{Abandon: true, Generation: p.pool.Generation}}
	if p.cluster != nil && p.cluster.DeletionTimestamp == nil && p.cluster.Status.Hangar.Infrastructure.ProjectID != "" && p.pool.Annotations[v1beta1.KeepInfrastructureAnnotation] != "true" {
		inputs, err := owned.CloudInputs(ctx, p.client, p.Live, p.cluster)
		if err != nil {
			return err
		}
		want = p.want(inputs)
		want.Destroy = true
	}
	switch last := p.keepers.Ensure(p.key, fmt.Sprint(p.pool.UID, "end", want.Abandon), want); {
	case last.Destroyed:
		return nil
	case last.Failure.Reason != "":
		p.next = 5 * time.Second // for credentials that were mended
		return &report.Waiting{Reason: last.Failure.Reason, Message: fmt.Sprintf("%s | Hangar keeps trying -> to leave the rest in the cloud, annotate the pool with %s=true", last.Failure.Message, v1beta1.KeepInfrastructureAnnotation)}
	}
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "deleting the machines"}
}
