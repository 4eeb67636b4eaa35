package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/daemon/home"
)

func downCommand() *cobra.Command {
	var purge bool
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop Hangar and its clusters on this machine, and keep all data",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.FromEnv()
			if err != nil {
				return err
			}
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			p.step("stopping")
			if purge {
				return purgeHome(cmd.Context(), h, p)
			}
			wasUp, err := embedded.Down(cmd.Context(), h, p.step)
			if err != nil {
				return err
			}
			if wasUp {
				p.done("Hangar is down; its data stays in %s", h)
			} else {
				p.done("nothing was running in %s", h)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete every cluster and all of Hangar's data; backups and their key stay")
	return cmd
}

func purgeHome(ctx context.Context, h home.Home, p *progress) error {
	if !hasBeenUp(h) {
		p.done("there is nothing in %s", h)
		return nil
	}
	ids := embedded.PlaneIDs(h)
	if err := embedded.CheckPurge(h); err != nil {
		return err
	}
	if err := h.Create(); err != nil {
		return err
	}
	if err := findUserKubeconfig(h).remove(ctx, ids...); err != nil {
		p.warn("the clusters' contexts stay in your kubeconfig: %v", err)
	}
	if err := startAtBoot(ctx, h, false, p); err != nil {
		p.warn("the next boot may start an empty Hangar: %v", err)
	}
	if err := embedded.Purge(ctx, h, p.step); err != nil {
		return err
	}
	p.done("Hangar is down, and its data is deleted")
	return nil
}
