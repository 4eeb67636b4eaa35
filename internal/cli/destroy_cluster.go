package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

func destroyClusterCommand() *cobra.Command {
	var t target
	var infraID string
	var grace time.Duration
	cmd := &cobra.Command{
		Use:   "cluster [none] NAME",
		Short: "Remove a cluster, with its data",
		Long: `Remove a cluster, its data, its NodePools and the Secrets that were made for it, and wait until they
are gone. If this is interrupted, the operator still finishes.`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: t.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			// Any platform's cluster can be destroyed, also one that was refused.
			if len(args) == 2 || len(args) == 1 && t.name != "" && isPlatform(args[0]) {
				if !isPlatform(args[0]) {
					return misuse("%q is not a platform, and one cluster is destroyed at a time", args[0])
				}
				args = args[1:]
			}
			ctx := cmd.Context()
			m, hc, err := t.cluster(ctx, args)
			if err != nil {
				return err
			}
			if infraID != "" && infraID != hc.Spec.InfraID {
				return fmt.Errorf("--infra-id: cluster %s has the infraID %s, so it is left alone", hc.Name, hc.Spec.InfraID)
			}
			if owner := shortFormOf(hc); owner != "" && hc.DeletionTimestamp == nil {
				return fmt.Errorf("cluster %s belongs to an OpenShiftCluster, which would make it anew\n  run `kubectl delete openshiftcluster -n %s %s`", hc.Name, hc.Namespace, owner)
			}
			if err := m.Delete(ctx, hc, client.Preconditions{UID: &hc.UID}); err != nil && !isAbsent(err) {
				return m.explain(err)
			}
			p, waiting := newProgress(cmd.ErrOrStderr()), ""
			defer p.stop()
			err = follow(ctx, m, hc, &v1beta1.HostedClusterList{}, grace, func(now *v1beta1.HostedCluster) (bool, error) {
				if now != nil {
					_, waiting = summarize(now)
					p.step(hc.Name + ": " + waiting)
				}
				return now == nil, nil
			})
			if err != nil {
				return fmt.Errorf("cluster %s is still being deleted (%s): %w", hc.Name, waiting, err)
			}
			p.done("cluster %s is destroyed", hc.Name)
			return nil
		},
	}
	t.addFlags(cmd)
	cmd.Flags().StringVar(&infraID, "infra-id", "", "destroy the cluster only if it has this infraID")
	cmd.Flags().DurationVar(&grace, "cluster-grace-period", 10*time.Minute, "how long to wait at most (0 means no limit)")
	cmd.Flags().Bool("destroy-cloud-resources", true, "has no effect on the platform none")
	return cmd
}
