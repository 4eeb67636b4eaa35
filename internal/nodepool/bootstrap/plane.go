// Package bootstrap is what machines are given: the tokens in their user data, and the ignition
// server that trades a token for a pool's configuration.
package bootstrap

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
)

// A Plane is a control plane that is far enough along to take workers.
type Plane struct {
	Object  *v1beta1.HostedControlPlane
	Cluster plan.Cluster
	Record  state.Record
	// Owner names its HostedCluster, and Runtime names it to its runtime.
	Owner   client.ObjectKey
	Runtime runtime.Plane
}

// ID is the control plane's.
func (p *Plane) ID() string { return p.Object.Spec.Hangar.ID }

// Asleep reports whether the cluster's API is not there to be asked.
func (p *Plane) Asleep() bool { return p.Object.Status.Hangar.Power.Holds() }

// Restoring reports whether the cluster's data is being replaced.
func (p *Plane) Restoring() bool { return p.Object.Status.Hangar.Restore.Underway() }

// Trusts reports whether the control plane runs with the CAs that a configuration has.
func (p *Plane) Trusts(config ignition.Config) bool {
	return config.Cluster.Trust() == p.Object.Status.Hangar.Keys.Trust
}

// Config joins the cluster's part of a configuration with a pool's.
func (p *Plane) Config(own Served) ignition.Config {
	config := ignition.Config{
		Cluster:   p.Cluster.Workers(clusterspec.ProvidesPodNetwork(p.Object)),
		Kubelet:   ignition.Kubelet{Version: own.Release.KubernetesVersion, Image: own.Release.KubeletImage},
		Custom:    own.Custom,
		LastShape: own.Shape,
	}
	if !own.Release.OpenShift {
		config.Kubelet.FeatureGates = p.Cluster.OwnGates()
	}
	distro.OfWorkers(own.Release).ConfigureWorkers(p.Cluster, own.Release.Image, &config)
	return config
}

// Nodes is how the cluster's nodes are reached.
func (p *Plane) Nodes() rollout.Cluster {
	nets := clusterspec.ParseNetworks(p.Object.Spec.Networking)
	reserved := csrapprover.Reserved{Hosts: p.Cluster.APIHosts(), Ranges: slices.Concat(nets.Pods, nets.Services)}
	return rollout.Cluster{Config: p.Cluster.OperatorConfig(), Reserved: reserved}
}

// Records says who may be which node. It can be used until ctx ends.
func (p *Plane) Records(ctx context.Context, guests *cache.Cache) (csrapprover.Records, error) {
	cluster, err := guests.Get(ctx, p.ID(), p.Cluster.OperatorConfig())
	if err != nil {
		return csrapprover.Records{}, err
	}
	return csrapprover.RecordsOf(cluster)
}

// Request asks for a release with the cluster's credentials and mirrors.
func (p *Plane) Request(image string) pin.Request {
	in := p.Cluster.Inputs
	return pin.Request{
		Image:       image,
		PullSecret:  in.PullSecret,
		TrustBundle: in.TrustBundle,
		Mirrors:     clusterspec.Mirrors(&p.Object.Spec.ClusterSettings),
	}
}

// Taints are a pool's as a Node has them.
func Taints(pool *v1beta1.NodePool) (taints []corev1.Taint) {
	for _, t := range pool.Spec.Taints {
		taints = append(taints, corev1.Taint{Key: string(t.Key), Value: t.Value, Effect: t.Effect})
	}
	return taints
}
