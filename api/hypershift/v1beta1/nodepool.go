package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NodePool is a set of identically configured workers of one HostedCluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=np;nps
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Desired Nodes",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Current Nodes",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Autoscaling",type=string,JSONPath=`.status.conditions[?(@.type=="AutoscalingEnabled")].status`
// +kubebuilder:printcolumn:name="Autorepair",type=string,JSONPath=`.status.conditions[?(@.type=="AutorepairEnabled")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="UpdatingVersion",type=string,JSONPath=`.status.conditions[?(@.type=="UpdatingVersion")].status`
// +kubebuilder:printcolumn:name="UpdatingConfig",type=string,JSONPath=`.status.conditions[?(@.type=="UpdatingConfig")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The desired state of the pool.
	// +required
	Spec NodePoolSpec `json:"spec"`
	// The observed state of the pool.
	Status NodePoolStatus `json:"status,omitzero"`
}

// NodePoolList is a list of NodePools.
//
// +kubebuilder:object:root=true
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NodePool `json:"items"`
}

// NodePoolSpec is what the user asks of a pool.
//
// +kubebuilder:validation:XValidation:rule="!has(self.replicas) || !has(self.autoScaling)",message="set replicas or autoScaling, not both",fieldPath=".replicas"
// +kubebuilder:validation:XValidation:rule="!has(self.autoScaling) || self.autoScaling.min > 0 || self.platform.type != 'None'",message="min must be at least 1 on this platform",fieldPath=".autoScaling.min"
// +kubebuilder:validation:XValidation:rule="self.arch != 'arm64' || self.platform.type in ['AWS', 'Azure', 'Agent', 'GCP', 'None', 'Local', 'ClusterAPI']",message="this platform has no arm64 machines",fieldPath=".arch"
// +kubebuilder:validation:XValidation:rule="self.arch != 's390x' || self.platform.type == 'KubeVirt'",message="only KubeVirt has s390x machines",fieldPath=".arch"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.osImageStream) || has(self.osImageStream) && (oldSelf.osImageStream.name != 'rhel-10' || self.osImageStream.name == 'rhel-10')",message="osImageStream cannot be removed or lowered",fieldPath=".osImageStream"
type NodePoolSpec struct {
	// The HostedCluster, in the same namespace. Immutable.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterName is immutable"
	ClusterName string `json:"clusterName"`
	// The release that the workers run.
	// +required
	Release Release `json:"release"`
	// Where the machines run.
	// +required
	Platform NodePoolPlatform `json:"platform"`
	// The number of machines. On the platform None, the number that are expected to join.
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`
	// Bounds for the number of machines, instead of replicas. The autoscaler sizes the pool between them.
	AutoScaling *NodePoolAutoScaling `json:"autoScaling,omitempty"`
	// How machines are updated and repaired.
	// +required
	Management NodePoolManagement `json:"management"`
	// ConfigMaps whose key config holds machine configuration.
	// +kubebuilder:validation:MaxItems=10
	Config []corev1.LocalObjectReference `json:"config,omitempty"`
	// ConfigMaps with tuning profiles.
	// +kubebuilder:validation:MaxItems=10
	TuningConfig []corev1.LocalObjectReference `json:"tuningConfig,omitempty"`
	// The longest that a drain may take. 0 means no limit.
	NodeDrainTimeout *metav1.Duration `json:"nodeDrainTimeout,omitempty"`
	// The longest wait for volumes to detach. 0 means no limit.
	NodeVolumeDetachTimeout *metav1.Duration `json:"nodeVolumeDetachTimeout,omitempty"`
	// Labels of each node.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	// Taints of each node.
	// +kubebuilder:validation:MaxItems=50
	Taints []Taint `json:"taints,omitempty"`
	// Stops Hangar from changing the pool: "true", or an RFC 3339 time.
	PausedUntil PausedUntil `json:"pausedUntil,omitempty"`
	// The machines' architecture. Immutable.
	// +kubebuilder:default=amd64
	// +kubebuilder:validation:Enum=amd64;arm64;ppc64le;s390x
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="arch is immutable"
	Arch string `json:"arch,omitempty"`
	// The machines' operating system.
	OSImageStream *OSImageStream `json:"osImageStream,omitempty"`
	// Settings that only Hangar has.
	Hangar NodePoolHangarSpec `json:"hangar,omitzero"`
}

// NodePoolAutoScaling bounds a pool's size.
//
// +kubebuilder:validation:XValidation:rule="self.max >= self.min",message="max must be at least min"
type NodePoolAutoScaling struct {
	// The minimum number of machines.
	// +required
	// +kubebuilder:validation:Minimum=0
	Min int32 `json:"min"`
	// The maximum number of machines.
	// +required
	// +kubebuilder:validation:Minimum=1
	Max int32 `json:"max"`
}

// UpgradeType says how machines are updated.
//
// +kubebuilder:validation:Enum=Replace;InPlace
type UpgradeType string

// The ways to update machines.
const (
	UpgradeTypeReplace UpgradeType = "Replace"
	UpgradeTypeInPlace UpgradeType = "InPlace"
)

// NodePoolManagement says how machines are updated and repaired.
//
// +kubebuilder:validation:XValidation:rule="!has(self.inPlace) || self.upgradeType == 'InPlace'",message="inPlace needs upgradeType: InPlace"
type NodePoolManagement struct {
	// Whether machines are replaced or updated in place. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="upgradeType is immutable"
	UpgradeType UpgradeType `json:"upgradeType"`
	// Settings for Replace.
	// +kubebuilder:default={strategy: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
	Replace *ReplaceUpgrade `json:"replace,omitempty"`
	// Settings for InPlace.
	InPlace *InPlaceUpgrade `json:"inPlace,omitempty"`
	// Replace machines whose nodes stay unhealthy.
	// +kubebuilder:default=false
	AutoRepair bool `json:"autoRepair,omitempty"`
}

// ReplaceUpgrade says how machines are replaced.
//
// +kubebuilder:validation:XValidation:rule="!has(self.rollingUpdate) || self.?strategy.orValue('unset') == 'RollingUpdate'",message="rollingUpdate needs strategy: RollingUpdate"
type ReplaceUpgrade struct {
	// Replace machines in a rolling update, or only when they are deleted.
	// +kubebuilder:validation:Enum=RollingUpdate;OnDelete
	Strategy string `json:"strategy,omitempty"`
	// Settings for the rolling update.
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// RollingUpdate paces the replacement of machines.
type RollingUpdate struct {
	// How many extra machines may exist, as a number or a percentage.
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// How many machines may be unavailable, as a number or a percentage.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// InPlaceUpgrade configures in-place updates.
type InPlaceUpgrade struct {
	// How many may be out of service at once, as a number or a percentage.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// Taint keeps pods off a node.
type Taint struct {
	// Its key.
	// +required
	Key LabelKey `json:"key"`
	// Its value.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
	Value string `json:"value,omitempty"`
	// What it does to pods that do not tolerate it.
	// +required
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
}

// OSImageStream names an operating system.
type OSImageStream struct {
	// The stream.
	// +required
	// +kubebuilder:validation:Enum=rhel-9;rhel-10
	Name string `json:"name"`
}

// HasMachines reports whether the pool is to have any.
func (s *NodePoolSpec) HasMachines() bool {
	return s.AutoScaling != nil || s.Replicas != nil && *s.Replicas > 0
}

// Expected is how many nodes the pool should have at least.
func (s *NodePoolSpec) Expected() int32 {
	if s.AutoScaling != nil {
		return s.AutoScaling.Min
	} else if s.Replicas != nil {
		return *s.Replicas
	}
	return 0
}
