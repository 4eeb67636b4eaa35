// Package v1alpha1 holds OpenShiftCluster, the short form of a cluster with one pool of workers.
//
// +kubebuilder:object:generate=true
// +kubebuilder:validation:Optional
// +groupName=hypershift.openshift.io
package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: v1beta1.GroupVersion.Group, Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &OpenShiftCluster{}, &OpenShiftClusterList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// OpenShiftCluster is the short form. It owns a HostedCluster and a NodePool of its own name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 200",message="metadata.name may be at most 200 characters, to leave room in the names of its Secrets"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version.desired.version`
// +kubebuilder:printcolumn:name="KubeConfig",type=string,JSONPath=`.status.kubeconfig.name`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].message`
type OpenShiftCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The desired state of the cluster.
	// +kubebuilder:default={}
	Spec OpenShiftClusterSpec `json:"spec,omitzero"`
	// The observed state of the cluster.
	Status OpenShiftClusterStatus `json:"status,omitzero"`
}

// OpenShiftClusterList is a list of OpenShiftClusters.
//
// +kubebuilder:object:root=true
type OpenShiftClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []OpenShiftCluster `json:"items"`
}

// OpenShiftClusterSpec is what the user asks for.
type OpenShiftClusterSpec struct {
	// The release of the control plane and of the first pool.
	Release Release `json:"release,omitzero"`
	// The size that the first pool starts with. Later, scale the NodePool.
	// +kubebuilder:validation:Minimum=0
	InitialComputeReplicas int32 `json:"initialComputeReplicas,omitempty"`
	// The Services' range. Immutable.
	// +kubebuilder:default="172.31.0.0/16"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="serviceCIDR is immutable"
	ServiceCIDR v1beta1.CIDR `json:"serviceCIDR,omitempty"`
	// The pods' range. Immutable.
	// +kubebuilder:default="10.132.0.0/14"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="podCIDR is immutable"
	PodCIDR v1beta1.CIDR `json:"podCIDR,omitempty"`
	// A Secret whose key .dockerconfigjson holds registry credentials.
	PullSecret corev1.LocalObjectReference `json:"pullSecret,omitzero"`
	// A Secret whose key id_rsa.pub holds the workers' authorized keys.
	SSHKey corev1.LocalObjectReference `json:"sshKey,omitzero"`
}

// Release names a release and its update channel.
type Release struct {
	// The release image. If unset, that of an OpenShift management cluster when this one is created,
	// and elsewhere the built-in release.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^(\\w\\S+)?$')`,message="must name a release, with no spaces"
	Image string `json:"image,omitempty"`
	// Passed on as the HostedCluster's channel.
	// +kubebuilder:validation:MaxLength=100
	Channel string `json:"channel,omitempty"`
}

// OpenShiftClusterStatus mirrors the status of the HostedCluster.
type OpenShiftClusterStatus struct {
	// The generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// True while the cluster is usable.
	Ready bool `json:"ready,omitempty"`
	// The Secret whose key kubeconfig holds an administrator's kubeconfig.
	Kubeconfig *corev1.LocalObjectReference `json:"kubeconfig,omitempty"`
	// The cluster's version.
	Version *v1beta1.VersionStatus `json:"version,omitempty"`
	// The conditions of the object.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
