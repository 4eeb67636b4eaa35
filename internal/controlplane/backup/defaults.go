package backup

import "github.com/hangar-project/hangar/api/hypershift/v1beta1"

// Defaults are a management side's place and schedule for the clusters that name none. With no To there are none.
type Defaults struct {
	To       string `json:"to,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	Keep     int32  `json:"keep,omitempty"`
	Access   Access `json:"access,omitempty"`
}

// PolicyOf returns the policy that a cluster is backed up by, or nil.
func (d Defaults) PolicyOf(hc *v1beta1.HostedCluster) *v1beta1.BackupPolicy {
	if own := hc.Spec.Hangar.Backup; own != nil || d.To == "" || hc.Spec.Etcd.Unmanaged != nil {
		return own
	}
	return &v1beta1.BackupPolicy{BackupTarget: v1beta1.BackupTarget{To: d.To}, Schedule: d.Schedule, Keep: d.Keep}
}

// Covers reports whether a target may use the defaults' credentials. So a team can neither name a file in the place, nor
// put an archive there that the management side's key does not open.
func (d Defaults) Covers(target v1beta1.BackupTarget) bool {
	return d.To != "" && target.To == d.To && target.Credentials == nil && len(target.AgeRecipients) == 0 && !target.Unencrypted
}
