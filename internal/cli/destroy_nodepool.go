package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
)

func destroyNodePoolCommand() *cobra.Command {
	var t target
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "nodepool [none|openstack] NAME",
		Short: "Remove a pool, with its Nodes",
		Long: `Drain and delete a pool's Nodes, revoke its tokens, and wait until that is done. Servers that Hangar made are
deleted. On a machine of your own, "hangar leave" cleans up.`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && isPlatform(args[0]) && (len(args) == 2 || t.name != "") {
				args = args[1:]
			} else if len(args) == 2 {
				return misuse("%q is not a platform, and one pool is destroyed at a time", args[0])
			}
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			waiting := "waiting for the operator"
			defer p.stop()
			m, pool, err := t.pool(ctx, args)
			if err != nil {
				return err
			}
			if owner := shortFormOf(pool); owner != "" && pool.DeletionTimestamp == nil {
				return fmt.Errorf("pool %s belongs to an OpenShiftCluster, which would create it again\n"+
					"  scale it to 0, or delete that", pool.Name)
			}
			if err := m.Delete(ctx, pool, client.Preconditions{UID: &pool.UID}); err != nil && !isAbsent(err) {
				return m.explain(err)
			}
			err = follow(ctx, m, pool, &v1beta1.NodePoolList{}, timeout, func(now *v1beta1.NodePool) (bool, error) {
				if now != nil {
					waiting = cmp.Or(fleet.PoolCondition(now, v1beta1.Ready).Message, waiting)
					p.step(pool.Name + ": " + waiting)
				}
				return now == nil, nil
			})
			if err != nil {
				return fmt.Errorf("pool %s is still being deleted (%s): %w", pool.Name, waiting, err)
			}
			p.done("pool %s is destroyed", pool.Name)
			return nil
		},
	}
	t.addPoolFlags(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "the longest time to wait (0 means no limit)")
	return cmd
}
