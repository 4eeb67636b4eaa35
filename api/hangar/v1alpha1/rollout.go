package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Rollout upgrades many clusters in waves, and halts at the first that fails. Deleting it undoes no upgrade.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:printcolumn:name="Release",type=string,JSONPath=`.spec.release`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// Which clusters to upgrade, and how fast.
	// +required
	Spec RolloutSpec `json:"spec"`
	// The progress of the rollout.
	Status RolloutStatus `json:"status,omitzero"`
}

// RolloutList is a list of Rollouts.
//
// +kubebuilder:object:root=true
type RolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Rollout `json:"items"`
}

// RolloutSpec is what the user asks for.
type RolloutSpec struct {
	// The clusters, as they exist when the rollout begins. One that stops matching is skipped. {} selects all.
	// +required
	Selector metav1.LabelSelector `json:"selector"`
	// Limits the rollout to one namespace.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// The release to move to, as in a HostedCluster's spec.release.image. Immutable.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the release is immutable; abort this Rollout, and create another"
	Release string `json:"release"`
	// The releases to pass through, by their Kubernetes minor, such as "1.33". On the way to a built-in release, a minor
	// that is not named here uses its default patch.
	// +kubebuilder:validation:MaxProperties=16
	Via map[string]string `json:"via,omitempty"`
	// The first waves. The clusters that are left over make up a last one. A change after the start has no effect.
	// +kubebuilder:validation:MaxItems=32
	Waves []Wave `json:"waves,omitempty"`
	// How long a wave's clusters must stay healthy before the next wave begins.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration such as 30m"
	// +kubebuilder:default="10m"
	Soak *metav1.Duration `json:"soak,omitempty"`
	// How many clusters are upgraded at once.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	MaxConcurrent int32 `json:"maxConcurrent,omitempty"`
	// When a control plane's upgrade may begin. With none, at any time.
	// +kubebuilder:validation:MaxItems=16
	Windows []Window `json:"windows,omitempty"`
	// Field managers whose clusters and pools are upgraded although they own spec.release.image.
	// +kubebuilder:validation:MaxItems=16
	OverrideManagers []string `json:"overrideManagers,omitempty"`
	// Paused and Aborted begin no further upgrade, and let those under way finish. Aborted is final.
	// +kubebuilder:default=Running
	// +kubebuilder:validation:Enum=Running;Paused;Aborted
	// +kubebuilder:validation:XValidation:rule="oldSelf != 'Aborted' || self == 'Aborted'",message="an aborted Rollout cannot go on; create another"
	State RolloutPhase `json:"state,omitempty"`
	// A new value has the clusters that failed tried again.
	// +kubebuilder:validation:MaxLength=64
	Retry string `json:"retry,omitempty"`
}

// A Wave takes some of the clusters that no earlier wave has.
//
// +kubebuilder:validation:XValidation:rule="has(self.selector) != has(self.percent)",message="set selector or percent"
type Wave struct {
	// Those with these labels.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// This share of all the rollout's clusters, rounded up, in the order of their namespaces and names.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Percent int32 `json:"percent,omitempty"`
}

// A Window is a recurring time for maintenance.
type Window struct {
	// When it opens, as five cron fields.
	// +required
	// +kubebuilder:validation:MaxLength=128
	Start string `json:"start"`
	// How long it stays open.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1m')",message="must be a duration of at least 1m, such as 4h"
	Duration metav1.Duration `json:"duration"`
	// The time zone of start, such as Europe/Berlin. UTC if unset.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// RolloutPhase sums up a Rollout.
type RolloutPhase string

// The phases. A Halted one waits for a person.
const (
	RolloutRunning   RolloutPhase = "Running"
	RolloutPaused    RolloutPhase = "Paused"
	RolloutHalted    RolloutPhase = "Halted"
	RolloutAborted   RolloutPhase = "Aborted"
	RolloutCompleted RolloutPhase = "Completed"
)

// RolloutStatus is the progress of a Rollout.
type RolloutStatus struct {
	// The generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Running, Paused, Halted, Aborted or Completed.
	Phase RolloutPhase `json:"phase,omitempty"`
	// What it is doing or waiting for, or why it halted.
	Message string `json:"message,omitempty"`
	// The current wave, from 1.
	Wave int32 `json:"wave,omitempty"`
	// Since when the current wave soaks.
	SoakingSince metav1.Time `json:"soakingSince,omitzero"`
	// The value of spec.retry that was last acted on.
	Retry string `json:"retry,omitempty"`
	// Every cluster, in the order of their upgrades.
	Clusters []RolloutCluster `json:"clusters,omitempty"`
}

// RolloutClusterState is how far one cluster has come.
type RolloutClusterState string

// The states of a cluster.
const (
	ClusterPending   RolloutClusterState = "Pending"
	ClusterUpgrading RolloutClusterState = "Upgrading"
	ClusterUpgraded  RolloutClusterState = "Upgraded"
	ClusterSkipped   RolloutClusterState = "Skipped"
	ClusterFailed    RolloutClusterState = "Failed"
)

// A RolloutCluster is one cluster's part in a Rollout.
type RolloutCluster struct {
	// Its namespace.
	Namespace string `json:"namespace"`
	// Its name.
	Name string `json:"name"`
	// Its wave, from 1.
	Wave int32 `json:"wave"`
	// Pending, Upgrading, Upgraded, Skipped or Failed.
	State RolloutClusterState `json:"state"`
	// The release that the rollout last asked it to run.
	Release string `json:"release,omitempty"`
	// What it waits for, or why it was skipped or failed.
	Message string `json:"message,omitempty"`
}
