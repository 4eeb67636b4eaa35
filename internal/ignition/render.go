package ignition

import (
	"encoding/json"
	"fmt"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/statefile"
)

// Render returns what all of a pool's nodes get. pool is its namespace and name.
func Render(c Config, pool string) (igntypes.Config, error) {
	config := igntypes.Config{Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()}}
	kubelet, err := json.Marshal(kubeletConfiguration(c.Cluster))
	if err != nil {
		return config, err
	}
	files := []igntypes.File{file(CAFile, 0o644, c.Cluster.ServingCA), file(clientCAFile, 0o644, c.Cluster.ClientCA), file(KubeletFile, 0o644, kubelet)}
	for i, own := range c.Custom.Kubelet {
		files = append(files, file(fmt.Sprintf("%s/50-custom-%03d.conf", KubeletDropIns, i), 0o644, canonical(own)))
	}
	if len(c.Cluster.PullSecret) > 0 {
		files = append(files, file(PullSecretFile, 0o600, c.Cluster.PullSecret))
	}
	if len(c.Cluster.TrustBundle) > 0 {
		// Programs in Go read the first folder as it is. Red Hat's systems take in the second at boot.
		files = append(files, file(TrustFile, 0o644, c.Cluster.TrustBundle), file("/etc/pki/ca-trust/source/anchors/hangar.crt", 0o644, c.Cluster.TrustBundle))
	}
	mirrors := slices.Concat(c.Cluster.Mirrors, c.Custom.Mirrors)
	forMirrors, err := mirrorFiles(mirrors)
	if err != nil {
		return config, err
	}
	environment := c.Cluster.Proxy.environment()
	if len(environment) > 0 {
		files = append(files, file(ProxyFile, 0o600, environmentFile(environment)))
	}
	config.Storage.Files, config.Systemd.Units = append(files, forMirrors...), units(len(environment) > 0)
	if keys := c.Cluster.SSHKeys; len(keys) > 0 {
		core := igntypes.PasswdUser{Name: SSHUser}
		for _, key := range keys {
			core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, igntypes.SSHAuthorizedKey(key))
		}
		config.Passwd.Users = []igntypes.PasswdUser{core}
	}
	if config, err = c.Custom.mergeInto(config); err != nil {
		return config, err
	}

	settings := Settings{
		Hash: c.Hash(), Pool: pool, API: c.Cluster.API, Ignition: c.Cluster.Ignition, KubeletVersion: c.Kubelet.Version,
		Shape: c.Shape(), Trust: c.Cluster.Trust(), Issuer: c.Cluster.Issuer,
		Forwards:   c.Cluster.forwards(),
		PodNetwork: c.Cluster.PodNetwork, Mirrors: mirrors, Environment: environment,
	}
	for _, entry := range Entries(config) {
		settings.Paths = append(settings.Paths, entry.Path)
	}
	for _, u := range config.Systemd.Units {
		if u.Enabled != nil && *u.Enabled {
			settings.Units = append(settings.Units, u.Name)
		}
	}
	encoded, err := statefile.Encode(settings)
	config.Storage.Files = append(config.Storage.Files, file(SettingsFile, 0o600, encoded))
	return config, err
}

// A Delivery is what one fetch adds to its pool's configuration. None of it rolls a node.
type Delivery struct {
	// Kubelet and Agent are the SHA-256 of programs that the server has. Agent may be empty.
	Kubelet, Agent string
	// Authorization, if the fetch had one, opens the programs too.
	Authorization string
	// BootstrapToken is for a machine that is yet to join.
	BootstrapToken string
	// Taints are on a node from the moment it registers.
	Taints []corev1.Taint
}

// DeliveredPaths are the files that a Delivery may add.
func DeliveredPaths() []string {
	return []string{KubeletProgram, AgentProgram, BootstrapFile, taintsFile}
}

const taintsFile = KubeletDropIns + "/20-taints.conf"

// Payload completes a rendered configuration, which it leaves as it is.
func (d Delivery) Payload(rendered igntypes.Config, c Cluster) ([]byte, error) {
	taints, err := json.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Taints          []corev1.Taint `json:"registerWithTaints,omitempty"`
	}{KubeletKind(), d.Taints})
	files := append(slices.Clone(rendered.Storage.Files), file(taintsFile, 0o644, taints), d.program(c, KubeletProgram, d.Kubelet))
	if d.Agent != "" {
		files = append(files, d.program(c, AgentProgram, d.Agent))
	}
	if d.BootstrapToken != "" && err == nil {
		const name = "bootstrap"
		var kubeconfig []byte
		kubeconfig, err = yaml.Marshal(clientcmdv1.Config{
			APIVersion: "v1", Kind: "Config", CurrentContext: name,
			Clusters:  []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{Server: "https://" + c.API, CertificateAuthority: CAFile}}},
			AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{Token: d.BootstrapToken}}},
			Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		})
		files = append(files, file(BootstrapFile, 0o600, kubeconfig))
	}
	if rendered.Storage.Files = files; err != nil {
		return nil, err
	}
	return json.Marshal(rendered)
}

func (d Delivery) program(c Cluster, at, sha256 string) igntypes.File {
	f := file(at, 0o755, nil)
	f.Contents = igntypes.Resource{Source: new("https://" + c.Ignition + ProgramsPath + sha256), Verification: igntypes.Verification{Hash: new("sha256-" + sha256)}}
	if d.Authorization != "" {
		f.Contents.HTTPHeaders = igntypes.HTTPHeaders{{Name: "Authorization", Value: &d.Authorization}}
	}
	return f
}

func file(at string, mode int, data []byte) igntypes.File {
	return igntypes.File{Node: igntypes.Node{Path: at, Overwrite: new(true)}, FileEmbedded1: igntypes.FileEmbedded1{Mode: &mode, Contents: Inline(data)}}
}

// KubeletKind heads the kubelet's configuration and each of its drop-ins.
func KubeletKind() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: kubeletv1.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"}
}

func kubeletConfiguration(c Cluster) kubeletv1.KubeletConfiguration {
	return kubeletv1.KubeletConfiguration{
		TypeMeta: KubeletKind(),
		Authentication: kubeletv1.KubeletAuthentication{
			X509:      kubeletv1.KubeletX509Authentication{ClientCAFile: clientCAFile},
			Anonymous: kubeletv1.KubeletAnonymousAuthentication{Enabled: new(false)},
			Webhook:   kubeletv1.KubeletWebhookAuthentication{Enabled: new(true)},
		},
		Authorization: kubeletv1.KubeletAuthorization{Mode: kubeletv1.KubeletAuthorizationModeWebhook},
		ClusterDNS:    []string{c.DNS.String()}, ClusterDomain: "cluster.local",
		RotateCertificates: true, ServerTLSBootstrap: true,
		SerializeImagePulls: new(false),
		// The usual folder is under /usr, which is read-only on the systems that run Ignition.
		VolumePluginDir: KubeletDir + "/volume-plugins",
	}
}
