package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UpgradeSpec tunes upgrades of the control plane.
type UpgradeSpec struct {
	// How long a new release, new settings or the data of a restore have to become healthy before they are rolled back. 5m if unset.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('10s')",message="must be a duration of at least 10s, such as 5m"
	Deadline *metav1.Duration `json:"deadline,omitempty"`
	// Any text, such as the date. A new value has a release or a change of settings that was rolled back tried again.
	// +kubebuilder:validation:MaxLength=64
	Retry string `json:"retry,omitempty"`
}

// RunningRelease is the release that a control plane is committed to.
type RunningRelease struct {
	// The release, as the spec named it.
	// +required
	ReleaseImage string `json:"releaseImage"`
	// The release, pinned.
	// +required
	Release PinnedRelease `json:"release"`
}

// Named is the release as status.version shows it.
func (r RunningRelease) Named() ReleaseVersion {
	return ReleaseVersion{Version: r.Release.Version, Image: r.ReleaseImage}
}

// UpgradeStage is a step of an upgrade.
//
// +kubebuilder:validation:Enum=Snapshot;Trial;Commit;Completed;RollingBack;RolledBack
type UpgradeStage string

// The stages. An upgrade goes Snapshot, Trial, Commit, Completed, or from Trial to RollingBack and RolledBack.
const (
	UpgradeSnapshot    UpgradeStage = "Snapshot"
	UpgradeTrial       UpgradeStage = "Trial"
	UpgradeCommit      UpgradeStage = "Commit"
	UpgradeCompleted   UpgradeStage = "Completed"
	UpgradeRollingBack UpgradeStage = "RollingBack"
	UpgradeRolledBack  UpgradeStage = "RolledBack"
)

// UpgradeStatus describes the latest upgrade of a control plane.
type UpgradeStatus struct {
	// The release that it moves to.
	// +required
	To ReleaseVersion `json:"to"`
	// The current stage.
	// +required
	Stage UpgradeStage `json:"stage"`
	// When it entered that stage.
	// +required
	Since metav1.Time `json:"since"`
	// Since when the binaries on trial have been ready without a break.
	HealthySince *metav1.Time `json:"healthySince,omitempty"`
	// Why it was rolled back.
	Cause string `json:"cause,omitempty"`
	// The generation of the HostedControlPlane that failed. While this is set, the release is not tried again.
	FailedGeneration int64 `json:"failedGeneration,omitempty"`
	// Where the snapshot of etcd from before the upgrade lies.
	Snapshot string `json:"snapshot,omitempty"`
}

// Underway reports whether the upgrade has yet to end. It may be called on nil.
func (u *UpgradeStatus) Underway() bool {
	return u != nil && u.Stage != UpgradeCompleted && u.Stage != UpgradeRolledBack
}

// PayloadStatus says which parts of a release's manifests are on.
type PayloadStatus struct {
	// The payload that the capabilities were last worked out for.
	SHA256 string `json:"sha256,omitempty"`
	// The capabilities that are on. Only Hangar's own add-ons are ever taken from this list.
	EnabledCapabilities []string `json:"enabledCapabilities,omitempty"`
	// True once an OpenShift cluster has the CRDs, roles and APIServices that its control plane needs.
	Bootstrapped bool `json:"founded,omitempty"`
	// Identifies the kubeadmin password that the cluster has been given. Empty if it has none.
	Kubeadmin string `json:"kubeadmin,omitempty"`
}
