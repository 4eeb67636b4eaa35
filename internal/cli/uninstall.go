package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
)

func uninstallCommand() *cobra.Command {
	var where kubernetesFlags
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Uninstall Hangar from a Kubernetes cluster that has no hosted cluster left",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			c, side, err := where.cluster()
			if err != nil {
				return err
			}
			announce(cmd.ErrOrStderr(), side)
			if err := c.Uninstall(cmd.Context(), p.step); errors.Is(err, install.ErrNotInstalled) {
				p.done("Hangar is not installed there, so there was nothing to remove")
				return nil
			} else if err != nil {
				return err
			}
			p.done("Hangar is uninstalled")
			return nil
		},
	}
	where.addKubeconfig(cmd)
	return cmd
}
