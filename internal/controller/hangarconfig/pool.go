package hangarconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	bootstrapv1 "github.com/hangar-project/hangar/api/clusterapi/bootstrap/v1beta1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release"
)

// poolSpec is that of the pool for a Machine's config.
func poolSpec(config bootstrapv1.HangarConfigSpec, machine *clusterv1.Machine, hc *v1beta1.HostedCluster) v1beta1.NodePoolSpec {
	running := hc.Status.Hangar.Running
	image := running.ReleaseImage
	version := strings.TrimPrefix(machine.Spec.Version, "v")
	if ofCluster, _, _ := strings.Cut(running.Release.KubernetesVersion, "+"); version != "" && version != ofCluster {
		image = release.BuiltinPrefix + version
	}
	return v1beta1.NodePoolSpec{
		ClusterName: hc.Name,
		Release:     ptr.Deref(config.Release, v1beta1.Release{Image: image}),
		Platform:    v1beta1.NodePoolPlatform{Type: v1beta1.NonePlatform},
		Replicas:    new(int32(1)),
		// This is for new CAs, and for changes to the cluster's settings or the ConfigMaps. A new version is a new pool.
		Management: v1beta1.NodePoolManagement{UpgradeType: v1beta1.UpgradeTypeInPlace},
		Arch:       config.Arch,
		Config:     config.Config,
		NodeLabels: config.NodeLabels,
		Taints:     config.Taints,
	}
}

// ensurePool names the pool on the config before it makes it, since a pool that no config names is deleted.
func (p *pass) ensurePool(ctx context.Context) error {
	spec := poolSpec(p.config.Spec, &p.machine, &p.hc)
	name := p.config.Labels[bootstrapv1.PoolLabel]
	if name == "" {
		name = strings.TrimRight(fmt.Sprintf("%.50s", p.hc.Name), "-.") + "-" + platform.Digest(spec)[:8]
		before := p.config.DeepCopy()
		metav1.SetMetaDataLabel(&p.config.ObjectMeta, bootstrapv1.PoolLabel, name)
		metav1.SetMetaDataLabel(&p.config.ObjectMeta, clusterv1.ClusterNameLabel, p.cluster.Name)
		if err := p.client.Patch(ctx, p.config, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.config.Namespace, Name: name}, &p.pool)
	if apierrors.IsNotFound(err) {
		p.pool = v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Namespace: p.config.Namespace, Name: name}, Spec: spec}
		p.pool.Labels = map[string]string{bootstrapv1.PoolLabel: name, clusterv1.ClusterNameLabel: p.cluster.Name}
		log.FromContext(ctx).Info("creating a pool for the Machine", "pool", name, "release", spec.Release.Image)
		err = client.IgnoreAlreadyExists(p.client.Create(ctx, &p.pool))
	}
	switch {
	case apierrors.IsInvalid(err):
		return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	case err != nil:
		return err
	case p.pool.Spec.ClusterName != p.hc.Name:
		return invalid("the NodePool " + name + " is another cluster's\n  remove this config's label " + bootstrapv1.PoolLabel)
	case p.pool.DeletionTimestamp != nil:
		return waitingFor("the NodePool " + name + " to go, which is then made anew")
	}
	return nil
}

// nameNode gives the Node the Machine's provider ID, by which alone Cluster API finds it. No cloud controller need run.
func (p *pass) nameNode(ctx context.Context) error {
	name, providerID, pool := p.machine.Name, p.machine.Spec.ProviderID, p.pool.Name
	if providerID == "" || p.machine.Status.NodeRef.IsDefined() {
		return nil
	}
	plane, err := owned.FindPlane(ctx, p.client, p.hc.Status.Hangar.ID)
	if plane == nil {
		return err
	}
	async.Do(p.tasks, async.Task[struct{}]{
		Name:     "name the node",
		Input:    providerID,
		Revision: fmt.Sprint(p.pool.Status.Hangar.Nodes, p.pool.Status.Replicas),
		Timeout:  time.Minute,
		Run: async.Action(func(ctx context.Context) error {
			records, err := plane.Records(ctx, p.Guests)
			if err != nil {
				return err
			}
			if joined, err := records.PoolOf(ctx, name); err != nil || joined != pool {
				return cmp.Or(err, errors.New("the machine has not joined"))
			}
			node, err := records.API.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err != nil || node.Spec.ProviderID != "" {
				return err
			}
			node.Spec.ProviderID = providerID
			_, err = records.API.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: "hangar"})
			return err
		}),
	})
	return nil
}
