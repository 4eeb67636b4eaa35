package cli

import (
	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/daemon/home"
)

func downCommand() *cobra.Command {
	return &cobra.Command{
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
}
