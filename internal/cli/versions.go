package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// defaultVersion is the one that `hangar up` has found for the embedded side. Any other side runs images, and gets the newest.
func (t *target) defaultVersion() string {
	h, err := home.FromEnv()
	if err != nil {
		return kubeversion.Newest()
	}
	if t.kubeconfig != "" || t.context != "" {
		named, _ := kubectlConfig(t.kubeconfig, t.context) // connect reports it
		if own, _ := embeddedConfig(); own == nil || named == nil || own.Host != named.Host {
			return kubeversion.Newest()
		}
	}
	settings, _ := embedded.ReadSettings(h) // a home that has never been up has none
	return cmp.Or(settings.Default(), kubeversion.Newest())
}

func versionsCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "versions",
		Short: "List the versions of Kubernetes that Hangar supports",
		Long: `List the version that each minor stands for in --kubernetes-version. The flag also takes any whole version of these
minors or a later one. On one machine, "hangar up" chooses the default: the version on PATH, or else the newest that it
can get. On Kubernetes, the default is the newest.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "" {
				return output.print(cmd.OutOrStdout(), kubeversion.Supported())
			}
			return printTable(cmd.OutOrStdout(), versionRows(new(target).defaultVersion(), time.Now()))
		},
	}
	output.addFlag(cmd)
	return cmd
}

func versionRows(byDefault string, now time.Time) [][]string {
	rows := [][]string{{"MINOR", "VERSION", "END OF LIFE", "NOTES"}}
	for _, series := range kubeversion.Supported() {
		var notes []string
		if series.Version == kubeversion.Newest() {
			notes = append(notes, "latest")
		}
		if series == kubeversion.SeriesOf(byDefault) {
			notes = append(notes, "the default is "+byDefault)
		}
		if kubeversion.PastEndOfLife(series.Version, now) != "" {
			notes = append(notes, "past its end of life")
		}
		rows = append(rows, []string{series.Name(), series.Version, series.EndOfLife, strings.Join(notes, ", ")})
	}
	return rows
}
