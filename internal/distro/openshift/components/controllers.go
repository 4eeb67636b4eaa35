package components

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// controllerConfig is that of each of OpenShift's controller components.
type controllerConfig struct {
	metav1.TypeMeta `json:",inline"`
	Serving         servingInfo `json:"servingInfo"`
	FeatureGates    []string    `json:"featureGates,omitempty"`
	Controllers     []string    `json:"controllers,omitempty"`
	Build           buildConfig `json:"build,omitzero"`
	Ingress         struct {
		ExternalIPs string `json:"ingressIPNetworkCIDR"`
	} `json:"ingress,omitzero"`
	Deployer    podImage `json:"deployer,omitzero"`
	PullSecrets struct {
		InternalRegistry   string   `json:"internalRegistryHostname,omitempty"`
		ExternalRegistries []string `json:"registryURLs,omitempty"`
	} `json:"dockerPullSecret,omitzero"`
}

type buildConfig struct {
	podImage `json:",inline"`
	Defaults struct {
		openshift.BuildDefaults `json:",inline"`
		HTTPProxy               string `json:"gitHTTPProxy,omitempty"`
		HTTPSProxy              string `json:"gitHTTPSProxy,omitempty"`
		NoProxy                 string `json:"gitNoProxy,omitempty"`
	} `json:"buildDefaults,omitzero"`
	Overrides openshift.BuildOverrides `json:"buildOverrides,omitzero"`
}

// podImage is that of the pods which a controller starts.
type podImage struct {
	Template struct {
		Format string `json:"format"`
	} `json:"imageTemplateFormat"`
}

// openShiftController is one of the three, which keeps its lease in a namespace.
func openShiftController(
	name, namespace string, usual int32, own func(cluster, *workload.Workload, *controllerConfig),
) plan.Component {
	return component{
		port:  plan.HTTPSPort(name),
		usual: usual,
		after: v1beta1.OpenShiftAPIServer,
		add: func(c cluster, w *workload.Workload, p *workload.Process) error {
			serving, err := c.servingInfo(plan.HTTPSPort(name), workload.File)
			config := controllerConfig{
				TypeMeta: controlPlaneKind("OpenShiftControllerManagerConfig"), Serving: serving, FeatureGates: c.GateList(),
			}
			own(c, w, &config)
			path, configErr := plan.AddJSON(w.Files, plan.ConfigFile, config)
			p.Flags = workload.Flags{"config": path, "kubeconfig": workload.File(plan.KubeconfigFile), "namespace": namespace}
			p.Env["POD_NAMESPACE"], p.Env["POD_NAME"] = namespace, name // its events are about that pod
			w.Replicas = min(c.Replicas(), 2)
			w.Exclusive = c.Replicas() == 1
			if w.Exclusive {
				// It cannot be told to do without a lease, and after a kill or a restore would wait over two minutes
				// for its own.
				w.Before = []workload.Process{{
					Name:    "release-lease",
					Program: c.Program(v1beta1.HangarProgram),
					Command: []string{"internal", "release-lease"},
					Flags: workload.Flags{
						"kubeconfig": workload.File(plan.KubeconfigFile), "namespace": namespace, "name": openshift.Lease(name),
					},
				}}
			}
			return errors.Join(err, configErr)
		},
	}.build()
}

// clusterPolicyController gives each namespace its range of user IDs, without which no pod is admitted, and keeps quotas.
func clusterPolicyController() plan.Component {
	return openShiftController(v1beta1.ClusterPolicyController, openshift.PolicyControllerNamespace, 10357,
		func(c cluster, _ *workload.Workload, config *controllerConfig) {
			// It takes a gate that is not named for one that is on.
			if _, named := c.FeatureGates()[podSecurityGate]; !named {
				config.FeatureGates = append(config.FeatureGates, podSecurityGate+"=false")
			}
		})
}

// openShiftControllerManager sets up and removes projects, and runs builds, DeploymentConfigs and image imports.
func openShiftControllerManager() plan.Component {
	return openShiftController(v1beta1.OpenShiftControllerManager, openshift.ControllerManagerNamespace, 8443,
		func(c cluster, w *workload.Workload, config *controllerConfig) {
			w.Outbound = true // it fetches images' signatures
			config.Build.Template.Format = c.Release.Images[release.BuilderImage]
			observed := c.observed()
			defaults, git := &config.Build.Defaults, observed.Build.Defaults.GitProxy
			defaults.BuildDefaults = observed.Build.Defaults.BuildDefaults
			defaults.HTTPProxy, defaults.HTTPSProxy, defaults.NoProxy = git.HTTP, git.HTTPS, git.NoProxy
			config.Build.Overrides = observed.Build.Overrides
			config.Deployer.Template.Format = c.Release.Images[release.DeployerImage]
			config.PullSecrets.InternalRegistry = c.internalRegistry()
			config.PullSecrets.ExternalRegistries = c.settings().Image.ExternalHostnames
			// The first stands in for three that go with the capabilities.
			off := []string{"default-rolebindings"}
			for capability, controllers := range map[string][]string{
				openshift.Build: {"build", "build-config-change", "builder-serviceaccount", "builder-rolebindings"},
				openshift.DeploymentConfig: {
					"deploymentconfig", "deployer", "deployer-serviceaccount", "deployer-rolebindings",
				},
				openshift.ImageRegistry: {"serviceaccount-pull-secrets", "image-puller-rolebindings"},
			} {
				if !c.HasCapability(capability) {
					off = append(off, controllers...)
				}
			}
			if observed.RegistryState == "Removed" && c.HasCapability(openshift.ImageRegistry) {
				off = append(off, "serviceaccount-pull-secrets")
			}
			config.Controllers = []string{"*"}
			for _, name := range slices.Sorted(slices.Values(off)) {
				config.Controllers = append(config.Controllers, "-openshift.io/"+name)
			}
		})
}

// routeControllerManager makes Routes of Ingresses, and assigns Services their external IPs.
func routeControllerManager() plan.Component {
	const name = v1beta1.RouteControllerManager
	component := openShiftController(name, openshift.RouteControllerNamespace, 8443,
		func(c cluster, _ *workload.Workload, config *controllerConfig) {
			if ranges := c.settings().Network.ExternalIP.AutoAssign; len(ranges) > 0 {
				config.Ingress.ExternalIPs = ranges[0]
			}
		})
	// An upgrade may bring it, and be rolled back.
	component.Runs = func(c plan.Cluster) bool { return c.Release.Has(name) }
	return component
}
