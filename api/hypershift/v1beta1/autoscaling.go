package v1beta1

// ClusterAutoscaling holds settings for the cluster autoscaler.
//
// +kubebuilder:validation:XValidation:rule="!has(self.scaleDown) || self.scaling == 'ScaleUpAndScaleDown'",message="scaleDown needs scaling: ScaleUpAndScaleDown"
type ClusterAutoscaling struct {
	// The directions to scale in.
	// +kubebuilder:default=ScaleUpAndScaleDown
	// +kubebuilder:validation:Enum=ScaleUpOnly;ScaleUpAndScaleDown
	Scaling string `json:"scaling,omitempty"`
	// When to remove nodes.
	ScaleDown *ScaleDownConfig `json:"scaleDown,omitempty"`
	// The most nodes that the cluster may have.
	// +kubebuilder:validation:Minimum=0
	MaxNodesTotal *int32 `json:"maxNodesTotal,omitempty"`
	// Seconds that pods get to end before their node is removed.
	// +kubebuilder:validation:Minimum=0
	MaxPodGracePeriod *int32 `json:"maxPodGracePeriod,omitempty"`
	// How long to wait for a new node.
	// +kubebuilder:validation:MaxLength=100
	MaxNodeProvisionTime string `json:"maxNodeProvisionTime,omitempty"`
	// Pods below this priority cause no scaling.
	PodPriorityThreshold *int32 `json:"podPriorityThreshold,omitempty"`
	// How far the free resources of pools may differ for them to count as alike.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	MaxFreeDifferenceRatioPercent *int32 `json:"maxFreeDifferenceRatioPercent,omitempty"`
	// Labels that do not count when pools are compared.
	// +kubebuilder:validation:MaxItems=500
	BalancingIgnoredLabels []LabelKey `json:"balancingIgnoredLabels,omitempty"`
	// How a pool is chosen to grow.
	// +kubebuilder:validation:MaxItems=3
	// +kubebuilder:validation:items:Enum=LeastWaste;Priority;Random
	Expanders []string `json:"expanders,omitempty"`
}

// ScaleDownConfig says when the autoscaler removes nodes.
type ScaleDownConfig struct {
	// The wait after a node was added.
	DelayAfterAddSeconds *int32 `json:"delayAfterAddSeconds,omitempty"`
	// The wait after a node was removed.
	DelayAfterDeleteSeconds *int32 `json:"delayAfterDeleteSeconds,omitempty"`
	// The wait after a removal failed.
	DelayAfterFailureSeconds *int32 `json:"delayAfterFailureSeconds,omitempty"`
	// How long a node must be unneeded.
	UnneededDurationSeconds *int32 `json:"unneededDurationSeconds,omitempty"`
	// The use below which a node is unneeded.
	UtilizationThresholdPercent *int32 `json:"utilizationThresholdPercent,omitempty"`
}

// LabelKey is a name with an optional DNS prefix, such as example.com/Name.
//
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
type LabelKey string
