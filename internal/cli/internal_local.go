//go:build linux

package cli

import (
	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
)

// internalLocalCommand holds the processes of local nodes. They are always of one build.
func internalLocalCommand() *cobra.Command {
	process := func(name string, args cobra.PositionalArgs, run func(*cobra.Command, []string) error) *cobra.Command {
		return &cobra.Command{Use: name, Args: args, DisableFlagParsing: true, RunE: run}
	}
	cluster := func(args []string) localnode.Cluster { return localnode.Cluster{Home: home.Home(args[0]), ID: args[1]} }
	return group("local", "The processes of local nodes",
		process("host", cobra.ExactArgs(2), func(cmd *cobra.Command, args []string) error {
			return localnode.RunHost(cmd.Context(), cluster(args), serverLog(cmd))
		}),
		process("router", cobra.ExactArgs(3), func(cmd *cobra.Command, args []string) error {
			return localnode.RunRouter(cmd.Context(), cluster(args), args[2], serverLog(cmd))
		}),
		process("boot", cobra.NoArgs, func(*cobra.Command, []string) error { return localnode.RunBoot() }),
		process("node", cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
			return localnode.RunNode(cmd.Context(), serverLog(cmd))
		}),
		process("prepare-container", cobra.MinimumNArgs(1), func(_ *cobra.Command, args []string) error {
			return localnode.PrepareContainer(args[1:], args[0] == "cgroups=true")
		}),
		process("kube-proxy", cobra.MinimumNArgs(1), func(cmd *cobra.Command, args []string) error {
			return localnode.RunKubeProxy(cmd.Context(), args[0], args[1:], serverLog(cmd))
		}),
		process("remove", cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
			return localnode.RunRemove(args[0])
		}),
	)
}
