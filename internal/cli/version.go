package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release"
)

func versionCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print Hangar's version, and those of its etcd and default release",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info := struct {
				version.Info
				DefaultRelease string `json:"defaultRelease"`
			}{version.Get(), release.BuiltinPrefix + new(target).defaultVersion()}
			if output != "" {
				return output.print(cmd.OutOrStdout(), info)
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), versionText())
			return err
		},
	}
	output.addFlag(cmd)
	return cmd
}

func versionText() string {
	info := version.Get()
	return fmt.Sprintf("hangar %s (%s, %s)\netcd %s\ndefault release %s\n",
		info.Version, info.Go, info.Platform, info.Etcd, release.BuiltinPrefix+new(target).defaultVersion())
}
