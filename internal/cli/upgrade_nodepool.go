package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
)

func upgradeNodePoolCommand() *cobra.Command {
	o := &upgradeOptions{}
	cmd := &cobra.Command{
		Use:   "nodepool NAME",
		Short: "Upgrade a pool's kubelets, one node after another",
		Long: `Name another release in a pool's spec: by default its cluster's. If that changes the kubelet, each node is
cordoned, drained, updated and uncordoned in turn. With the upgradeType Replace, OpenStack's servers are replaced.`,
		Example: "  hangar upgrade nodepool demo --wait",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			image, err := o.release()
			if err != nil {
				return err
			}
			m, before, err := o.target.pool(ctx, args)
			if err != nil {
				return err
			}
			if owner := shortFormOf(before); owner != "" {
				return fmt.Errorf("pool %s follows an OpenShiftCluster\n  set spec.release.image there", before.Name)
			}
			pool := before.DeepCopy()
			hc := &v1beta1.HostedCluster{}
			if err := m.Get(ctx, client.ObjectKey{Namespace: pool.Namespace, Name: pool.Spec.ClusterName}, hc); err != nil {
				return m.explain(err)
			}
			pool.Spec.Release.Image = image
			if o.releaseImage == "" && o.kubernetesVersion == "" {
				pool.Spec.Release = hc.Spec.Release
			}
			if !o.offline {
				if err := m.checkPoolRelease(ctx, hc, pool, p); err != nil {
					return fmt.Errorf("the upgrade is refused, and nothing was changed\n%w", err)
				}
			}
			if err := m.Patch(ctx, pool, client.MergeFrom(before)); err != nil {
				return m.explain(err)
			}
			if !o.wait || pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace &&
				(!makesMachines(pool.Spec.Platform.Type) || !machines.PolicyOf(&pool.Spec).Roll) {
				p.done("pool %s is to run %s; follow it with `hangar get nodepools %s`",
					pool.Name, pool.Spec.Release.Image, nameArgs(pool))
				return nil
			}
			pool, err = m.awaitPool(ctx, pool, o.timeout, p, func(now *v1beta1.NodePool) bool {
				return fleet.PoolError(now) == nil && fleet.PoolCondition(now,
					v1beta1.SupportedVersionSkew).Status == metav1.ConditionTrue &&
					fleet.PoolCondition(now, v1beta1.UpdatingConfig).Status == metav1.ConditionFalse
			})
			if err == nil {
				p.done("pool %s runs %s", pool.Name, pool.Status.Version)
			}
			return err
		},
	}
	o.addPoolFlags(cmd)
	flags := cmd.Flags()
	addReleaseFlag(flags, &o.releaseImage, "the release to move to (default: the cluster's)")
	addKubernetesVersionFlag(flags, &o.kubernetesVersion, "the built-in release to move to")
	flags.BoolVar(&o.wait, "wait", false, "show each step, and fail if a node cannot be updated")
	flags.DurationVar(&o.timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	flags.BoolVar(&o.offline, "offline", false, "skip the checks that need a registry; the operator still runs them")
	return cmd
}
