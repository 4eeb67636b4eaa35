package cli

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/hangar-project/hangar/internal/embedded"
	"github.com/hangar-project/hangar/internal/etcd"
	"github.com/hangar-project/hangar/internal/home"
	"github.com/hangar-project/hangar/internal/konnectivity"
	"github.com/hangar-project/hangar/internal/node"
)

// internalCommand holds the programs that Hangar runs for itself. Old copies of the binary go on
// serving as etcd under plans that newer ones make, so the flags here can only be added to.
func internalCommand() *cobra.Command {
	var dir, healthAddress, ignitionAddress, kubeconfig string
	var bind netip.Addr
	process := func(name string, run func(context.Context, home.Home, *slog.Logger) error) *cobra.Command {
		return &cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return misuse("`hangar up` runs this")
			}
			return run(cmd.Context(), home.Home(dir), serverLog(cmd))
		}}
	}
	cmd := group("internal", "Programs that Hangar runs for itself",
		&cobra.Command{Use: "etcd", DisableFlagParsing: true, RunE: func(cmd *cobra.Command, args []string) error { return etcd.Run(cmd.Context(), args) }},
		&cobra.Command{Use: "konnectivity", DisableFlagParsing: true, RunE: func(cmd *cobra.Command, args []string) error {
			return konnectivity.Run(cmd.Context(), args, serverLog(cmd))
		}},
		&cobra.Command{Use: "node", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return node.RunAgent(cmd.Context(), serverLog(cmd)) }},
		process("supervisor", func(ctx context.Context, h home.Home, _ *slog.Logger) error { return embedded.RunSupervisor(ctx, h) }),
		process(embedded.Gateway, func(ctx context.Context, h home.Home, log *slog.Logger) error {
			return embedded.RunGateway(ctx, h, healthAddress, log)
		}),
		process(embedded.Operator, func(ctx context.Context, h home.Home, log *slog.Logger) error {
			return embedded.RunOperator(ctx, h, healthAddress, ignitionAddress, kubeconfig, bind, log)
		}),
	)
	cmd.Hidden = true
	flags := cmd.PersistentFlags()
	flags.StringVar(&dir, "home", "", "HANGAR_HOME")
	flags.StringVar(&healthAddress, "health-address", "", "where to answer probes")
	flags.StringVar(&ignitionAddress, "ignition-address", "", "where the ignition server listens")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "the management API")
	flags.TextVar(&bind, "bind-address", netip.Addr{}, "where clusters are published")
	return cmd
}

// serverLog also takes what Kubernetes' libraries have to say, which a command would discard.
func serverLog(cmd *cobra.Command) *slog.Logger {
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	klog.SetSlogLogger(log)
	return log
}
