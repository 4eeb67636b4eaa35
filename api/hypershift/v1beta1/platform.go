package v1beta1

import "k8s.io/apimachinery/pkg/runtime"

// PlatformType says where workers run.
//
// +kubebuilder:validation:Enum=AWS;Azure;IBMCloud;KubeVirt;Agent;PowerVS;None;OpenStack;GCP;Local;ClusterAPI
type PlatformType string

// The platforms that Hangar has types for.
const (
	NonePlatform      PlatformType = "None"
	OpenStackPlatform PlatformType = "OpenStack"
	// LocalPlatform is Hangar's own, and only for pools: their nodes run on the machine that `hangar up` runs on.
	LocalPlatform PlatformType = "Local"
	// ClusterAPIPlatform is Hangar's own too: any provider of Cluster API makes the machines.
	ClusterAPIPlatform PlatformType = "ClusterAPI"
	// These have their machines made by their providers of Cluster API.
	AWSPlatform      PlatformType = "AWS"
	KubeVirtPlatform PlatformType = "KubeVirt"
	AgentPlatform    PlatformType = "Agent"
)

// PlatformSpec says where a cluster's workers run.
type PlatformSpec struct {
	// The platform. With None, the user brings the machines. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="type is immutable"
	Type PlatformType `json:"type"`
	// Settings for OpenStack.
	OpenStack *OpenStackPlatformSpec `json:"openstack,omitempty"`
	// Settings for any provider of Cluster API.
	ClusterAPI *ClusterAPIPlatformSpec `json:"clusterAPI,omitempty"`

	OtherPlatforms `json:",inline"`
}

// NodePoolPlatform says where a pool's machines run.
type NodePoolPlatform struct {
	// The platform: the cluster's, None or Local. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="type is immutable"
	Type PlatformType `json:"type"`
	// Settings for OpenStack.
	OpenStack *OpenStackNodePoolPlatform `json:"openstack,omitempty"`
	// Settings for local nodes.
	Local *LocalNodePoolPlatform `json:"local,omitempty"`
	// Settings for any provider of Cluster API.
	ClusterAPI *ClusterAPINodePoolPlatform `json:"clusterAPI,omitempty"`

	OtherPlatforms `json:",inline"`
}

// OtherPlatforms keeps the blocks of HyperShift's other platforms as they were written, so that
// a field that Hangar does not act on is reported, and not dropped by the schema.
type OtherPlatforms struct {
	// Settings for AWS.
	AWS *runtime.RawExtension `json:"aws,omitempty"`
	// Settings for Azure.
	Azure *runtime.RawExtension `json:"azure,omitempty"`
	// Settings for IBM Cloud.
	IBMCloud *runtime.RawExtension `json:"ibmcloud,omitempty"`
	// Settings for KubeVirt.
	KubeVirt *runtime.RawExtension `json:"kubevirt,omitempty"`
	// Settings for the agent platform.
	Agent *runtime.RawExtension `json:"agent,omitempty"`
	// Settings for PowerVS.
	PowerVS *runtime.RawExtension `json:"powervs,omitempty"`
	// Settings for GCP.
	GCP *runtime.RawExtension `json:"gcp,omitempty"`
}
