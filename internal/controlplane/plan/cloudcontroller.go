package plan

import (
	"maps"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// cloudControllerManager gives nodes their addresses and zones, and Services their load balancers. The cloud's
// credentials stay with it, on the management side.
func cloudControllerManager() Component {
	const configFile, tokenFile = "cloud.conf", workload.SocketDir + "/token"
	wanted := func(spec *v1beta1.HostedControlPlaneSpec) bool { return spec.Hangar.CloudControllerManager != nil }
	return controller(v1beta1.CloudControllerManager, wanted, func(c Cluster, w *workload.Workload) {
		pinned, provider := c.Spec.Hangar.CloudControllerManager, c.Inputs.CloudProvider
		w.Outbound = true
		w.Files[configFile] = workload.Static(provider.Config)
		if len(provider.CA) > 0 {
			w.Files[references.CloudCAFile] = workload.Static(provider.CA)
		}
		if len(provider.Kubeconfig) > 0 {
			w.Files[references.CloudKubeconfigFile] = workload.Static(provider.Kubeconfig)
		}
		env := map[string]string{}
		maps.Copy(env, provider.Env)
		if provider.TokenVariable != "" {
			env[provider.TokenVariable] = tokenFile
			w.Processes = append(w.Processes, workload.Process{
				Name:      "token-minter",
				Program:   pinned.Hangar,
				Command:   []string{"internal", "mint-token", tokenFile},
				Flags:     workload.Flags{"kubeconfig": workload.File(KubeconfigFile)},
				StopGrace: time.Second,
			})
		}
		w.Processes = append(w.Processes, workload.Process{
			Name:    v1beta1.CloudControllerManager,
			Program: pinned.Program,
			Env:     env,
			Flags: workload.Flags{
				"cloud-provider": provider.Name,
				"cloud-config":   workload.File(configFile),
				"cluster-name":   c.Spec.InfraID,
				"kubeconfig":     workload.File(KubeconfigFile),
				"secure-port":    "0",
				// Hangar deletes Nodes itself, and those of another platform's pool are not the cloud's to delete.
				"controllers":            "cloud-node-controller,service-lb-controller",
				"configure-cloud-routes": workload.Bool(false),
				// A copy that the user runs in the cluster takes the same lease.
				"leader-elect": workload.Bool(true),
			},
			StopGrace: 5 * time.Second,
		})
	})
}
