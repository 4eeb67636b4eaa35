package openshift

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// A Config is what the cluster's operators and its machine-config-operator are both told. Its JSON goes into the
// hash of a pool's configuration, so a field that is added must be left out when empty.
type Config struct {
	InfraID string `json:"infraID"`
	Domain  string `json:"domain"`
	// API is the URL that workers use, and PublicAPI the one for people.
	API       string `json:"api"`
	PublicAPI string `json:"publicAPI"`
	// Redundant has the operators run two of each of their pods.
	Redundant   bool       `json:"redundant,omitempty"`
	NetworkType string     `json:"networkType"`
	Pods        []PodRange `json:"pods"`
	Services    []string   `json:"services"`
	Machines    []string   `json:"machines,omitempty"`
	Network     Network    `json:"network,omitzero"`
	Image       Image      `json:"image,omitzero"`
	Proxy       Proxy      `json:"proxy,omitzero"`
	// Except is all that does not go through the proxy: what its spec lists, and the cluster's own.
	Except     []string                  `json:"except,omitempty"`
	FeatureSet v1beta1.FeatureGateConfig `json:"featureSet,omitzero"`
}

// A PodRange is one of the pods' network.
type PodRange struct {
	CIDR       string `json:"cidr"`
	HostPrefix int    `json:"hostPrefix,omitempty"`
}

// Proxy is the spec of that config.
type Proxy struct {
	HTTP      string                      `json:"httpProxy,omitempty"`
	HTTPS     string                      `json:"httpsProxy,omitempty"`
	NoProxy   string                      `json:"noProxy,omitempty"`
	TrustedCA corev1.LocalObjectReference `json:"trustedCA,omitzero"`
}

// TrustBundleName is that of the ConfigMap with the CAs that the cluster trusts beside the usual ones.
const TrustBundleName = "user-ca-bundle"

const configVersion, configNamespace = "config.openshift.io/v1", "openshift-config"

// config is the one object of a kind in OpenShift's config API.
func config[Spec, Status any](kind string, spec Spec, status Status) metav1.Object {
	return newObject(configVersion, kind, "cluster", spec, status)
}

// Infrastructure says that the control plane is not on the cluster's nodes.
func (c Config) Infrastructure() metav1.Object {
	type platform struct {
		Type string `json:"type"`
	}
	type spec struct {
		Platform platform `json:"platformSpec"`
	}
	type status struct {
		Name           string   `json:"infrastructureName"`
		Platform       string   `json:"platform"`
		PlatformStatus platform `json:"platformStatus"`
		API            string   `json:"apiServerURL"`
		InternalAPI    string   `json:"apiServerInternalURI"`
		ControlPlane   string   `json:"controlPlaneTopology"`
		Workers        string   `json:"infrastructureTopology"`
	}
	// Hangar runs no cloud controller, which any other platform would have the nodes wait for.
	bare := platform{"None"}
	workers := "SingleReplica"
	if c.Redundant {
		workers = "HighlyAvailable"
	}
	return config("Infrastructure", spec{bare}, status{c.InfraID, bare.Type, bare, c.PublicAPI, c.API, "External", workers})
}

// DNS has the cluster's domain.
func (c Config) DNS() metav1.Object {
	return config("DNS", struct {
		Domain string `json:"baseDomain"`
	}{c.Domain}, none{})
}

// Networks is the Network config. Its status is the network operator's.
func (c Config) Networks() metav1.Object {
	return config("Network", struct {
		Pods     []PodRange `json:"clusterNetwork"`
		Services []string   `json:"serviceNetwork"`
		Type     string     `json:"networkType"`
		Network  `json:",inline"`
	}{c.Pods, c.Services, c.NetworkType, c.Network}, none{})
}

// Proxies is the Proxy config. In a cluster its status is the network operator's; a machine needs one before that runs.
func (c Config) Proxies(withStatus bool) metav1.Object {
	var status Proxy
	if withStatus {
		status = Proxy{HTTP: c.Proxy.HTTP, HTTPS: c.Proxy.HTTPS, NoProxy: strings.Join(c.Except, ",")}
	}
	return config("Proxy", c.Proxy, status)
}

