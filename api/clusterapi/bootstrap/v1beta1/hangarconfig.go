package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hypershiftv1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// HangarConfig gives one Machine the bootstrap data with which it joins a HangarControlPlane.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels['cluster\.x-k8s\.io/cluster-name']`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type HangarConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// How the machine is configured.
	// +kubebuilder:default={}
	Spec HangarConfigSpec `json:"spec,omitzero"`
	// Whether its bootstrap data is there.
	Status HangarConfigStatus `json:"status,omitzero"`
}

// HangarConfigList is a list of HangarConfigs.
//
// +kubebuilder:object:root=true
type HangarConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []HangarConfig `json:"items"`
}

// HangarConfigSpec has those fields of a NodePool that are about one machine. It is read once.
type HangarConfigSpec struct {
	// The form of the bootstrap data. Ignition for OpenShift, and otherwise cloud-config, if unset.
	Format hypershiftv1.BootstrapFormat `json:"format,omitempty"`
	// The workers' release. If unset, the control plane's if that has the Machine's version, and otherwise the built-in one.
	Release *hypershiftv1.Release `json:"release,omitempty"`
	// The machine's architecture.
	// +kubebuilder:default=amd64
	// +kubebuilder:validation:Enum=amd64;arm64;ppc64le
	Arch string `json:"arch,omitempty"`
	// ConfigMaps whose key config holds machine configuration.
	// +kubebuilder:validation:MaxItems=10
	Config []corev1.LocalObjectReference `json:"config,omitempty"`
	// Labels of the node.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// Taints of the node.
	// +kubebuilder:validation:MaxItems=50
	Taints []hypershiftv1.Taint `json:"taints,omitempty"`
}

// HangarConfigStatus is what Cluster API's contract asks for.
type HangarConfigStatus struct {
	// How far it has come.
	Initialization Initialization `json:"initialization,omitzero"`
	// The Secret with the bootstrap data.
	DataSecretName string `json:"dataSecretName,omitempty"`
	// Ready and Paused.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Initialization says whether there is bootstrap data.
type Initialization struct {
	// True once the Secret exists.
	DataSecretCreated bool `json:"dataSecretCreated,omitempty"`
}

// PoolLabel is on a HangarConfig and on the NodePool that serves its machine. It has that pool's name.
const PoolLabel = "hangar.dev/bootstrap-pool"

// HangarConfigTemplate is what a MachineDeployment makes HangarConfigs from.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:resource:categories=cluster-api
type HangarConfigTemplate struct {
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

// Template is a HangarConfig that is yet to be made.
type Template struct {
	// Its labels and annotations.
	Metadata clusterv1.ObjectMeta `json:"metadata,omitzero"`
	// Its spec.
	// +kubebuilder:default={}
	Spec HangarConfigSpec `json:"spec,omitzero"`
}

// HangarConfigTemplateList is a list of HangarConfigTemplates.
//
// +kubebuilder:object:root=true
type HangarConfigTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []HangarConfigTemplate `json:"items"`
}
