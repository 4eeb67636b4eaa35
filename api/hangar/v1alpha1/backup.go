package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Backup requests one backup of a cluster, and records the result. The archive is kept when the Backup or the
// cluster is deleted.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=hangar"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Backup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// What to back up, and where to. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a Backup's spec is immutable"
	Spec BackupSpec `json:"spec"`
	// The result of the backup.
	Status BackupStatus `json:"status,omitzero"`
}

// BackupList is a list of Backups.
//
// +kubebuilder:object:root=true
type BackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Backup `json:"items"`
}

// BackupSpec is what the user asks for.
type BackupSpec struct {
	// The HostedCluster, in the same namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ClusterName string `json:"clusterName"`

	v1beta1.BackupTarget `json:",inline"`
}

// BackupStatus is the result of a Backup.
type BackupStatus struct {
	// Ready is true once the archive is complete. Otherwise its message says what is wrong.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Where the archive is.
	URL string `json:"url,omitempty"`
	// Its size in bytes.
	Size int64 `json:"size,omitempty"`
	// The time of the snapshot.
	Taken metav1.Time `json:"taken,omitzero"`
	// The version of the release that the cluster ran.
	Version string `json:"version,omitempty"`
	// True if the archive is encrypted, and needs an age identity to read.
	Encrypted bool `json:"encrypted,omitempty"`
}

// BackupFailed is the condition of a Backup that has met an error. It is false, for ReasonRetrying, until Hangar gives up.
const (
	BackupFailed   = "Failed"
	ReasonRetrying = "Retrying"
)

// ScheduledLabel is on the Backups that a schedule made, which alone are subject to its retention. Its value is the ID
// of the cluster's control plane.
const ScheduledLabel = "hangar.dev/scheduled"
