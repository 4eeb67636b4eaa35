package cli

import (
	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/lib/idle"
)

func operatorCommand() *cobra.Command {
	var f installFlags
	var where kubernetesFlags
	o := install.OperatorOptions{Change: f.change}
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Run the operator of a Kubernetes cluster, as its pods do",
		Long:  "Run the operator with the settings that were installed. The flags for those replace them.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Config, err = where.config(); err != nil {
				return err
			}
			o.Log = serverLog(cmd)
			go idle.Trim(cmd.Context())
			return install.RunOperator(cmd.Context(), o)
		},
	}
	f.addSettings(cmd)
	where.addKubeconfig(cmd)
	cmd.Flags().BoolVar(&o.LeaderElection, "enable-leader-election", false, "let only one replica reconcile at a time")
	cmd.Flags().StringVar(&o.MetricsAddress, "metrics-addr", "0",
		"where to serve metrics, over TLS and authorized by RBAC; 0 disables them")
	cmd.Flags().StringVar(&o.HealthAddress, "health-addr", ":8081", "where to answer probes")
	return cmd
}
