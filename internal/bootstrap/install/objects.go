// Package install puts Hangar on a Kubernetes cluster, takes it off again, and is what runs in its pods there.
package install

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/teams"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/operator"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

// Settings are what an installation remembers from one `install` to the next.
type Settings struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
	// Registry serves every pull of the management side.
	Registry registry.Settings `json:"registry,omitzero"`
	// AllowedReleases, if not empty, lists all that clusters may run.
	AllowedReleases []string `json:"allowedReleases,omitempty"`
	kube.Addressing
	SkipProbes     bool               `json:"skipProbes,omitempty"`
	GatewayService corev1.ServiceType `json:"gatewayService"`
	PrivateRanges  []netip.Prefix     `json:"privateRanges,omitempty"`
	// PriorityClass, if set, is that of the pods that run a release's binaries.
	PriorityClass string `json:"priorityClass,omitempty"`
	// AllowedEgress has the ranges that a spec may open to its control plane.
	AllowedEgress []netip.Prefix `json:"allowedEgress,omitempty"`
	// BackupRecipients are public keys. The private ones never reach the cluster.
	BackupRecipients backup.DefaultRecipients `json:"backupRecipients,omitzero"`
	BackupDefaults   backup.Defaults          `json:"backupDefaults,omitzero"`
	Standbys         standby.Settings         `json:"standbys,omitzero"`
}

// PlaceholderImage stands for Hangar's image in the Kustomize base.
const PlaceholderImage = "hangar"

// Defaults are those of a first installation.
func Defaults() Settings { return Settings{Replicas: 2, GatewayService: corev1.ServiceTypeNodePort} }

// The names of what is installed.
const (
	Operator = "hangar-operator"
	// TeamRole is bound in a namespace to those who manage its clusters.
	TeamRole = teams.ManagerRole

	settingsName, settingsKey = "hangar-settings", "settings.json"
	pullSecretName            = "hangar-pull-secret"
	storeDir                  = "/var/lib/hangar"
	managedByLabel, hangar    = "app.kubernetes.io/managed-by", "hangar"

	metricsPort, healthPort, gatewayPort = 8080, 8081, 8443
)

func clusterWide(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{managedByLabel: hangar}}
}

func named(name string) metav1.ObjectMeta {
	m := clusterWide(name)
	m.Namespace = kube.Namespace
	return m
}

// Pods picks those of the operator or the gateway.
func Pods(name string) map[string]string { return map[string]string{"app.kubernetes.io/name": name} }

