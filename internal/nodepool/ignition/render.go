package ignition

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// Rendered is what all of a pool's nodes get.
type Rendered struct {
	igntypes.Config
	// These say where its kubelet looks for two of a Delivery's files, and what only a machine that joins gets.
	bootstrapFile, taintsFile string
	firstBoot                 []igntypes.File
	enablingLinks             []igntypes.Link
}

// Render is for a pool of plain Kubernetes. pool is its namespace and name.
func Render(c Config, pool string) (Rendered, error) {
	config, err := render(c, pool)
	return Rendered{
		Config:        config,
		bootstrapFile: BootstrapFile,
		taintsFile:    taintsFile,
		enablingLinks: enablingLinks(config.Systemd.Units),
	}, err
}

func render(c Config, pool string) (igntypes.Config, error) {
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
	if c.Cluster.RunsOperators {
		// The network operator starts before any Service works.
		host, port, _ := net.SplitHostPort(c.Cluster.API)
		variables := []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
		files = append(files, file("/etc/kubernetes/apiserver-url.env", 0o644, environmentFile(variables)))
	}
	if len(c.Cluster.TrustBundle) > 0 {
		// Programs in Go read the first directory as it is. Red Hat's systems take in the second at boot.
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
	config.Passwd.Users = c.Cluster.Users()
	if config, err = c.Custom.mergeInto(config); err != nil {
		return config, err
	}

	settings := c.settings(pool)
	settings.Mirrors, settings.Environment, settings.FeatureGates = mirrors, environment, c.Kubelet.FeatureGates
	return withSettings(config, settings)
}

func (c Config) settings(pool string) Settings {
	return Settings{
		Hash: c.Hash(), Pool: pool, API: c.Cluster.API, Ignition: c.Cluster.Ignition, KubeletVersion: c.Kubelet.Version,
		Shape: c.Shape(), Trust: c.Cluster.Trust(), Issuer: c.Cluster.Issuer, Forwards: c.Cluster.forwards(),
		PodNetwork: c.Cluster.PodNetwork, AlwaysTunnel: c.Cluster.AlwaysTunnel,
	}
}

// withSettings adds the agent's file, which lists all else that a configuration has.
func withSettings(config igntypes.Config, settings Settings) (igntypes.Config, error) {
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
		// The usual directory is under /usr, which is read-only on the systems that run Ignition.
		VolumePluginDir: KubeletDir + "/volume-plugins",
	}
}
