package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/supported"
	"github.com/hangar-project/hangar/internal/validation"
)

const nodesFlag = "nodes"

func (f *clusterFlags) addNodesFlag(flags *pflag.FlagSet) {
	flags.Int32Var(&f.replicas, nodesFlag, 0, "run this `many` nodes on this machine, without root or a container engine")
}

// takeNodes has --nodes choose the local platform. It comes before the platform's flags are looked at.
func (f *clusterFlags) takeNodes(flags *pflag.FlagSet) error {
	switch {
	case !flags.Changed(nodesFlag):
		return nil
	case f.replicas < 0:
		return misuse("--nodes cannot be negative")
	case flags.Changed("node-pool-replicas"):
		return misuse("give --nodes or --node-pool-replicas, not both")
	}
	f.platform.chosen = v1beta1.LocalPlatform
	return nil
}

func isLocal(pool *v1beta1.NodePool) bool { return pool.Spec.Platform.Type == v1beta1.LocalPlatform }

// localPool returns nil if there is none among the objects.
func (o *clusterObjects) localPool() *v1beta1.NodePool {
	for _, object := range o.pools {
		if pool, ok := object.(*v1beta1.NodePool); ok && isLocal(pool) {
			return pool
		}
	}
	return nil
}

var errNoLocalNodes = errors.New("local nodes need the embedded management side\n  run `hangar up`, and name no other side")

// checkLocalPool runs the doctor, and checks what a pool asks of this machine.
func checkLocalPool(ctx context.Context, hc *v1beta1.HostedCluster, pool *v1beta1.NodePool) error {
	platforms := supported.Platforms()
	if err := validation.Pool(&pool.Spec, platforms).Machines.Err(); err != nil {
		return err
	}
	_, found := platforms.Provisioner(v1beta1.LocalPlatform).Check(ctx,
		platform.ClusterOf(hc, references.Inputs{}), []platform.Pool{platform.PoolOf(pool, v1beta1.WorkerRelease{})})
	if err := found[0].Err(); err != nil {
		return fmt.Errorf("local nodes cannot run here yet, and nothing was changed\n%w", err)
	}
	return nil
}

// ensureLocalPool gives a cluster a pool of local nodes, or gives the one that it has the wanted size and settings.
func (m *management) ensureLocalPool(ctx context.Context, hc *v1beta1.HostedCluster, want *v1beta1.NodePool) (*v1beta1.NodePool, error) {
	var pools v1beta1.NodePoolList
	if err := m.List(ctx, &pools, client.InNamespace(hc.Namespace)); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pools.Items, func(pool v1beta1.NodePool) bool {
		return pool.Spec.ClusterName == hc.Name && isLocal(&pool) && pool.DeletionTimestamp == nil
	})
	if i < 0 {
		want.Name, want.Spec.Release = hc.Name+"-local", hc.Spec.Release
		return want, m.Create(ctx, want)
	}
	before := &pools.Items[i]
	pool := before.DeepCopy()
	pool.Spec.Replicas = want.Spec.Replicas
	if want.Spec.Platform.Local != nil {
		pool.Spec.Platform.Local = want.Spec.Platform.Local
	}
	if equality.Semantic.DeepEqual(pool.Spec, before.Spec) {
		return pool, nil
	}
	return pool, m.Patch(ctx, pool, client.MergeFrom(before))
}

// awaitNodes returns once a pool has just the nodes that it asks for, all Ready.
func (m *management) awaitNodes(ctx context.Context, pool *v1beta1.NodePool, timeout time.Duration, p *progress) error {
	pool, err := m.awaitPool(ctx, pool, timeout, p, func(now *v1beta1.NodePool) bool {
		outdated := slices.ContainsFunc(now.Status.Hangar.Machines, func(m v1beta1.MachineStatus) bool { return m.Outdated })
		return fleet.PoolCondition(now, v1beta1.AllMachinesReady).Status == metav1.ConditionTrue &&
			now.Status.Replicas == now.Spec.Expected() && !outdated
	})
	if err == nil {
		p.done("Ready nodes: %d", pool.Status.Replicas)
	}
	return err
}

// localNodesOf returns those of a cluster that has had any.
func (m *management) localNodesOf(hc *v1beta1.HostedCluster) (localnode.Cluster, error) {
	if m.home == "" {
		return localnode.Cluster{}, errNoLocalNodes
	}
	all, err := localnode.Clusters(m.home)
	want := localnode.Cluster{Home: m.home, ID: hc.Status.Hangar.ID}
	if err == nil && !slices.Contains(all, want) {
		err = fmt.Errorf("cluster %s has no local nodes\n  run `hangar up --cluster %s --nodes 1`", hc.Name, nameArgs(hc))
	}
	return want, err
}
