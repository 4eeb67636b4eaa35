package components

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// authenticatorUser is the only one whom oauth-apiserver answers about tokens, with no role.
const authenticatorUser = "system:serviceaccount:openshift-oauth-apiserver:openshift-authenticator"

// podSecurityGate has pod security enforced, and not only warned of, where a namespace does not say.
const podSecurityGate = "OpenShiftPodSecurityAdmission"

type kubeAPIServerConfig struct {
	metav1.TypeMeta `json:",inline"`
	Arguments       map[string][]string `json:"apiServerArguments"`
	Admission       struct {
		Plugins map[string]pluginConfig `json:"pluginConfig"`
	} `json:"admission"`
	Auth struct {
		OAuthMetadata string `json:"oauthMetadataFile,omitempty"`
	} `json:"authConfig"`
	Images imagePolicy `json:"imagePolicyConfig"`
}

type pluginConfig struct {
	Configuration any `json:"configuration"`
}

// configureAPIServer turns the API server into OpenShift's. It comes last, since it moves flags.
func (c cluster) configureAPIServer(w *workload.Workload) error {
	p, settings := &w.Processes[0], c.settings()
	flags := p.Flags
	p.Env = scratchAsTemp()
	// At its first start it cannot make its role bindings until Hangar has reached it with a CRD.
	const roles = "poststarthook/rbac/bootstrap-roles"
	p.Ready.Exclude(roles)
	p.Live.Exclude(roles)
	// Without Scope, a token's scopes would limit nothing.
	flags["authorization-mode"] = "Scope,SystemMasters,RBAC,Node"
	if ports := settings.Network.NodePorts; ports != "" {
		flags["service-node-port-range"] = ports
	}
	if apis := c.gatedAPIs(); apis != "" {
		flags["runtime-config"] = apis
	}
	config := kubeAPIServerConfig{
		TypeMeta:  metav1.TypeMeta{APIVersion: "kubecontrolplane.config.openshift.io/v1", Kind: "KubeAPIServerConfig"},
		Arguments: map[string][]string{},
		Images:    imagePolicy{InternalRegistry: c.internalRegistry(), ExternalRegistries: settings.Image.ExternalHostnames},
	}
	config.Admission.Plugins = c.admissionPlugins(settings.Network)
	err := c.addPluginConfigs(config.Admission.Plugins)
	// It serves CPU partitioning, which no hosted cluster has. It refuses the operators' pods while there is no node, and
	// their ReplicaSets would then wait for up to 16 minutes after the first one joins.
	flags["disable-admission-plugins"] = "autoscaling.openshift.io/ManagementCPUsOverride"
	if usesOAuth(c.Spec) {
		config.Auth.OAuthMetadata = "oauth-metadata.json"
		_, metadataErr := plan.AddJSON(w.Files, config.Auth.OAuthMetadata, OAuthServer(c.Cluster).Metadata())
		err = errors.Join(err, metadataErr, c.addTokenWebhook(flags, w.Files))
	} else {
		// It looks up users and groups, which no server has then.
		flags["disable-admission-plugins"] += ",authorization.openshift.io/RestrictSubjectBindings"
	}
	// Unless the config has these, its defaults replace the flags or are added to them.
	c.AddExtraArgs(p.Name, flags)
	for _, name := range []string{
		"bind-address", "secure-port", "service-account-key-file", "service-cluster-ip-range", "tls-cipher-suites",
		"tls-min-version", "admission-control-config-file",
	} {
		if value, set := flags[name]; set {
			config.Arguments[name] = []string{value}
			delete(flags, name)
		}
	}
	path, configErr := plan.AddJSON(w.Files, plan.ConfigFile, config)
	flags["openshift-config"] = path
	return errors.Join(err, configErr)
}

// addTokenWebhook has oauth-apiserver asked about each token that is not a ServiceAccount's.
func (c cluster) addTokenWebhook(flags workload.Flags, files workload.Files) error {
	server := c.Topology.Internal[plan.HTTPSPort(v1beta1.OAuthAPIServer)].URL() + "/apis/oauth.openshift.io/v1/tokenreviews"
	config, err := plan.Kubeconfig("oauth", clientcmdv1.Cluster{Server: server, CertificateAuthority: "ca.crt"},
		clientcmdv1.AuthInfo{ClientCertificate: "authenticator.pem", ClientKey: "authenticator.pem"})
	files["authenticator.kubeconfig"] = workload.Static(config)
	files["authenticator.pem"] = c.Certificate(pki.Authenticator)
	files["ca.crt"] = workload.Static(c.PKI.Trust(pki.ServingCA))
	flags["authentication-token-webhook-config-file"] = workload.File("authenticator.kubeconfig")
	flags["authentication-token-webhook-version"] = "v1"
	// A token that was logged out, or whose user is gone, works for this long.
	flags["authentication-token-webhook-cache-ttl"] = "10s"
	return err
}

