package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/release"
)

func versionsCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "versions",
		Short: "List the versions of Kubernetes that Hangar is tested with",
		Long: `List the version of Kubernetes that each minor stands for in --kubernetes-version. The flag also takes any whole
version of these minors or a later one.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "" {
				return output.print(cmd.OutOrStdout(), release.KnownVersions())
			}
			rows := [][]string{{"VERSION", "ALSO KNOWN AS"}}
			for _, version := range release.KnownVersions() {
				names := fmt.Sprint("1.", kubeversion.Minor(version))
				if version == release.DefaultVersion {
					names += ", latest, the default"
				}
				rows = append(rows, []string{version, names})
			}
			return printTable(cmd.OutOrStdout(), rows)
		},
	}
	output.addFlag(cmd)
	return cmd
}
