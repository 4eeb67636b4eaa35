package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/daemon/localnode"
)

func doctorCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run local nodes",
		Long: `Check the kernel, user namespaces, subordinate IDs and packages that local nodes need, and print the command that
fixes each problem. It changes nothing. A cluster without local nodes needs none of these.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := localnode.Doctor(cmd.Context())
			out := cmd.OutOrStdout()
			if output != "" {
				if err := output.print(out, findings); err != nil {
					return err
				}
			}
			for _, f := range findings {
				switch {
				case output != "":
				case f.OK:
					fmt.Fprintf(out, "ok      %s: %s\n", f.Check, f.Result)
				default:
					fmt.Fprintf(out, "%s  %s: %s\n        %s\n", paint(out).bad("failed"), f.Check, f.Result, f.Fix)
				}
			}
			if len(findings.Problems()) > 0 {
				return errors.New("this machine cannot run local nodes yet")
			}
			return nil
		},
	}
	output.addFlag(cmd)
	return cmd
}
