package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

func askFor(state v1beta1.PowerState) func(*v1beta1.HangarSpec, string) {
	return func(spec *v1beta1.HangarSpec, token string) {
		spec.Power = v1beta1.PowerRequest{State: state, Token: token}
	}
}

func sleepCommand() *cobra.Command {
	return request{
		use:   "sleep",
		short: "Stop a cluster's control plane until a client connects",
		long: `Stop every process or pod of a cluster. It keeps its address, and the next client wakes it and is then served.
A cluster that has Nodes does not sleep.`,
		ask: askFor(v1beta1.PowerAsleep),
		outcome: func(hc *v1beta1.HostedCluster) (string, error) {
			power := hc.Status.Hangar.Power
			if power.Refusal != "" {
				return "", fmt.Errorf("cluster %s does not sleep, because %s", hc.Name, problem.Unfold(power.Refusal))
			}
			if power.State != v1beta1.PowerAsleep {
				return "went to sleep, and a client has woken it again", nil
			}
			return "is asleep", nil
		},
	}.command()
}

func wakeCommand() *cobra.Command {
	return request{
		use:     "wake",
		short:   "Start a sleeping cluster's control plane, ahead of its first client",
		ask:     askFor(v1beta1.PowerAwake),
		outcome: func(*v1beta1.HostedCluster) (string, error) { return "is awake", nil },
	}.command()
}
