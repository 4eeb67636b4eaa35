package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// newToken is a value for the fields that are acted on once for each change.
func newToken() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000000Z") }

// change patches Hangar's part of a cluster's spec, and returns the cluster as it then is.
func (m *management) change(
	ctx context.Context, before *v1beta1.HostedCluster, edit func(*v1beta1.HangarSpec),
) (*v1beta1.HostedCluster, error) {
	if before.DeletionTimestamp != nil {
		return nil, fmt.Errorf("cluster %s is being deleted\n  `hangar status %s` says what that waits for",
			before.Name, nameArgs(before))
	}
	hc := before.DeepCopy()
	edit(&hc.Spec.Hangar)
	return hc, m.explain(m.Patch(ctx, hc, client.MergeFrom(before)))
}

// A request is a command that asks for something in a cluster's spec, and waits for the operator to do it.
type request struct {
	use, short, long string
	// check, if not nil, refuses what would be of no use.
	check func(*v1beta1.HostedCluster) error
	ask   func(spec *v1beta1.HangarSpec, token string)
	// outcome is called once nothing is under way any more.
	outcome func(*v1beta1.HostedCluster) (string, error)
}

func (r request) command() *cobra.Command {
	var t target
	var wait bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:               r.use + " NAME",
		Short:             r.short,
		Long:              r.long,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: t.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			m, hc, err := t.cluster(ctx, args)
			if err == nil && r.check != nil {
				err = r.check(hc)
			}
			if err != nil {
				return err
			}
			if hc, err = m.change(ctx, hc, func(spec *v1beta1.HangarSpec) { r.ask(spec, newToken()) }); err != nil {
				return err
			}
			if !wait {
				p.done("requested; follow it with `hangar status %s`", nameArgs(hc))
				return nil
			}
			if hc, err = m.awaitUsable(ctx, hc, timeout, p); err != nil {
				return err
			}
			said, err := r.outcome(hc)
			if err != nil {
				return err
			}
			p.done("cluster %s %s", hc.Name, said)
			return refreshKubeconfig(ctx, m, hc)
		},
	}
	t.addFlags(cmd)
	cmd.Flags().BoolVar(&wait, "wait", true, "wait until it is done, and fail as soon as it is blocked")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	return withSelector(cmd, &t)
}

// refreshKubeconfig keeps the file that `up --cluster` wrote, if it wrote one, in step with the cluster's keys.
func refreshKubeconfig(ctx context.Context, m *management, hc *v1beta1.HostedCluster) error {
	if m.home == "" {
		return nil
	}
	if _, err := os.Stat(savedKubeconfig(m, hc)); err == nil {
		if _, err := saveKubeconfig(ctx, m, hc); err != nil {
			return err
		}
	}
	admin, err := m.adminKubeconfig(ctx, hc)
	if err != nil {
		return err
	}
	return findUserKubeconfig(m.home).put(ctx, hc, admin, true)
}
