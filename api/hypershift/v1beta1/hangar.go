package v1beta1

import corev1 "k8s.io/api/core/v1"

// HangarSpec holds the settings that HyperShift does not have.
type HangarSpec struct {
	// Kubernetes feature gates, given to each of Kubernetes' programs in the control plane.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Switches any capability that the release knows, its own included.
	Capabilities ReleaseCapabilities `json:"capabilities,omitzero"`
	// Settings for upgrades.
	Upgrade UpgradeSpec `json:"upgrade,omitzero"`
	// Settings for single components.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Components []ComponentSpec `json:"components,omitempty"`
}

// ReleaseCapabilities switches optional parts of a release. All are on by default, apart from
// baremetal, ClusterAPI and CompatibilityRequirements. One that has been on stays on.
type ReleaseCapabilities struct {
	// Capabilities to add.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	Enabled []string `json:"enabled,omitempty"`
	// Capabilities to leave out.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	Disabled []string `json:"disabled,omitempty"`
}

// ComponentSpec tunes one component of the control plane.
type ComponentSpec struct {
	// The component.
	// +required
	// +kubebuilder:validation:Enum=etcd;kube-apiserver;kube-controller-manager;kube-scheduler
	Name string `json:"name"`
	// Flags, without their leading dashes. They replace Hangar's own, except those that wire the
	// control plane together, which are refused.
	ExtraArgs map[string]string `json:"extraArgs,omitempty"`
	// CPU and memory. For a local process the limits become GOMAXPROCS and GOMEMLIMIT.
	Resources Resources `json:"resources,omitzero"`
}

// Resources is what a component asks for and may use.
type Resources struct {
	// What it asks for.
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// What it may use.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}
