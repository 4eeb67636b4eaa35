package validation

import (
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/runtime"
)

// BackupTarget lists the faults of a place to write to. field is its parent.
func BackupTarget(field string, target v1beta1.BackupTarget, can runtime.Capabilities) (found problem.List) {
	if place, err := clusterspec.BackupLocation(target.To, nil, can); err != nil {
		found.Add(field+".to", err.Error(), "")
	} else if place.IsWeb() {
		found.Add(field+".to", "an https URL can only be read",
			"write s3://BUCKET/KEY, with the server as AWS_ENDPOINT_URL in the credentials")
	}
	if _, err := backup.ParseRecipients(target.AgeRecipients); err != nil {
		found.Add(field+".ageRecipients", err.Error(), "")
	}
	return found
}

// validateBackups lists the faults in what a spec says of backups.
func validateBackups(spec *v1beta1.HostedClusterSpec, can runtime.Capabilities) (found problem.List) {
	const field = "spec.hangar.backup"
	if policy := spec.Hangar.Backup; policy != nil {
		found = BackupTarget(field, policy.BackupTarget, can)
		if spec.Etcd.Unmanaged != nil {
			found.Add(field, clusterspec.ErrOwnEtcd.Error(), "")
		}
		if place, err := backup.Parse(policy.To, nil); err == nil && !place.IsDirectory() && !place.IsWeb() {
			found.Add(field+".to", "it names one backup, and has to hold many", `end it with "/"`)
		}
		if _, err := clusterspec.BackupSchedule(policy.Schedule); err != nil && policy.Schedule != "" {
			found.Add(field+".schedule", err.Error(), "")
		}
	}
	source, sourceField := clusterspec.RestoreSource(spec)
	switch {
	case source == nil:
	case spec.Etcd.Unmanaged != nil:
		found.Add(sourceField, clusterspec.ErrOwnEtcd.Error(), "")
	case sourceField != clusterspec.CloneField:
		if _, err := clusterspec.BackupLocation(source.URL, nil, can); err != nil {
			found.Add(sourceField, err.Error(), "")
		}
	}
	return found
}
