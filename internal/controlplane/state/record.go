package state

import (
	"encoding/json"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// A Record is all that Hangar has to remember of a control plane. Status repeats it, and is never its only copy.
type Record struct {
	// ID is empty only in a record that has yet to be migrated, and in a backup's.
	ID string `json:"id,omitempty"`
	// Initialized says that the keys and volumes exist. From then on they are never made anew.
	Initialized bool `json:"initialized,omitempty"`
	// Used says that the cluster has been usable, and so has data to protect.
	Used bool `json:"used,omitempty"`

	// Lock names the one operation that may shape the plan and advance.
	Lock        v1beta1.Operation `json:"lock,omitempty"`
	LockedSince time.Time         `json:"lockedSince,omitzero"`

	// Running is the release that the data belongs to.
	Running *v1beta1.RunningRelease `json:"running,omitempty"`
	// Availability is the policy that the control plane has grown, or is growing, to.
	Availability v1beta1.AvailabilityPolicy `json:"availability,omitempty"`
	// Version and Payload say how far the release's manifests are in the cluster.
	Version *v1beta1.VersionStatus `json:"version,omitempty"`
	Payload v1beta1.PayloadStatus  `json:"payload,omitzero"`
	// Observed has the fields of the cluster's own objects that its components follow. They may be secret.
	Observed map[string]json.RawMessage `json:"observed,omitempty"`

	// The rest is the latest run of each operation.

	Restore   *Restore            `json:"restore,omitempty"`
	Change    *Change             `json:"change,omitempty"`
	Addresses Addresses           `json:"addresses,omitzero"`
	Growing   bool                `json:"growing,omitempty"`
	Upgrade   *Upgrade            `json:"upgrade,omitempty"`
	Power     v1beta1.PowerStatus `json:"power,omitzero"`
	KeyRotation
}

// CatchUp adds what only the object's status knows. That is all of it for a record with no ID, which an earlier
// release wrote or a backup brought. Any other may be an old copy that somebody has put back.
func (r *Record) CatchUp(hcp *v1beta1.HostedControlPlane) {
	status := hcp.Status.DeepCopy()
	if r.ID == "" {
		r.ID = hcp.Spec.Hangar.ID
		r.Used = hcp.Spec.Hangar.Initialized
		r.Running = status.Hangar.Running
		r.Power = status.Hangar.Power
		r.SetPayload(status.Version, status.Hangar.Payload)
		if upgrade := status.Hangar.Upgrade; upgrade != nil {
			r.Upgrade = &Upgrade{UpgradeStatus: *upgrade}
		}
	}
	r.Initialized = r.Initialized || status.Hangar.Initialized || hcp.Spec.Hangar.Initialized
	r.Used = r.Used || status.Initialized
	// Older binaries must never run on data that newer ones have written.
	if status.Initialized && minorOf(status.Hangar.Running) > minorOf(r.Running) {
		r.Running = status.Hangar.Running
		r.Upgrade = nil
	}
}

func minorOf(running *v1beta1.RunningRelease) int {
	if running == nil {
		return 0
	}
	return kubeversion.Minor(running.Release.KubernetesVersion)
}

// Summary has keys and values for a log, and no secret.
func (r Record) Summary() []any {
	summary := []any{"id", r.ID, "lock", r.Lock, "power", r.Power.State}
	if r.Running != nil {
		summary = append(summary, "release", r.Running.Release.Version)
	}
	if r.Restore != nil {
		summary = append(summary, "restore", r.Restore.Stage)
	}
	if r.Change != nil {
		summary = append(summary, "settings", r.Change.Stage)
	}
	if len(r.Addresses.Former) > 0 {
		summary = append(summary, "formerAddresses", r.Addresses.Former)
	}
	if r.Upgrade != nil {
		summary = append(summary, "upgrade", r.Upgrade.Stage)
	}
	if r.Stage != "" {
		summary = append(summary, "rotation", r.Stage)
	}
	return summary
}

// SetPayload leaves the generation out, so that not every edit of the spec rewrites the record.
func (r *Record) SetPayload(version *v1beta1.VersionStatus, payload v1beta1.PayloadStatus) {
	r.Version = version.DeepCopy()
	r.Payload = *payload.DeepCopy()
	if r.Version != nil {
		r.Version.ObservedGeneration = 0
	}
}

// Committed returns the release that only an upgrade may change. It is nil while there is no data to protect.
func (r Record) Committed() *v1beta1.RunningRelease {
	restored := r.Restore != nil && r.Restore.Stage == v1beta1.RestoreCompleted
	if !r.Used && !restored {
		return nil
	}
	return r.Running
}

// A Restore is the record of one.
type Restore struct {
	v1beta1.RestoreStatus
	// Before has the keys of the old data, for as long as that is kept.
	Before map[string][]byte `json:"before,omitempty"`
}

// Restoring reports whether a restore has yet to end.
func (r Record) Restoring() bool { return r.Restore != nil && r.Restore.Underway() }

// An Upgrade is the record of one.
type Upgrade struct {
	v1beta1.UpgradeStatus
	// Retry is the value that spec.hangar.upgrade.retry had when it began.
	Retry string `json:"retry,omitempty"`
}

// Upgrading reports whether an upgrade has yet to end.
func (r Record) Upgrading() bool { return r.Upgrade != nil && r.Upgrade.Underway() }

// A Change is the rollout of new settings. The record has none once they have proved to work.
type Change struct {
	// Digest names the settings, and Retry is as for an upgrade.
	Digest string      `json:"digest"`
	Retry  string      `json:"retry,omitempty"`
	Stage  ChangeStage `json:"stage"`
	Since  time.Time   `json:"since"`
	// Cause is why they were rolled back.
	Cause string `json:"cause,omitempty"`
}

// ChangeStage is a step of a Change.
type ChangeStage string

// The stages.
const (
	ChangeTrial       ChangeStage = "Trial"
	ChangeRollingBack ChangeStage = "RollingBack"
	ChangeRolledBack  ChangeStage = "RolledBack"
)

// KeyRotation is the part of the record that belongs to the keys, and goes into a backup with them.
type KeyRotation struct {
	// Rotated has the requests that were taken up.
	Rotated v1beta1.Rotations     `json:"rotated,omitzero"`
	Stage   v1beta1.RotationStage `json:"stage,omitempty"`
	// Interrupted is the stage that gave way to a replacement of the CAs, and goes on afterwards.
	Interrupted v1beta1.RotationStage `json:"interrupted,omitempty"`
	// NextKey is the encryption key that is being brought in.
	NextKey []byte `json:"nextKey,omitempty"`
	// Withdrawing says that a CA was dropped, and may still be in use or published in the cluster.
	Withdrawing bool `json:"withdrawing,omitempty"`
	// Exemption is nil unless the cluster's webhooks may have been told to let Hangar's own requests pass.
	Exemption *Exemption `json:"exemption,omitempty"`
}

// Rotating reports whether keys are being replaced or revoked.
func (r KeyRotation) Rotating() bool { return r.Stage != "" || r.Withdrawing }

// ReplacingCAs reports whether the stage is one of theirs.
func (r KeyRotation) ReplacingCAs() bool {
	return r.Stage == v1beta1.RotationTrustingNewCA || r.Stage == v1beta1.RotationReissuing ||
		r.Stage == v1beta1.RotationDroppingOldCA
}

// An Exemption is the record that a cluster's admission webhooks and policies are to skip what an operation needs.
type Exemption struct {
	Since time.Time `json:"since"`
	// Settled says that it is in place, or could not be had.
	Settled bool `json:"settled,omitempty"`
}

// Awaited reports whether an operation has to wait for it. It may be called on nil.
func (e *Exemption) Awaited() bool { return e != nil && !e.Settled }
