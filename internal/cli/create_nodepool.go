package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/supported"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/validation"
	"github.com/hangar-project/hangar/internal/validation/preflight"
)

func createNodePoolCommand() *cobra.Command {
	f := newClusterFlags()
	var cluster string
	var render bool
	var nodeLabels map[string]string
	var configs []string
	cmd := &cobra.Command{
		Use:   "nodepool [PLATFORM] NAME --cluster-name CLUSTER",
		Short: "Create a pool of workers",
		Long: "Create a NodePool. On the platform none you bring its machines: see \"hangar create ignition\".\n" +
			"On local, openstack, aws, kubevirt, agent and clusterapi, Hangar makes them.",
		Example: "  hangar create nodepool gpu --cluster-name demo --replicas 2 --node-labels accelerator=a100",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := f.platform.take(cmd.Flags(), args)
			if err != nil {
				return err
			}
			if err := f.takeName(args, true); err != nil {
				return err
			}
			if f.replicas < 0 {
				return misuse("--replicas cannot be negative")
			}
			image, err := f.release()
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			named := f.releaseImage != "" || f.kubernetesVersion != ""
			defer p.stop()
			pool, err := f.pool(image)
			if err != nil {
				return err
			}
			pool.Spec.ClusterName, pool.Spec.NodeLabels = cluster, nodeLabels
			for _, name := range configs {
				pool.Spec.Config = append(pool.Spec.Config, corev1.LocalObjectReference{Name: name})
			}
			var m *management
			var hc *v1beta1.HostedCluster
			if !render || !named {
				of := f.target
				of.name, of.noun = cluster, ""
				m, hc, err = of.cluster(ctx, nil)
				if err != nil {
					return err
				}
				if !named {
					pool.Spec.Release = hc.Spec.Release
				} else if err := m.checkPoolRelease(ctx, hc, pool, p); err != nil {
					return err
				}
			}
			if err := check(ctx, []client.Object{pool}, preflight.Options{Resolver: &pin.Resolver{}, Offline: true},
				p); err != nil {
				return err
			}
			if render {
				return new(format("yaml")).print(cmd.OutOrStdout(), pool)
			}
			if err := m.checkPoolMachines(ctx, hc, pool, p); err != nil {
				return err
			}
			err = m.Create(ctx, pool)
			if apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("pool %s exists already in the namespace %s\n  choose another name",
					pool.Name, pool.Namespace)
			}
			if err != nil {
				return m.explain(err)
			}
			if makesMachines(pool.Spec.Platform.Type) {
				p.done("created pool %s; follow it with `hangar get machines %s`", pool.Name, nameArgs(pool))
				return nil
			}
			p.done("created pool %s; `hangar create ignition --nodepool %s` prints what a machine joins with",
				pool.Name, nameArgs(pool))
			return nil
		},
	}
	cmd.SetFlagErrorFunc(blamePlatform)
	f.addPoolFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&cluster, "cluster-name", "example", "the pool's cluster")
	flags.Int32Var(&f.replicas, "replicas", 2, "how many machines are expected")
	flags.Int32Var(&f.replicas, "node-count", 2, "an older name of --replicas")
	addReleaseFlag(flags, &f.releaseImage, "the workers' release (default: the cluster's)")
	addKubernetesVersionFlag(flags, &f.kubernetesVersion, "the built-in release to use instead")
	flags.StringVar(&f.upgradeType, "node-upgrade-type", "", upgradeTypeUsage)
	flags.BoolVar(&f.autoRepair, "auto-repair", false, "replace unhealthy machines")
	flags.DurationVar(&f.drainTimeout, "node-drain-timeout", 0, "the longest that draining a node may take")
	flags.StringVar(&f.arch, "arch", "", "the workers' architecture (default: this machine's)")
	flags.StringToStringVar(&nodeLabels, "node-labels", nil, "labels of each node")
	flags.StringSliceVar(&configs, "config", nil,
		"a ConfigMap with a MachineConfig or KubeletConfig under the key config; repeatable")
	f.platform.addPoolFlags(flags)
	flags.BoolVar(&render, "render", false, "print the NodePool, and create nothing")
	return cmd
}

// checkPoolRelease refuses, before a spec is touched, what the operator would.
func (m *management) checkPoolRelease(
	ctx context.Context, hc *v1beta1.HostedCluster, pool *v1beta1.NodePool, p *progress,
) error {
	if !m.canCheck(ctx) {
		return nil
	}
	resolver, request, err := m.request(ctx, hc)
	if err != nil {
		return err
	}
	request.Image = pool.Spec.Release.Image
	p.step("checking " + request.Image)
	found := resolver.CheckPool(ctx, request, &pool.Spec, supported.Platforms().Traits(&pool.Spec).BootImage)
	if err := errors.Join(append(found.Images, found.Architecture)...); err != nil {
		return err
	}
	if running := hc.Status.Hangar.Running; running != nil {
		return validation.WorkerRelease(found.Release, running.Release)
	}
	return nil
}

// checkPoolMachines asks the cluster's cloud, if this user may read its credentials and this machine reaches it.
func (m *management) checkPoolMachines(
	ctx context.Context, hc *v1beta1.HostedCluster, pool *v1beta1.NodePool, p *progress,
) error {
	if isLocal(pool) && m.home == "" {
		return errNoLocalNodes
	}
	if isLocal(pool) {
		return checkLocalPool(ctx, hc, pool)
	}
	platforms := supported.Platforms()
	provisioner := platforms.Provisioner(pool.Spec.Platform.Type)
	if err := validation.SamePlatform(&pool.Spec, &hc.Spec, platforms).Err(); err != nil || provisioner == nil {
		return err
	}
	p.step("asking the cloud")
	inputs, _ := references.ReadCloud(ctx, hc, references.LookupIn(m, hc.Namespace))
	ofCluster, ofPools := provisioner.Check(ctx, platform.ClusterOf(hc, inputs), []platform.Pool{
		platform.PoolOf(pool, v1beta1.WorkerRelease{}),
	})
	if len(ofCluster) > 0 {
		p.warn("the pool could not be checked in full: %v", ofCluster)
	}
	return ofPools[0].Err()
}