// gatedAPIs lists the unfinished APIs that a release's gates count on. A controller would wait for them for ever.
func (c cluster) gatedAPIs() string {
	const lastWithAll = 34
	if kubeversion.Minor(c.Release.KubernetesVersion) > lastWithAll {
		return ""
	}
	// openshift-apiserver may be built on an older Kubernetes, and then watches an older version.
	gateOf := map[string]string{
		"storage.k8s.io/v1beta1":                "VolumeAttributesClass",
		"resource.k8s.io/v1beta1":               "DynamicResourceAllocation",
		"admissionregistration.k8s.io/v1alpha1": "MutatingAdmissionPolicy",
		"admissionregistration.k8s.io/v1beta1":  "MutatingAdmissionPolicy",
	}
	var apis []string
	on := c.FeatureGates()
	for api, gate := range gateOf {
		if on[gate] {
			apis = append(apis, api+"=true")
		}
	}
	slices.Sort(apis)
	return strings.Join(apis, ",")
}

func (c cluster) admissionPlugins(network openshift.Network) map[string]pluginConfig {
	type ranges struct {
		metav1.TypeMeta `json:",inline"`
		ExternalIPs     []string `json:"externalIPNetworkCIDRs,omitempty"`
		Assigned        bool     `json:"allowIngressIP,omitempty"`
		Restricted      []string `json:"restrictedCIDRs,omitempty"`
	}
	external := ranges{
		TypeMeta: metav1.TypeMeta{APIVersion: "network.openshift.io/v1", Kind: "ExternalIPRangerAdmissionConfig"},
	}
	external.Assigned = len(network.ExternalIP.AutoAssign) > 0
	for _, cidr := range network.ExternalIP.Policy.Rejected {
		external.ExternalIPs = append(external.ExternalIPs, "!"+cidr)
	}
	external.ExternalIPs = append(external.ExternalIPs, network.ExternalIP.Policy.Allowed...)
	endpoints := ranges{
		TypeMeta:   metav1.TypeMeta{APIVersion: external.APIVersion, Kind: "RestrictedEndpointsAdmissionConfig"},
		Restricted: cidrs.Strings(slices.Concat(c.Networks().Pods, c.Networks().Services)),
	}

	var security struct {
		metav1.TypeMeta `json:",inline"`
		Defaults        struct {
			Enforce string `json:"enforce"`
			Audit   string `json:"audit"`
			Warn    string `json:"warn"`
		} `json:"defaults"`
		Exemptions struct {
			Users []string `json:"usernames"`
		} `json:"exemptions"`
	}
	security.APIVersion = "pod-security.admission.config.k8s.io/v1"
	security.Kind = "PodSecurityConfiguration"
	security.Defaults.Enforce = "privileged"
	security.Defaults.Audit = "restricted"
	security.Defaults.Warn = "restricted"
	if c.FeatureGates()[podSecurityGate] {
		security.Defaults.Enforce = "restricted"
	}
	security.Exemptions.Users = []string{"system:serviceaccount:" + openshift.InfraNamespace + ":build-controller"}
	return map[string]pluginConfig{
		"network.openshift.io/ExternalIPRanger":             {external},
		"network.openshift.io/RestrictedEndpointsAdmission": {endpoints},
		"PodSecurity": {security},
	}
}

// addPluginConfigs puts the user's configurations of admission plugins among OpenShift's.
func (c cluster) addPluginConfigs(plugins map[string]pluginConfig) error {
	if c.Inputs.Files.AdmissionConfig == nil {
		return nil
	}
	config, err := clusterspec.ParseAdmissionConfig(c.Inputs.Files.AdmissionConfig)
	if err != nil {
		return err
	}
	for _, plugin := range config.Plugins {
		plugins[plugin.Name] = pluginConfig{json.RawMessage(plugin.Configuration.Raw)}
	}
	return nil
}
