// Package openshift declares, as typed values, the objects that an OpenShift cluster needs beside its
// release's manifests. In a standalone cluster the installer and the control plane's own operators make them.
package openshift

import (
	_ "embed" // for the objects that are plain data

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The capabilities that the control plane's components have to know of.
const (
	Build            = "Build"
	DeploymentConfig = "DeploymentConfig"
	ImageRegistry    = "ImageRegistry"
	Storage          = "Storage"
)

// The namespaces that the controllers keep their accounts and leases in.
const (
	InfraNamespace             = "openshift-infra"
	ControllerManagerNamespace = "openshift-controller-manager"
	PolicyControllerNamespace  = "openshift-kube-controller-manager"
	RouteControllerNamespace   = "openshift-route-controller-manager"
)

// ControlPlaneNamespaces are those that a standalone cluster gets from its installer or its control plane's own
// operators. A release's manifests put objects into them without making them.
func ControlPlaneNamespaces() []string {
	return []string{
		"openshift", InfraNamespace, ControllerManagerNamespace, PolicyControllerNamespace,
		"openshift-apiserver", "openshift-authentication", "openshift-cloud-controller-manager", "openshift-etcd",
		"openshift-ingress", "openshift-kube-apiserver", "openshift-kube-scheduler", RouteControllerNamespace,
	}
}

// User is who one of the control plane's components is to the API server.
func User(program string) string { return "system:" + program }

// Lease names the one that a controller holds while it leads.
func Lease(program string) string { return program + "-lock" }

// NeededDefinitions are the CRDs without which the control plane does not work, in the order in which they are
// made. The API server cannot even make its own role bindings before it has the first.
func NeededDefinitions() []string {
	return []string{
		"rolebindingrestrictions.authorization.openshift.io", "clusterresourcequotas.quota.openshift.io",
		"securitycontextconstraints.security.openshift.io",
		"rangeallocations.security.internal.openshift.io", "infrastructures.config.openshift.io",
		"ingresses.config.openshift.io",
	}
}

// A Guest is all that Hangar keeps in one cluster.
type Guest struct {
	// Foundation has to be there, in this order, before OpenShift's own components start.
	Foundation []metav1.Object
	// Kubeadmin tells the one in Foundation from any other, and is "" if there is none.
	Kubeadmin string
	// Others go in with the payload, and so do those in the YAML of Plain. Any is left out if the payload lacks its CRD or its
	// namespace.
	Others []metav1.Object
	Plain  []string
}

// Plain has the objects that are the same in every cluster, as YAML.
//
//go:embed objects.yaml
var Plain string

// object is one of a kind that has no Go type here.
type object[Spec, Status any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

type none struct{}

func newObject[Spec, Status any](apiVersion, kind, name string, spec Spec, status Status) *object[Spec, Status] {
	return &object[Spec, Status]{
		metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, metav1.ObjectMeta{Name: name}, spec, status,
	}
}

func coreKind(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func configMap(namespace, name, key, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   coreKind("ConfigMap"),
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       map[string]string{key: value},
	}
}

func secret(namespace, name string, kind corev1.SecretType, key string, value []byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   coreKind("Secret"),
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Type:       kind,
		Data:       map[string][]byte{key: value},
	}
}

// onlyIf has an object deleted, in a payload's own way, unless it is wanted.
func onlyIf(wanted bool, o metav1.Object) metav1.Object {
	if !wanted {
		o.SetAnnotations(map[string]string{"release.openshift.io/delete": "true"})
	}
	return o
}

// Namespaces are those that the controllers need.
func Namespaces() (all []metav1.Object) {
	for _, name := range []string{InfraNamespace, ControllerManagerNamespace, PolicyControllerNamespace, RouteControllerNamespace} {
		namespace := &corev1.Namespace{TypeMeta: coreKind("Namespace"), ObjectMeta: metav1.ObjectMeta{Name: name}}
		if name == InfraNamespace { // volumes are recycled there
			const key = "pod-security.kubernetes.io/"
			namespace.Labels = map[string]string{key + "enforce": "privileged", key + "audit": "privileged", key + "warn": "privileged"}
		}
		all = append(all, namespace)
	}
	return all
}
