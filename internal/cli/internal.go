package cli

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/embedded"
	"github.com/hangar-project/hangar/internal/etcd"
	"github.com/hangar-project/hangar/internal/home"
)

// internalCommand holds the programs that Hangar runs for itself. Old copies of the binary go on
// serving as etcd under plans that newer ones make, so the flags here can only be added to.
func internalCommand() *cobra.Command {
	var dir, healthAddress, kubeconfig string
	var bind netip.Addr
	process := func(name string, run func(context.Context, home.Home, *slog.Logger) error) *cobra.Command {
		return &cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return misuse("`hangar up` runs this")
			}
			return run(cmd.Context(), home.Home(dir), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		}}
	}
	cmd := group("internal", "Programs that Hangar runs for itself",
		&cobra.Command{Use: "etcd", DisableFlagParsing: true, RunE: func(cmd *cobra.Command, args []string) error { return etcd.Run(cmd.Context(), args) }},
		process("supervisor", func(ctx context.Context, h home.Home, _ *slog.Logger) error { return embedded.RunSupervisor(ctx, h) }),
		process(embedded.Gateway, func(ctx context.Context, h home.Home, log *slog.Logger) error {
			return embedded.RunGateway(ctx, h, healthAddress, log)
		}),
		process(embedded.Operator, func(ctx context.Context, h home.Home, log *slog.Logger) error {
			return embedded.RunOperator(ctx, h, healthAddress, kubeconfig, bind, log)
		}),
	)
	cmd.Hidden = true
	flags := cmd.PersistentFlags()
	flags.StringVar(&dir, "home", "", "HANGAR_HOME")
	flags.StringVar(&healthAddress, "health-address", "", "where to answer probes")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "the management API")
	flags.TextVar(&bind, "bind-address", netip.Addr{}, "where clusters are published")
	return cmd
}