// Objects are all of an installation but the CRDs, in the order in which they are applied.
func Objects(s Settings) ([]client.Object, error) {
	encoded, err := statefile.Encode(s)
	if err != nil {
		return nil, err
	}
	roles, err := operatorRoles()
	if err != nil {
		return nil, err
	}
	namespace := &corev1.Namespace{ObjectMeta: clusterWide(kube.Namespace)}
	namespace.Labels[v1beta1.PodSecurityLabel] = "restricted"
	own := []client.Object{
		&corev1.Secret{ObjectMeta: named(settingsName), Data: map[string][]byte{settingsKey: encoded}},
		&corev1.Secret{
			ObjectMeta: named(pullSecretName),
			Type:       corev1.SecretTypeDockerConfigJson,
			Data:       map[string][]byte{corev1.DockerConfigJsonKey: s.Registry.Credentials.PullSecret()},
		},
		service(Operator, port("ignition", kube.IgnitionPort, kube.IgnitionPort), port("metrics", metricsPort, metricsPort)),
		gatewayService(s),
		networkPolicy(),
		&policyv1.PodDisruptionBudget{ObjectMeta: named(Operator), Spec: kube.Budget(Pods(Operator))},
		operatorPods(s, encoded),
	}
	objects := slices.Concat(
		[]client.Object{namespace}, priorityClasses(), operator.Policies(), roles, otherRoles(), own,
		gatewayPods(s, s.GatewayService == corev1.ServiceTypeNodePort),
	)
	for _, object := range objects {
		kind, err := apiutil.GVKForObject(object, scheme())
		if err != nil {
			return nil, err
		}
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	return objects, nil
}

// operatorPods restart when the encoded settings change.
func operatorPods(s Settings, encoded []byte) *appsv1.Deployment {
	d := deployment(Operator, s, "operator", "--enable-leader-election", fmt.Sprint("--metrics-addr=:", metricsPort))
	pod := &d.Spec.Template
	pod.Annotations = map[string]string{"hangar.dev/settings": fmt.Sprintf("%.8x", sha256.Sum256(encoded))}
	pod.Spec.Volumes = []corev1.Volume{
		{Name: "store", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}
	c := &pod.Spec.Containers[0]
	c.Ports = []corev1.ContainerPort{{Name: "metrics", ContainerPort: metricsPort}}
	c.VolumeMounts = []corev1.VolumeMount{{Name: "store", MountPath: storeDir}}
	c.Env = []corev1.EnvVar{
		{Name: podVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
		{Name: "TMPDIR", Value: storeDir},
	}
	c.Resources.Requests[corev1.ResourceMemory] = resource.MustParse("150Mi")
	return d
}

func gatewayService(s Settings) *corev1.Service {
	front := service(kube.Gateway, port("tls", 443, gatewayPort))
	// The runtime caches what has that label.
	front.Labels[kube.PlaneLabel] = kube.GatewayID
	front.Spec.Type = s.GatewayService
	// That keeps each client's address, for allowedCIDRBlocks.
	front.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	return front
}

func networkPolicy() *networkingv1.NetworkPolicy {
	ports := kube.Ports(corev1.ProtocolTCP, kube.IgnitionPort, metricsPort, gatewayPort, kube.FirstInterceptPort)
	ports[len(ports)-1].EndPort = new(int32(kube.LastInterceptPort))
	return &networkingv1.NetworkPolicy{ObjectMeta: named(hangar), Spec: networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{Ports: ports}},
	}}
}

// gatewayPods has one on every node if clients may come to any: a Service that keeps their address
// answers only where it has a pod. A load balancer finds those nodes itself.
func gatewayPods(s Settings, everywhere bool) []client.Object {
	d := deployment(kube.Gateway, s, "internal", "name-gateway")
	d.Spec.Template.Labels[kube.PlaneLabel] = kube.GatewayID
	if !everywhere {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: named(kube.Gateway), Spec: kube.Budget(Pods(kube.Gateway))}
		return []client.Object{budget, d}
	}
	d.Spec.Template.Spec.Affinity = nil
	surge := &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromString("25%")), MaxUnavailable: new(intstr.FromInt32(0))}
	return []client.Object{&appsv1.DaemonSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.DaemonSetSpec{
		Selector:       d.Spec.Selector,
		Template:       d.Spec.Template,
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: surge},
	}}}
}

func port(name string, number, target int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: number, TargetPort: intstr.FromInt32(target)}
}

func service(name string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{Selector: Pods(name), Ports: ports}}
}

func probe(path string, period, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(healthPort)}},
		PeriodSeconds:    period,
		FailureThreshold: failures,
		TimeoutSeconds:   5,
	}
}

func deployment(name string, s Settings, args ...string) *appsv1.Deployment {
	container := corev1.Container{
		Name:            hangar,
		Image:           s.Image,
		Command:         []string{v1beta1.HangarProgram},
		Args:            args,
		SecurityContext: kube.Restricted(),
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("20m"),
			corev1.ResourceMemory: resource.MustParse("40Mi"),
		}},
		StartupProbe:             probe(health.ReadyPath, 1, 300),
		ReadinessProbe:           probe(health.ReadyPath, 10, 3),
		LivenessProbe:            probe(health.LivePath, 20, 3),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Replicas: &s.Replicas,
		Selector: &metav1.LabelSelector{MatchLabels: Pods(name)},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: Pods(name)}, Spec: corev1.PodSpec{
			ServiceAccountName: name,
			PriorityClassName:  kube.Priority,
			Affinity:           kube.Apart(Pods(name)),
			ImagePullSecrets:   []corev1.LocalObjectReference{{Name: pullSecretName}},
			// The image names its user, and OpenShift assigns one.
			SecurityContext: kube.RestrictedPod(),
			Containers:      []corev1.Container{container},
		}},
	}}
}

// Render writes objects as one YAML file.
func Render(objects []client.Object) ([]byte, error) {
	var documents [][]byte
	for _, object := range objects {
		plain, err := kube.Declared(object)
		if err != nil {
			return nil, err
		}
		document, err := yaml.Marshal(plain)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
