package components

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

type openShiftAPIServerConfig struct {
	metav1.TypeMeta `json:",inline"`
	Serving         servingInfo         `json:"servingInfo"`
	Client          kubeClientConfig    `json:"kubeClientConfig"`
	Arguments       map[string][]string `json:"apiServerArguments"`
	Images          imagePolicy         `json:"imagePolicyConfig"`
	Storage         struct {
		keyPair `json:",inline"`
		URLs    []string `json:"urls"`
		CA      string   `json:"ca"`
		Prefix  string   `json:"storagePrefix"`
	} `json:"storageConfig"`
	Routing struct {
		Subdomain string `json:"subdomain"`
	} `json:"routingConfig"`
	Projects struct {
		Message  string `json:"projectRequestMessage,omitempty"`
		Template string `json:"projectRequestTemplate,omitempty"`
	} `json:"projectConfig,omitzero"`
	APIs struct {
		Off []disabledAPI `json:"perGroupOptions,omitempty"`
	} `json:"apiServers"`
}

type disabledAPI struct {
	Group    string   `json:"name"`
	Versions []string `json:"disabledVersions"`
}

// openShiftAPIServer serves projects, routes, images, builds and the rest of OpenShift's own APIs.
func openShiftAPIServer() plan.Component {
	return component{
		port:  plan.HTTPSPort(v1beta1.OpenShiftAPIServer),
		usual: 8443,
		after: v1beta1.KubeAPIServer,
		add: func(c cluster, w *workload.Workload, p *workload.Process) error {
			c.addDelegation(w, p)
			if !usesOAuth(c.Spec) {
				p.Flags["internal-oauth-disabled"] = workload.Bool(true)
			}
			// It imports images with the credentials that it finds where a kubelet has them.
			w.Files["pull-secret.json"] = workload.Reloaded(openshift.PullSecret(c.Inputs.PullSecret).Data[corev1.DockerConfigJsonKey])
			p.FixedFiles = map[string]string{ignition.PullSecretFile: "pull-secret.json"}
			config, err := c.openShiftAPIServerConfig(w)
			path, configErr := plan.AddJSON(w.Files, plan.ConfigFile, config)
			p.Flags["config"] = path
			return errors.Join(err, configErr)
		},
	}.build()
}

func (c cluster) openShiftAPIServerConfig(w *workload.Workload) (openShiftAPIServerConfig, error) {
	settings := c.settings()
	serving, err := c.servingInfo(plan.HTTPSPort(w.Name), besideConfig)
	config := openShiftAPIServerConfig{
		TypeMeta:  controlPlaneKind("OpenShiftAPIServerConfig"),
		Serving:   serving,
		Client:    kubeClientConfig{plan.KubeconfigFile},
		Arguments: map[string][]string{},
		Images: imagePolicy{
			InternalRegistry:   c.internalRegistry(),
			ExternalRegistries: settings.Image.ExternalHostnames,
			AllowedForImport:   settings.Image.AllowedForImport,
		},
	}
	config.Routing.Subdomain = cmp.Or(settings.Ingress.AppsDomain, settings.Ingress.Domain)
	endpoint, prefix := c.openShiftStorage(w)
	config.Storage.URLs = clusterspec.ListEntries(endpoint)
	config.Storage.Prefix = prefix
	config.Storage.CA = plan.EtcdCAFile
	config.Storage.keyPair = keyPair{plan.EtcdClientFile, plan.EtcdClientFile}
	project := c.observed().Project
	config.Projects.Message = project.Message
	if name := project.Template.Name; name != "" && !strings.Contains(name, "/") {
		config.Projects.Template = "openshift-config/" + name
	}
	bundle := c.TrustBundle()
	for _, host := range slices.Sorted(maps.Keys(c.Inputs.RegistryCAs)) {
		bundle = slices.Concat(bundle, c.Inputs.RegistryCAs[host], []byte("\n"))
	}
	if bundle != nil {
		config.Images.TrustedCA = "trust-bundle.crt"
		w.Files[config.Images.TrustedCA] = workload.Static(bundle)
	}
	for _, group := range openshift.Groups()[w.Name] {
		if !c.serves(w.Name, group) {
			config.APIs.Off = append(config.APIs.Off, disabledAPI{group + ".openshift.io", []string{"v1"}})
		}
	}
	// A Route may hold a private key. The API server's audit log has each request, though not its body.
	encryption := workload.Flags{}
	err = errors.Join(err, c.Encrypt(encryption, w.Files, "routes.route.openshift.io"))
	for name, value := range encryption {
		config.Arguments[name] = []string{value}
	}
	if gates := c.GateList(); gates != nil {
		config.Arguments["feature-gates"] = gates
	}
	return config, err
}