// Images is the Image config.
func (c Config) Images() metav1.Object { return config("Image", c.Image, none{}) }

// FeatureGate tells the components of one version which gates are on.
func (c Config) FeatureGate(version string, gates map[string]bool) metav1.Object {
	type gate struct {
		Name string `json:"name"`
	}
	type details struct {
		Version  string `json:"version"`
		Enabled  []gate `json:"enabled,omitempty"`
		Disabled []gate `json:"disabled,omitempty"`
	}
	all := details{Version: version}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		if gates[name] {
			all.Enabled = append(all.Enabled, gate{name})
		} else {
			all.Disabled = append(all.Disabled, gate{name})
		}
	}
	return config("FeatureGate", c.FeatureSet, struct {
		Gates []details `json:"featureGates"`
	}{[]details{all}})
}

// Install stands in for the installer's file, which some operators still read.
func (c Config) Install() metav1.Object {
	var install struct {
		APIVersion   string `json:"apiVersion"`
		ControlPlane struct {
			Replicas int `json:"replicas"`
		} `json:"controlPlane"`
		Networking struct {
			Machines []PodRange `json:"machineNetwork,omitempty"`
		} `json:"networking"`
		Platform struct {
			None none `json:"none"`
		} `json:"platform"`
	}
	install.APIVersion, install.ControlPlane.Replicas = "v1", 1
	for _, cidr := range c.Machines {
		install.Networking.Machines = append(install.Networking.Machines, PodRange{CIDR: cidr})
	}
	text, _ := yaml.Marshal(install) // it holds only text and numbers
	return configMap(metav1.NamespaceSystem, "cluster-config-v1", "install-config", string(text))
}

// PullSecret is the cluster's. With none given, it has no credential.
func PullSecret(data []byte) metav1.Object {
	if len(data) == 0 {
		data = []byte(`{"auths":{}}`)
	}
	return secret(configNamespace, "pull-secret", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, data)
}

// TrustBundle is the ConfigMap of that name. With no CA it is deleted.
func TrustBundle(cas []byte) metav1.Object {
	return onlyIf(len(cas) > 0, configMap(configNamespace, TrustBundleName, v1beta1.CABundleKey, string(cas)))
}

// MirrorSets has one for digests and one for tags. Either is deleted if it has no rule.
func MirrorSets(all registry.Mirrors) []metav1.Object {
	type mirror struct {
		Source  string   `json:"source"`
		Mirrors []string `json:"mirrors,omitempty"`
		Policy  string   `json:"mirrorSourcePolicy,omitempty"`
	}
	type spec struct {
		Digests []mirror `json:"imageDigestMirrors,omitempty"`
		Tags    []mirror `json:"imageTagMirrors,omitempty"`
	}
	var digests, tags []mirror
	for _, r := range all {
		m := mirror{Source: r.Source, Mirrors: r.Mirrors}
		if r.NeverContactSource {
			m.Policy = "NeverContactSource"
		}
		if r.ByDigest {
			digests = append(digests, m)
		}
		if r.ByTag {
			tags = append(tags, m)
		}
	}
	// One that is called "cluster" could never be deleted.
	return []metav1.Object{
		onlyIf(digests != nil, newObject(configVersion, "ImageDigestMirrorSet", "hangar", spec{Digests: digests}, none{})),
		onlyIf(tags != nil, newObject(configVersion, "ImageTagMirrorSet", "hangar", spec{Tags: tags}, none{})),
	}
}

// Objects are the Ingress config and the first router, which the ingress operator of a hosted cluster does not
// make. The router is made once, and is then the cluster's administrator's.
func (i Ingress) Objects() []metav1.Object {
	type publishing struct {
		Type string `json:"type"`
	}
	router := newObject("operator.openshift.io/v1", "IngressController", "default", struct {
		Domain     string     `json:"domain"`
		Publishing publishing `json:"endpointPublishingStrategy"`
	}{i.Domain, publishing{"HostNetwork"}}, none{})
	router.Namespace = "openshift-ingress-operator"
	router.Annotations = map[string]string{"release.openshift.io/create-only": "true"}
	return []metav1.Object{config("Ingress", i, none{}), router}
}
