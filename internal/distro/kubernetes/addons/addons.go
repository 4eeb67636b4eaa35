// Package addons is the payload of the built-in release: what workers need in order to run pods.
package addons

import (
	"bytes"
	"embed"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// The capabilities, one for each add-on.
const (
	KubeProxy         = "KubeProxy"
	CoreDNS           = "CoreDNS"
	KonnectivityAgent = "KonnectivityAgent"
	PodNetwork        = "PodNetwork"

	ClusterVersion   = "ClusterVersion"
	MetricsServer    = "MetricsServer"
	NodeLoadBalancer = "NodeLoadBalancer"
	NodeStorage      = "NodeStorage"
)

// OnRequest lists those that are off by default.
func OnRequest() []string {
	return []string{ClusterVersion, MetricsServer, NodeLoadBalancer, NodeStorage}
}

// Capabilities lists them all, sorted. Unlike any other, these can be switched off after they have been on.
func Capabilities() []string {
	return slices.Sorted(slices.Values(append(OnRequest(), CoreDNS, KonnectivityAgent, KubeProxy, PodNetwork)))
}

// Is reports whether a capability is one of Hangar's own add-ons.
func Is(capability string) bool { return slices.Contains(Capabilities(), capability) }

// ClusterConfigMap is in kube-system, and tells any payload's pods about their cluster. The others are its keys.
const (
	ClusterConfigMap  = "hangar-cluster"
	AdvertisedAddress = "advertiseAddress"
	AdvertisedPort    = "apiPort"
	TunnelPort        = "konnectivityPort"
	ClusterCIDR       = "clusterCIDR"
	ServiceCIDR       = "serviceCIDR"
)

// DNSService is the Service in kube-system that gets the address at which kubelets look for names.
const DNSService = "kube-dns"

// The konnectivity server takes tokens of this ServiceAccount in kube-system, for this audience.
const (
	KonnectivityAgentName = "konnectivity-agent"
	KonnectivityAudience  = "system:konnectivity-server"
)

// MetricsServerName is that of its objects in kube-system, and its pods' label k8s-app. It leaves upstream's names to a
// user who installs their own. KubeletCAAnnotation gives its pods the CAs of the kubelets.
const (
	MetricsServerName   = "hangar-metrics-server"
	KubeletCAAnnotation = "hangar.dev/kubelet-ca"
)

// MetricsServerVersion is the newest that supports every version of Kubernetes that Hangar does.
const MetricsServerVersion = "v0.8.1"

// LoadBalancerConfigMap is in kube-system. Its one key lists the ports that no Service may take on the nodes.
const (
	LoadBalancerConfigMap = "hangar-node-load-balancer"
	ReservedPorts         = "reservedPorts"
)

// The image of a pod's sandbox. The container runtime picks the tag, and this is the one that a mirrored release has.
const (
	PauseRepository = "registry.k8s.io/pause"
	PauseTag        = "3.10.2"
)

// Images has the repository and tag of each component that is not part of Kubernetes itself.
func Images(kubernetesVersion string) map[string]string {
	return map[string]string{
		"coredns":             "coredns/coredns:" + kubeversion.SeriesOf(kubernetesVersion).CoreDNS,
		"metrics-server":      "metrics-server/metrics-server:" + MetricsServerVersion,
		KonnectivityAgentName: "kas-network-proxy/proxy-agent:v0.35.0",
	}
}

//go:embed manifests
var manifests embed.FS

// Files are the manifests by name. They are templates in which only images are filled in, so a release that is built
// from this one can bring images of its own.
func Files() map[string][]byte {
	files := map[string][]byte{}
	entries, _ := manifests.ReadDir("manifests") // it is embedded
	for _, entry := range entries {
		files[entry.Name()], _ = manifests.ReadFile("manifests/" + entry.Name())
	}
	return files
}

// TunnelAgent is the konnectivity agent from an OpenShift release's image, which does not start it by itself. That
// agent may be too old to count Leases.
func TunnelAgent(image string, command ...string) []metav1.Object {
	documents := bytes.Split(Files()["0000_70_konnectivityagent_all.yaml"], []byte("\n---\n"))
	account := decode[corev1.ServiceAccount](documents[0])
	agent := decode[appsv1.DaemonSet](documents[len(documents)-1])
	account.Annotations = nil
	agent.Annotations = nil

	container := &agent.Spec.Template.Spec.Containers[0]
	container.Image = image
	container.Command = command
	container.Args = slices.DeleteFunc(container.Args, func(arg string) bool {
		return strings.HasPrefix(arg, "--count-server-leases=") || strings.HasPrefix(arg, "--server-count-source=")
	})
	container.Args[slices.Index(container.Args, "--sync-interval=500ms")] = "--sync-interval=1s"
	container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool {
		return strings.HasPrefix(v.Name, "KUBERNETES_SERVICE_")
	})
	return []metav1.Object{account, agent}
}

// PodNetworkRights are those of that add-on, for a release that lacks its manifests.
func PodNetworkRights() []metav1.Object {
	documents := bytes.Split(Files()["0000_70_podnetwork_all.yaml"], []byte("\n---\n"))
	return []metav1.Object{decode[rbacv1.ClusterRole](documents[0]), decode[rbacv1.ClusterRoleBinding](documents[1])}
}

func decode[T any](document []byte) *T {
	object := new(T)
	if err := yaml.UnmarshalStrict(document, object); err != nil {
		panic(err) // the manifests are constants
	}
	return object
}
