package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hypershiftv1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// HangarControlPlane gives a Cluster its control plane, as a HostedCluster with the Cluster's name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].message`
type HangarControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// The desired state of the control plane.
	// +required
	Spec HangarControlPlaneSpec `json:"spec"`
	// The observed state of the control plane.
	Status HangarControlPlaneStatus `json:"status,omitzero"`
}

// HangarControlPlaneList is a list of HangarControlPlanes.
//
// +kubebuilder:object:root=true
type HangarControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []HangarControlPlane `json:"items"`
}

// HangarControlPlaneSpec has a HostedCluster's fields, and those that Cluster API reads.
//
// +kubebuilder:validation:XValidation:rule="has(self.version) || has(self.hostedClusterName)",message="version is required",fieldPath=".version"
// +kubebuilder:validation:XValidation:rule="has(self.hostedClusterName) == has(oldSelf.hostedClusterName) && (!has(self.hostedClusterName) || self.hostedClusterName == oldSelf.hostedClusterName)",message="hostedClusterName is immutable",fieldPath=".hostedClusterName"
type HangarControlPlaneSpec struct {
	// The version of Kubernetes, such as v1.34.3.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^v1\.[0-9]+\.[0-9]+$`
	Version string `json:"version,omitempty"`
	// Where clients reach the API server. Hangar sets it.
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
	// A HostedCluster that exists, and that this object only reports on. Hangar sets it for the machines of NodePools. Immutable.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	HostedClusterName string `json:"hostedClusterName,omitempty"`

	Settings `json:",inline"`
}

// Settings are the fields of the HostedCluster.
//
// +kubebuilder:validation:XValidation:rule="!has(self.platform) || self.platform.type == 'None'",message="the machines are Cluster API's: remove platform",fieldPath=".platform"
type Settings struct {
	// A release with that version of Kubernetes, in place of the built-in one.
	Release *hypershiftv1.Release `json:"release,omitempty"`
	// Settings that only Hangar has.
	Hangar hypershiftv1.HangarSpec `json:"hangar,omitzero"`

	hypershiftv1.ClusterSettings `json:",inline"`
}

// HangarControlPlaneStatus is what Cluster API's contract asks for.
type HangarControlPlaneStatus struct {
	// How far the first start has come.
	Initialization Initialization `json:"initialization,omitzero"`
	// True, since no Machine is part of the control plane.
	ExternalManagedControlPlane bool `json:"externalManagedControlPlane,omitempty"`
	// The version of Kubernetes that runs. During an upgrade it is the old one.
	Version string `json:"version,omitempty"`
	// The same, as a list.
	// +kubebuilder:validation:MaxItems=1
	// +listType=atomic
	Versions []clusterv1.StatusVersion `json:"versions,omitempty"`
	// The Secret with an administrator's kubeconfig, under the key kubeconfig.
	KubeConfig *corev1.LocalObjectReference `json:"kubeConfig,omitempty"`
	// The generation that this is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Available, RollingOut, Progressing, Degraded, Paused and Movable.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Initialization says how far the first start has come.
type Initialization struct {
	// True once the API server has been available.
	ControlPlaneInitialized bool `json:"controlPlaneInitialized,omitempty"`
}

// Movable is true when `clusterctl move` may go on. Until then it says what to do first.
const Movable = "Movable"

// Annotations of a HangarControlPlane.
const (
	// ClusterIDAnnotation has the clusterID of the HostedCluster, once that has held data. Unlike the status, it outlasts a move.
	ClusterIDAnnotation = "hangar.dev/cluster-id"
	// RestoredAnnotation is set to "true" by the user when the cluster has been restored where it is to be moved.
	RestoredAnnotation = "hangar.dev/restored-at-target"
)

// HangarControlPlaneTemplate is what a ClusterClass makes HangarControlPlanes from.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:resource:categories=cluster-api
type HangarControlPlaneTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// What it holds.
	// +required
	Spec TemplateSpec `json:"spec"`
}

// TemplateSpec holds a template.
type TemplateSpec struct {
	// The template.
	// +required
	Template Template `json:"template"`
}

// Template is a HangarControlPlane that is yet to be made.
type Template struct {
	// Its labels and annotations.
	Metadata clusterv1.ObjectMeta `json:"metadata,omitzero"`
	// Its spec.
	// +kubebuilder:default={}
	Spec Settings `json:"spec,omitzero"`
}

// HangarControlPlaneTemplateList is a list of HangarControlPlaneTemplates.
//
// +kubebuilder:object:root=true
type HangarControlPlaneTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []HangarControlPlaneTemplate `json:"items"`
}
