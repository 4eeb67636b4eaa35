package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// addPoolFlags is addFlags for a command whose name is a pool's.
func (t *target) addPoolFlags(cmd *cobra.Command) {
	t.addFlags(cmd)
	cmd.PersistentFlags().Lookup("name").Usage = "the pool's name, in place of the argument"
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		return t.complete(cmd, args, &v1beta1.NodePoolList{})
	}
	t.noun = "pool"
}

// pool connects and fetches the NodePool that the arguments name.
func (t *target) pool(ctx context.Context, args []string) (*management, *v1beta1.NodePool, error) {
	if err := t.takeName(args, true); err != nil {
		return nil, nil, err
	}
	var pools v1beta1.NodePoolList
	m, err := t.list(ctx, &pools, false, "nodepool")
	if err != nil {
		return nil, nil, err
	}
	return m, &pools.Items[0], nil
}

// awaitPool returns the pool once it is done, or fails as soon as it is known why it will not be.
func (m *management) awaitPool(
	ctx context.Context, pool *v1beta1.NodePool, timeout time.Duration, p *progress, done func(*v1beta1.NodePool) bool,
) (*v1beta1.NodePool, error) {
	waiting := "waiting for the operator"
	err := follow(ctx, m, pool, &v1beta1.NodePoolList{}, timeout, func(now *v1beta1.NodePool) (bool, error) {
		if now == nil || now.DeletionTimestamp != nil {
			return false, errors.New("it was deleted")
		}
		pool = now
		if done(now) {
			return true, nil
		}
		waiting = cmp.Or(fleet.PoolCondition(now, v1beta1.Ready).Message, waiting)
		p.step(now.Name + ": " + waiting)
		return false, fleet.PoolError(now)
	})
	if err != nil && fleet.PoolError(pool) == nil {
		err = fmt.Errorf("%w: %s", err, problem.Unfold(waiting))
	}
	if err != nil {
		return nil, fmt.Errorf("pool %s is not as its spec asks: %w", pool.Name, err)
	}
	return pool, nil
}
