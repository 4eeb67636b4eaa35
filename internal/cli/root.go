// Package cli is the command line: flags, output and progress. Each command has a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

// Run carries out one command line, and returns the exit status: 0, 1 for a failure, or 2 for wrong usage.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	klog.SetLogger(logr.Discard()) // client-go's own complaints repeat the error that we print
	cmd, err := execute(ctx, args, in, out, errOut)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(errOut, paint(errOut).bad("error:"), strings.TrimSpace(err.Error()))
	if _, misused := errors.AsType[usageError](err); misused {
		fmt.Fprintf(errOut, "  see `%s --help`\n", cmd.CommandPath())
		return 2
	}
	return 1
}

func execute(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) (*cobra.Command, error) {
	root := Root()
	root.SetArgs(args)
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)
	// Whatever cobra refuses before a command runs is wrong usage.
	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{err}
	}
	return cmd, err
}

func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Root returns the tree of commands.
func Root() *cobra.Command {
	root := group("hangar", "Host Kubernetes control planes",
		installCommand(), uninstallCommand(), operatorCommand(),
		group("create", "Create a cluster or a pool, or print a kubeconfig or user data", createClusterCommand(),
			createNodePoolCommand(), createKubeconfigCommand(), createIgnitionCommand()),
		getCommand(), statusCommand(), logsCommand(),
		group("destroy", "Remove a cluster or a pool, and all that was made for it", destroyClusterCommand(),
			destroyNodePoolCommand()),
		group("upgrade", "Move clusters or a pool to another release", upgradeClusterCommand(), upgradeClustersCommand(),
			upgradeNodePoolCommand()),
		rolloutCommand(), consoleCommand(),
		backupCommand(), restoreCommand(), cloneCommand(), sleepCommand(), wakeCommand(), rotateCommand(),
		group("dump", "Collect diagnostics", dumpClusterCommand()),
		group("run", "Install or upgrade an operator from its bundle", runBundleCommand(), runBundleUpgradeCommand()),
		cleanupCommand(),
		group("catalog", "Work with catalogs of operators", catalogRenderCommand(), catalogServeCommand()),
		checkCommand(),
		group("release", "Work with release images", releaseInfoCommand(), releaseExtractCommand(),
			releaseBuildCommand(), releaseMirrorCommand()),
		versionCommand(), versionsCommand(),
	)
	root.AddCommand(machineCommands()...)
	root.Long = "Hangar hosts Kubernetes control planes.\n\nStart with `hangar up --cluster demo --nodes 1`."
	printVersion := root.Flags().Bool("version", false, "print the same as the command version")
	dispatch := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*printVersion {
			return dispatch(cmd, args)
		}
		_, err := fmt.Fprint(cmd.OutOrStdout(), versionText())
		return err
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	return root
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return misuse("no command %q; did you mean %q?", args[0], similar[0])
			}
			return misuse("no command %q", args[0])
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}
