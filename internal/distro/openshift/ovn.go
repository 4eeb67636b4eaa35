package openshift

import (
	_ "embed" // for the objects that are plain data
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

const (
	// OVNNamespace is what the network operator takes for the management side.
	OVNNamespace = "openshift-network-control-plane"

	networkOperatorNamespace = "openshift-network-operator"
	networkOperator          = "network-operator"
	ovnOwnName               = "hangar"
	ovnKubeconfigDir         = "/var/run/hangar"
)

var (
	//go:embed ovn.yaml
	ovnPlain string
	//go:embed multus.yaml
	multusPlain string
)

// OVN is what a cluster needs for OVN-Kubernetes, which the network operator deploys only in its HyperShift mode.
//
// In that mode it creates pods on the management side, from templates that it fills with the tenant's text. Those could
// mount the cluster's keys, so it is given the cluster itself as its management side.
type OVN struct {
	ClusterID string
	// API is where the nodes' pods reach the API server, and CA what they trust there.
	API netip.AddrPort
	CA  []byte
	// Audience is that of the API server's tokens.
	Audience string
	// Release and TokenMinter are images.
	Release, TokenMinter string
	// CloudCredentials are for the controller that gives nodes their egress IPs, or nil.
	CloudCredentials map[string][]byte
}

// AddTo gives a cluster's objects those of OVN-Kubernetes.
func (o OVN) AddTo(g *Guest) {
	g.Plain = append(g.Plain, ovnPlain, multusPlain)
	minter := secret(OVNNamespace, "service-network-admin-kubeconfig", corev1.SecretTypeServiceAccountToken,
		"kubeconfig", []byte(o.kubeconfig("/etc/kubernetes")))
	minter.Annotations = map[string]string{corev1.ServiceAccountNameKey: "token-minter"}
	g.Others = append(g.Others, o.operator(), o.controlPlane(), minter,
		secret(OVNNamespace, "root-ca", corev1.SecretTypeOpaque, "ca.crt", o.CA),
		configMap(networkOperatorNamespace, ovnOwnName, "kubeconfig", o.kubeconfig("/var/run/secrets/kubernetes.io/serviceaccount")))
	if o.CloudCredentials != nil {
		at := metav1.ObjectMeta{Namespace: OVNNamespace, Name: "cloud-network-config-controller-creds"}
		g.Others = append(g.Others, &corev1.Secret{TypeMeta: coreKind("Secret"), ObjectMeta: at, Data: o.CloudCredentials})
	}
}

// kubeconfig uses the files of a ServiceAccount in a directory.
func (o OVN) kubeconfig(dir string) string {
	return `apiVersion: v1
kind: Config
current-context: own
contexts: [{name: own, context: {cluster: own, user: own}}]
clusters: [{name: own, cluster: {server: "https://` + o.API.String() + `", certificate-authority: ` + dir + `/ca.crt}}]
users: [{name: own, user: {tokenFile: ` + dir + `/token}}]
`
}

// controlPlane has the fields that the operator reads.
func (o OVN) controlPlane() metav1.Object {
	var spec struct {
		ClusterID   string              `json:"clusterID"`
		Policy      string              `json:"controllerAvailabilityPolicy"`
		Tolerations []corev1.Toleration `json:"tolerations"`
		Networking  struct {
			API struct {
				Address string `json:"advertiseAddress"`
				Port    uint16 `json:"port"`
			} `json:"apiServer"`
		} `json:"networking"`
	}
	// Three replicas would insist on three zones.
	spec.ClusterID, spec.Policy = o.ClusterID, string(v1beta1.SingleReplica)
	spec.Networking.API.Address, spec.Networking.API.Port = o.API.Addr().String(), o.API.Port()
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable} {
		spec.Tolerations = append(spec.Tolerations,
			corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	hcp := newObject("hypershift.openshift.io/v1beta1", "HostedControlPlane", ovnOwnName, spec, none{})
	hcp.Namespace = OVNNamespace
	hcp.Annotations = map[string]string{"hypershift.openshift.io/control-plane-priority-class": "system-cluster-critical"}
	return hcp
}

// operator amends the release's Deployment.
func (o OVN) operator() metav1.Object {
	const kubeconfig = ovnKubeconfigDir + "/kubeconfig"
	c := corev1.Container{
		Name: networkOperator,
		Command: []string{
			// The kubelet fills these in from the release's own variables.
			"env", "OVN_CONTROL_PLANE_IMAGE=$(OVN_IMAGE)", "SOCKS5_PROXY_IMAGE=$(OVN_IMAGE)",
			"/usr/bin/cluster-network-operator", "start", "--listen=0.0.0.0:9104", "--namespace=" + networkOperatorNamespace,
			"--kubeconfig=" + kubeconfig, "--extra-clusters=management=" + kubeconfig,
		},
		VolumeMounts: []corev1.VolumeMount{{Name: ovnOwnName, MountPath: ovnKubeconfigDir}},
	}
	env := map[string]string{
		"HYPERSHIFT":               "true",
		"HOSTED_CLUSTER_NAME":      ovnOwnName,
		"HOSTED_CLUSTER_NAMESPACE": OVNNamespace,
		"OPENSHIFT_RELEASE_IMAGE":  o.Release,
		"TOKEN_MINTER_IMAGE":       o.TokenMinter,
		"TOKEN_AUDIENCE":           o.Audience,
		"RUN_AS_USER":              "1001",
		// It is for the webhook that is turned off. The usual one is empty until there is a network.
		"CA_CONFIG_MAP":     "kube-root-ca.crt",
		"CA_CONFIG_MAP_KEY": "ca.crt",
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: env[name]})
	}
	files := corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: ovnOwnName}}
	var spec struct {
		Template corev1.PodTemplateSpec `json:"template"`
	}
	spec.Template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{c},
		Volumes:    []corev1.Volume{{Name: ovnOwnName, VolumeSource: corev1.VolumeSource{ConfigMap: &files}}},
	}
	deployment := newObject("apps/v1", "Deployment", networkOperator, spec, none{})
	deployment.Namespace = networkOperatorNamespace
	deployment.Annotations = map[string]string{manifests.AmendsAnnotation: manifests.OfRelease}
	return deployment
}
