package openshift

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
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
	// OpenStack has the cluster told that platform, and not None.
	OpenStack bool `json:"openStack,omitempty"`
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

const (
	configVersion    = "config.openshift.io/v1"
	configNamespace  = "openshift-config"
	managedNamespace = "openshift-config-managed"
)

// config is the one object of a kind in OpenShift's config API.
func config[Spec, Status any](kind string, spec Spec, status Status) metav1.Object {
	return newObject(configVersion, kind, "cluster", spec, status)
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

// ImagesTrusting is that config for the cluster itself, with the CAs of some registries by their hosts.
func (c Config) ImagesTrusting(cas map[string][]byte) []metav1.Object {
	spec := struct {
		Image `json:",inline"`
		CAs   corev1.LocalObjectReference `json:"additionalTrustedCA,omitzero"`
	}{Image: c.Image}
	if len(cas) == 0 {
		return []metav1.Object{config("Image", spec, none{})}
	}
	spec.CAs.Name = "hangar-registry-cas"
	copied := configMap(configNamespace, spec.CAs.Name, "", "")
	clear(copied.Data)
	for host, ca := range cas {
		copied.Data[host] = string(ca)
	}
	return []metav1.Object{copied, config("Image", spec, none{})}
}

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

// SamplesPullSecret is a copy of the cluster's, with which the release's own ImageStreams are imported.
func SamplesPullSecret(data []byte) metav1.Object {
	copied := PullSecret(data)
	copied.Namespace = "openshift"
	return copied
}

// PullSecret is the cluster's. With none given, it has no credential.
func PullSecret(data []byte) *corev1.Secret {
	if len(data) == 0 {
		data = []byte(`{"auths":{}}`)
	}
	return secret(configNamespace, "pull-secret", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, data)
}

// TrustBundle is the ConfigMap of that name. With no CA it is deleted.
func TrustBundle(cas []byte) metav1.Object {
	return onlyIf(len(cas) > 0, configMap(configNamespace, TrustBundleName, v1beta1.CABundleKey, string(cas)))
}

// A mirror set that is called "cluster" could never be deleted.
const mirrorSetName = "hangar"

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
	return []metav1.Object{
		onlyIf(digests != nil, newObject(configVersion, "ImageDigestMirrorSet", mirrorSetName, spec{Digests: digests}, none{})),
		onlyIf(tags != nil, newObject(configVersion, "ImageTagMirrorSet", mirrorSetName, spec{Tags: tags}, none{})),
	}
}

// Object is the Ingress config.
func (i Ingress) Object() metav1.Object { return config("Ingress", i, none{}) }

// Object is the OperatorHub config.
func (h OperatorHub) Object() metav1.Object { return config("OperatorHub", h, none{}) }

// APIServer tells the operators which TLS versions to serve.
func APIServer(profile *v1beta1.TLSSecurityProfile) metav1.Object {
	profile = profile.DeepCopy()
	// OpenShift wants the empty block that goes with the type.
	switch ptr.Deref(profile, v1beta1.TLSSecurityProfile{}).Type {
	case "Old":
		profile.Old = &v1beta1.Empty{}
	case "Intermediate":
		profile.Intermediate = &v1beta1.Empty{}
	case "Modern":
		profile.Modern = &v1beta1.Empty{}
	}
	return config("APIServer", struct {
		TLS *v1beta1.TLSSecurityProfile `json:"tlsSecurityProfile,omitempty"`
	}{profile}, none{})
}

// Installer says who made the cluster, for telemetry and support.
func Installer(version string) metav1.Object {
	installer := configMap(configNamespace, "openshift-install", "invoker", "hangar")
	installer.Data["version"] = version
	return createOnly(installer)
}

// KubeletCAs are those by which monitoring knows the kubelets.
func KubeletCAs(cas []byte) metav1.Object {
	return configMap(managedNamespace, "kubelet-serving-ca", v1beta1.CABundleKey, string(cas))
}
