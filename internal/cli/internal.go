//go:build linux

package cli

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/daemon/cni"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/konnectivity"
	"github.com/hangar-project/hangar/internal/daemon/nodeagent"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/lib/idle"
	"github.com/hangar-project/hangar/internal/olm"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	"github.com/hangar-project/hangar/internal/runtime/local"
)

// internalCommand holds the processes that Hangar runs for itself. Old copies of the binary go on
// serving as etcd under plans that newer ones make, so the flags here can only be added to.
func internalCommand() *cobra.Command {
	var dir, healthAddress, ignitionAddress, metricsAddress, kubeconfig string
	var bind netip.Addr
	process := func(name string, run func(context.Context, home.Home, *slog.Logger) error) *cobra.Command {
		return &cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return misuse("`hangar up` runs this")
			}
			return run(cmd.Context(), home.Home(dir), serverLog(cmd))
		}}
	}
	inGuest := func(name string, args int, run func(*cobra.Command, *rest.Config, []string) error) *cobra.Command {
		return &cobra.Command{Use: name, Args: cobra.ExactArgs(args), RunE: func(cmd *cobra.Command, args []string) error {
			config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
			if err != nil {
				return err
			}
			return run(cmd, config, args)
		}}
	}
	var lease client.ObjectKey
	releaseLease := inGuest("release-lease", 0, func(cmd *cobra.Command, config *rest.Config, _ []string) error {
		return guest.ReleaseLease(cmd.Context(), config, lease.Namespace, lease.Name)
	})
	releaseLease.Flags().StringVar(&lease.Namespace, "namespace", "", "the lease's namespace")
	releaseLease.Flags().StringVar(&lease.Name, "name", "", "its name")
	cmd := group("internal", "Processes that Hangar runs for itself",
		&cobra.Command{
			Use:                "etcd",
			DisableFlagParsing: true,
			RunE:               func(cmd *cobra.Command, args []string) error { return etcd.Run(cmd.Context(), args) },
		},
		&cobra.Command{Use: "konnectivity", DisableFlagParsing: true, RunE: func(cmd *cobra.Command, args []string) error {
			return konnectivity.Run(cmd.Context(), args, serverLog(cmd))
		}},
		&cobra.Command{
			Use:  "node",
			Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return nodeagent.RunAgent(cmd.Context(), serverLog(cmd)) },
		},
		&cobra.Command{Use: "cni", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return cni.Answer() }},
		&cobra.Command{
			Use:  "name-gateway",
			Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return install.RunGateway(cmd.Context(), serverLog(cmd)) },
		},
		&cobra.Command{Use: "guard", RunE: func(cmd *cobra.Command, rules []string) error {
			return gateway.Guard(cmd.Context(), rules, serverLog(cmd))
		}},
		&cobra.Command{
			Use:  "keep",
			Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error { return kube.Receive(args[0], cmd.InOrStdin()) },
		},
		&cobra.Command{Use: "task", RunE: func(cmd *cobra.Command, args []string) error {
			return kube.ServeTask(cmd.Context(), args, cmd.OutOrStdout())
		}},
		&cobra.Command{Use: "transfer", Args: cobra.ExactArgs(2), RunE: func(cmd *cobra.Command, args []string) error {
			return install.ServeTransfer(cmd.Context(), args[0], args[1], cmd.InOrStdin(), cmd.OutOrStdout())
		}},
		&cobra.Command{
			Use:  "catalog",
			Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error { return olm.ServeParts(cmd.Context(), args[0]) },
		},
		inGuest("catalog-relay", 1, func(cmd *cobra.Command, config *rest.Config, args []string) error {
			return olm.Relay(cmd.Context(), config, args[0], healthAddress, serverLog(cmd))
		}),
		inGuest("mint-token", 1, func(cmd *cobra.Command, config *rest.Config, args []string) error {
			serverLog(cmd)
			return guest.MintTokens(cmd.Context(), config, args[0])
		}),
		inGuest("await-olm", 0, func(cmd *cobra.Command, config *rest.Config, _ []string) error {
			return guest.AwaitOLM(cmd.Context(), config)
		}),
		&cobra.Command{Use: "konnectivity-agent", DisableFlagParsing: true, RunE: func(cmd *cobra.Command, args []string) error {
			serverLog(cmd)
			return konnectivity.RunAgent(args)
		}},
		printLogCommand(), signTokenCommand(), releaseLease, internalLocalCommand(), testClusterCommand(),
		process("supervisor", func(ctx context.Context, h home.Home, _ *slog.Logger) error {
			return embedded.RunSupervisor(ctx, h)
		}),
		process(embedded.Gateway, func(ctx context.Context, h home.Home, log *slog.Logger) error {
			return embedded.RunGateway(ctx, h, healthAddress, log)
		}),
		process(embedded.Operator, func(ctx context.Context, h home.Home, log *slog.Logger) error {
			return embedded.RunOperator(ctx, h, healthAddress, ignitionAddress, metricsAddress, kubeconfig, bind, log)
		}),
	)
	cmd.Hidden = true
	cmd.PersistentPreRun = func(cmd *cobra.Command, _ []string) { go idle.Trim(cmd.Context()) }
	flags := cmd.PersistentFlags()
	flags.StringVar(&dir, "home", "", "HANGAR_HOME")
	flags.StringVar(&healthAddress, "health-address", "", "where to answer probes")
	flags.StringVar(&ignitionAddress, "ignition-address", "", "where the ignition server listens")
	flags.StringVar(&metricsAddress, "metrics-address", "", "where metrics are served")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "the management API")
	flags.TextVar(&bind, "bind-address", netip.Addr{}, "where clusters are published")
	return cmd
}

// printLogCommand reads a log file inside a pod.
func printLogCommand() *cobra.Command {
	var o runtime.LogOptions
	cmd := &cobra.Command{Use: "print-log", Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		o.Workload = args[0]
		return local.PrintLog(cmd.Context(), args[0], o, cmd.OutOrStdout())
	}}
	cmd.Flags().IntVar(&o.Tail, "tail", -1, "how many last lines to begin with")
	cmd.Flags().BoolVar(&o.Follow, "follow", false, "go on printing")
	return cmd
}

func signTokenCommand() *cobra.Command {
	var issuer string
	var once bool
	cmd := &cobra.Command{Use: "sign-token FILE KEY ACCOUNT", Args: cobra.ExactArgs(3), RunE: func(cmd *cobra.Command, args []string) error {
		sign := func() error { return guest.SignToken(args[0], args[1], issuer, args[2]) }
		if once {
			return sign()
		}
		serverLog(cmd)
		guest.KeepFresh(cmd.Context(), sign)
		return nil
	}}
	cmd.Flags().StringVar(&issuer, "issuer", "", "")
	cmd.Flags().BoolVar(&once, "once", false, "")
	return cmd
}
