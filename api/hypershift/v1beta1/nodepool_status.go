package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePoolStatus is the observed state of a pool.
// +structType=atomic
type NodePoolStatus struct {
	// The number of nodes that are Ready.
	Replicas int32 `json:"replicas"`
	// The version of the last release that all the nodes ran.
	Version string `json:"version,omitempty"`
	// The nodes, by version.
	NodesInfo NodesInfo `json:"nodesInfo,omitzero"`
	// Status that only Hangar reports.
	Hangar NodePoolHangarStatus `json:"hangar,omitzero"`
	// The conditions of the object.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodesInfo counts a pool's nodes.
type NodesInfo struct {
	// One entry for each version of the kubelet.
	NodeVersions []NodeVersion `json:"nodeVersions,omitempty"`
}

// NodeVersion counts the nodes that have one version.
type NodeVersion struct {
	// The release's version, for nodes whose kubelet is that of the pool's release.
	OCPVersion string `json:"ocpVersion,omitempty"`
	// The kubelet's version.
	KubeletVersion string `json:"kubeletVersion"`
	// How many are Ready.
	ReadyNodeCount int32 `json:"readyNodeCount"`
	// How many are not.
	UnreadyNodeCount int32 `json:"unreadyNodeCount"`
}

// NodePoolHangarStatus holds the status that HyperShift does not have.
type NodePoolHangarStatus struct {
	// The version of Kubernetes in the release that the pool's machines are given.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// The release that the spec names, pinned.
	Release WorkerRelease `json:"release,omitzero"`
	// A hash of the configuration that the nodes should have.
	ConfigHash string `json:"configHash,omitempty"`
	// The Secret beside the pool whose key value holds a machine's user data.
	UserData *corev1.LocalObjectReference `json:"userData,omitempty"`
	// How many nodes have joined.
	Nodes int32 `json:"nodes,omitempty"`
	// How many of them have the configuration.
	UpdatedNodes int32 `json:"updatedNodes,omitempty"`
	// How many machines Hangar keeps, where it makes them.
	Size *int32 `json:"size,omitempty"`
	// True once the autoscaler can find the pool in its cluster.
	NodeGroup bool `json:"nodeGroup,omitempty"`
	// Those machines, oldest first.
	Machines []MachineStatus `json:"machines,omitempty"`
	// What autoRepair has done lately.
	Repairs RepairStatus `json:"repairs,omitzero"`
}

// WorkerRelease is what workers take from a release.
type WorkerRelease struct {
	// The release, as the spec named it.
	ReleaseImage string `json:"releaseImage,omitempty"`
	// The same by digest, or builtin:VERSION.
	Image string `json:"image,omitempty"`
	// The release's version.
	Version string `json:"version,omitempty"`
	// The version of its kubelet, if the release says.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// The digest or tag of the image that holds the kubelet. Empty means upstream's own build.
	KubeletImage string `json:"kubeletImage,omitempty"`
	// True if the release is OpenShift, whose own binaries render its machines' configuration.
	OpenShift bool `json:"openShift,omitempty"`
	// The release's own disk image for the pool's platform, if it has one.
	BootImage *BootImage `json:"bootImage,omitempty"`
	// Its AMI in each region of AWS.
	AMIs map[string]string `json:"amis,omitempty"`
	// Its disk for KubeVirt.
	ContainerDisk string `json:"containerDisk,omitempty"`
}
