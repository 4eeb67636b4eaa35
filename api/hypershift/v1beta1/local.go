package v1beta1

// LocalNodeLabel is on each Node that runs on the management side's own machine.
const LocalNodeLabel = "hangar.dev/local-node"

// PodMetadataLabel lets a Node's pods reach its cloud's metadata service, if its value is "true".
const PodMetadataLabel = "hangar.dev/pod-metadata-access"

// LocalNodePoolPlatform says what a pool's local nodes get of the machine. A change replaces them.
type LocalNodePoolPlatform struct {
	// Directories and files that the nodes see, and that their pods can mount as hostPath volumes.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Mounts []LocalMount `json:"mounts,omitempty"`
	// TCP ports of the machine's loopback that the cluster's pods reach at 192.0.2.2.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=65535
	// +listType=atomic
	HostPorts []int32 `json:"hostPorts,omitempty"`
}

// A LocalMount shares a path of the machine with a node.
type LocalMount struct {
	// The absolute path on the machine.
	// +required
	// +kubebuilder:validation:MaxLength=4096
	HostPath string `json:"hostPath"`
	// The absolute path in the node.
	// +required
	// +kubebuilder:validation:MaxLength=4096
	NodePath string `json:"nodePath"`
	// True keeps the node from changing it.
	ReadOnly bool `json:"readOnly,omitempty"`
}
