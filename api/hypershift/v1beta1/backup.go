package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BackupTarget says where a backup goes, and who can read it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.unencrypted) || !self.unencrypted || !has(self.ageRecipients) || size(self.ageRecipients) == 0",message="set ageRecipients or unencrypted, not both"
type BackupTarget struct {
	// s3://BUCKET/KEY or, on the local runtime, an absolute path. One that ends in "/" is a directory,
	// in which each backup gets a name of its own. An existing backup is never overwritten.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	To string `json:"to"`
	// A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY and, where needed,
	// AWS_SESSION_TOKEN, AWS_ENDPOINT_URL, AWS_REGION and ca-bundle.crt.
	Credentials *corev1.LocalObjectReference `json:"credentials,omitempty"`
	// Public keys of age (age1...) to encrypt to. With none, the management side's default recipients are used.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=4096
	AgeRecipients []string `json:"ageRecipients,omitempty"`
	// Writes the backup unencrypted. Anyone who can read it then has the cluster's keys and data.
	Unencrypted bool `json:"unencrypted,omitempty"`
}

// BackupPolicy configures a cluster's automatic backups.
type BackupPolicy struct {
	BackupTarget `json:",inline"`
	// The schedule, in UTC: five cron fields, @hourly, @daily, or "@every 6h". A missed backup is taken late.
	// +kubebuilder:validation:MaxLength=128
	Schedule string `json:"schedule,omitempty"`
	// How many of the scheduled backups are kept.
	// +kubebuilder:default=7
	// +kubebuilder:validation:Minimum=1
	Keep int32 `json:"keep,omitempty"`
}

// DeletionPolicy says what deleting a cluster does.
//
// +kubebuilder:validation:Enum=Delete;Protect;BackupFirst
type DeletionPolicy string

// The deletion policies.
const (
	DeletionDelete      DeletionPolicy = "Delete"
	DeletionProtect     DeletionPolicy = "Protect"
	DeletionBackupFirst DeletionPolicy = "BackupFirst"
)

// RestoreSource names a backup to take a cluster's data and keys from.
type RestoreSource struct {
	// s3://BUCKET/KEY, an https URL or, on the local runtime, an absolute path.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	URL string `json:"url"`
	// A Secret like that of backup.credentials. It is needed only until the restore has ended.
	Credentials *corev1.LocalObjectReference `json:"credentials,omitempty"`
	// A Secret whose key "key" holds the age identity of an encrypted backup. It is needed only until the restore
	// has ended.
	AgeIdentity *corev1.LocalObjectReference `json:"ageIdentity,omitempty"`
	// Lets the backup replace the data of a cluster that exists. Each replacement takes a new value, such as the date.
	// +kubebuilder:validation:MaxLength=64
	Replace string `json:"replace,omitempty"`
	// Confirms a replacement with the backup of another cluster, by naming that one as NAMESPACE/NAME.
	// +kubebuilder:validation:MaxLength=320
	FromCluster string `json:"fromCluster,omitempty"`
}

// RestoreStage is a step of a restore.
//
// +kubebuilder:validation:Enum=Stopping;Loading;Starting;Completed;RollingBack;RolledBack
type RestoreStage string

// The stages. A restore goes Stopping, Loading, Starting, Completed, or else on to RollingBack and RolledBack.
const (
	RestoreStopping    RestoreStage = "Stopping"
	RestoreLoading     RestoreStage = "Loading"
	RestoreStarting    RestoreStage = "Starting"
	RestoreCompleted   RestoreStage = "Completed"
	RestoreRollingBack RestoreStage = "RollingBack"
	RestoreRolledBack  RestoreStage = "RolledBack"
)

// RestoreStatus describes the latest restore.
type RestoreStatus struct {
	// Identifies the restore.
	// +required
	ID string `json:"id"`
	// The backup, without its URL's query.
	// +required
	URL string `json:"url"`
	// The value of restoreFrom.replace that asked for it.
	Replace string `json:"replace,omitempty"`
	// The current stage.
	// +required
	Stage RestoreStage `json:"stage"`
	// When it entered that stage.
	// +required
	Since metav1.Time `json:"since"`
	// True if there is earlier data to roll back to.
	Reversible bool `json:"reversible,omitempty"`
	// Why it was rolled back.
	Cause string `json:"cause,omitempty"`
}

// Underway reports whether the restore has yet to end. It may be called on nil.
func (r *RestoreStatus) Underway() bool {
	return r != nil && r.Stage != RestoreCompleted && r.Stage != RestoreRolledBack
}
