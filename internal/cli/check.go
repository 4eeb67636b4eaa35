package cli

import (
	"fmt"
	"io"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	"github.com/hangar-project/hangar/internal/validation/preflight"
)

func checkCommand() *cobra.Command {
	var (
		o            preflight.Options
		registry     registryFlags
		files        []string
		architecture string
		pods         bool
		output       format
	)
	cmd := &cobra.Command{
		Use:   "check -f FILE...",
		Short: "Find every problem in some objects before applying them",
		Long: `Check HostedClusters, NodePools, OpenShiftClusters and mirror sets, with the Secrets and ConfigMaps that
they name, as a management side would. It needs none. It reads the release and looks up every image that
would be pulled. On OpenStack it signs in, looks up all that the objects name, and compares the quotas. It
reports all problems at once, and lists the fields that Hangar would ignore.`,
		Example: "  hangar check -f cluster.yaml\n  kubectl kustomize config/examples | hangar check -f -",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			files = append(files, args...)
			if len(files) == 0 {
				return misuse("name what to check with -f")
			}
			if o.Resolver, err = registry.resolver(); err != nil {
				return err
			}
			p := newProgress(cmd.ErrOrStderr())
			o.Progress = p.step
			if pods {
				o.Resolver.Runtime = kube.Capabilities()
			} else {
				o.Resolver.AllowedEgress, o.KnowsEgress = embeddedEgress()
			}
			if !o.Offline {
				o.AskCloud = true
			}
			if architecture != "" {
				o.Resolver.Architecture = architecture
			}
			documents, unreadable := userfile.Load(files, cmd.InOrStdin())
			report, err := preflight.Check(cmd.Context(), documents, o)
			p.stop()
			if err != nil {
				return err
			}
			report.Problems = append(append(problem.List{}, unreadable...), report.Problems...)
			if output == "" {
				printReport(cmd.OutOrStdout(), report, o.Offline)
			} else if err := output.print(cmd.OutOrStdout(), report); err != nil {
				return err
			}
			if n := len(report.Problems); n > 0 {
				return fmt.Errorf("found %s", count(n, "problem"))
			}
			if len(report.Checked) == 0 {
				return fmt.Errorf("found nothing of Hangar's among %s", count(len(documents), "object"))
			}
			return nil
		},
	}
	registry.addFlags(cmd)
	output.addFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&files, "filename", "f", nil, "a file, a directory, or - for standard input; repeatable")
	flags.StringVarP(&o.Namespace, "namespace", "n", defaultNamespace, "the namespace of objects that name none")
	flags.BoolVar(&o.Offline, "offline", false, "skip the checks that need a registry or a cloud")
	flags.StringVar(&architecture, "management-arch", "", "the management side's architecture (default: this machine's)")
	cmd.Flags().BoolVar(&pods, "pods", false, "check for a Kubernetes management side, not the embedded one")
	return cmd
}

// embeddedEgress returns the ranges that this machine's management side allows, if it has ever been up.
func embeddedEgress() (allowed []netip.Prefix, known bool) {
	h, err := home.FromEnv()
	if err != nil {
		return nil, false
	}
	settings, err := embedded.ReadSettings(h)
	return settings.Policy.Egress(), err == nil
}

func printReport(out io.Writer, report preflight.Report, offline bool) {
	colors := paint(out)
	for _, p := range report.Problems {
		fmt.Fprintln(out, p.Error())
	}
	for _, p := range report.Warnings {
		fmt.Fprintln(out, colors.busy("warning:"), p.Error())
	}
	for _, p := range report.Ignored {
		fmt.Fprintln(out, colors.busy("ignored:"), p.Error())
	}
	for _, p := range report.Unchecked {
		fmt.Fprintln(out, colors.busy("not checked:"), p.Error())
	}
	if len(report.Problems) == 0 && len(report.Checked) > 0 {
		scope := ""
		if offline {
			scope = " (offline: no release was read)"
		}
		fmt.Fprintf(out, "%s no problem in %s%s\n", colors.good("✓"), count(len(report.Checked), "object"), scope)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
