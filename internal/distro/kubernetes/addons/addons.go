// Package addons is the payload of the built-in release: what workers need in order to run pods.
package addons

import (
	"bytes"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

// The capabilities, one for each add-on.
const (
	KubeProxy         = "KubeProxy"
	CoreDNS           = "CoreDNS"
	KonnectivityAgent = "KonnectivityAgent"
	PodNetwork        = "PodNetwork"
)

// Facts is the ConfigMap in kube-system from which any payload's pods can learn about their
// cluster. The others are its keys.
const (
	Facts             = "hangar-cluster"
	AdvertisedAddress = "advertiseAddress"
	AdvertisedPort    = "apiPort"
	TunnelPort        = "konnectivityPort"
	ClusterCIDR       = "clusterCIDR"
	ServiceCIDR       = "serviceCIDR"
)

// Images has the repository and tag of each component that is not part of Kubernetes itself.
func Images() map[string]string {
	return map[string]string{"coredns": "coredns/coredns:v1.12.1", KonnectivityAgentName: "kas-network-proxy/proxy-agent:v0.35.0"}
}

// Files are the manifests by name. They are templates in which only images are filled in, so a
// release that is built from this one can bring images of its own.
func Files() map[string][]byte {
	files := map[string][]byte{}
	for capability, objects := range map[string][]object{KubeProxy: kubeProxy(), CoreDNS: coreDNS(), KonnectivityAgent: konnectivityAgent(), PodNetwork: podNetwork()} {
		var documents [][]byte
		for _, o := range objects {
			annotations := map[string]string{"include.release.openshift.io/ibm-cloud-managed": "true", "capability.openshift.io/name": capability}
			maps.Copy(annotations, o.GetAnnotations())
			o.SetAnnotations(annotations)
			document, err := yaml.Marshal(o)
			if err != nil {
				panic(err) // the objects are constants
			}
			documents = append(documents, document)
		}
		files["0000_70_"+strings.ToLower(capability)+"_all.yaml"] = bytes.Join(documents, []byte("---\n"))
	}
	return files
}

type object = metav1.Object

func image(component string) string { return "{{index .Images `" + component + "`}}" }

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
}

func coreKind(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func serviceAccount(name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{TypeMeta: coreKind("ServiceAccount"), ObjectMeta: named(name)}
}

// settings is a ConfigMap that is made once, and is then the cluster's administrator's to edit.
func settings(name, key, text string) *corev1.ConfigMap {
	c := &corev1.ConfigMap{TypeMeta: coreKind("ConfigMap"), ObjectMeta: named(name), Data: map[string]string{key: text}}
	c.Annotations = map[string]string{"release.openshift.io/create-only": "true"}
	return c
}

func configMapVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
}

// ClusterRole is one with its kind filled in.
func ClusterRole(name string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"}, ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
}

// Binding gives a user, a group or a ServiceAccount of kube-system a ClusterRole.
func Binding(name, role, kind, subject string) *rbacv1.ClusterRoleBinding {
	to := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: kind, Name: subject}
	if kind == rbacv1.ServiceAccountKind {
		to.APIGroup, to.Namespace = "", metav1.NamespaceSystem
	}
	return &rbacv1.ClusterRoleBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{to},
	}
}

// onEveryNode runs a pod on each node, whatever its taints. A cluster with no nodes then has no pod waiting.
func onEveryNode(name, app string, pod corev1.PodSpec) *appsv1.DaemonSet {
	selector := map[string]string{"k8s-app": app}
	pod.ServiceAccountName, pod.PriorityClassName = name, "system-node-critical"
	pod.NodeSelector, pod.Tolerations = map[string]string{corev1.LabelOSStable: "linux"}, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return &appsv1.DaemonSet{
		TypeMeta: metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "DaemonSet"}, ObjectMeta: named(name),
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: pod},
		},
	}
}

func fact(variable, key string) corev1.EnvVar {
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: Facts}, Key: key}}}
}

// directAPI goes round the kubernetes Service, which works only once kube-proxy does. A connection made before that hangs for half a minute.
func directAPI() []corev1.EnvVar {
	return []corev1.EnvVar{fact("KUBERNETES_SERVICE_HOST", AdvertisedAddress), fact("KUBERNETES_SERVICE_PORT", AdvertisedPort)}
}

func podField(variable, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}}}
}

func requests(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}}
}

func unprivileged(keep ...corev1.Capability) *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser: new(int64(65532)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: keep},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func probe(host string, port int32, path string, period int32) *corev1.Probe {
	return &corev1.Probe{PeriodSeconds: period, TimeoutSeconds: 5, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: host, Port: intstr.FromInt32(port), Path: path}}}
}
