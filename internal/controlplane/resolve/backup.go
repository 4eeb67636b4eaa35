package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Place reads the name of a place that the operator is to open. pods says that it runs in a pod.
func Place(text string, access backup.Access, pods bool) (backup.Place, error) {
	place, err := backup.Parse(text, access)
	if err == nil && pods && place.IsPath() {
		err = errors.New("a path is of no use to an operator that runs in a pod\n  write s3://BUCKET/KEY; `hangar backup` and `hangar restore` also carry files to and fro")
	}
	return place, err
}

// ValidateTarget lists the faults of a place to write to. field is its parent.
func ValidateTarget(field string, target v1beta1.BackupTarget, pods bool) (found problem.List) {
	if place, err := Place(target.To, nil, pods); err != nil {
		found.Add(field+".to", err.Error(), "")
	} else if place.IsWeb() {
		found.Add(field+".to", "an https URL can only be read", "write s3://BUCKET/KEY, with the server as AWS_ENDPOINT_URL in the credentials")
	}
	if _, err := backup.ParseRecipients(target.AgeRecipients); err != nil {
		found.Add(field+".ageRecipients", err.Error(), "")
	}
	return found
}

// Schedule reads a backup policy's.
func Schedule(text string) (cron.Schedule, error) {
	const fix = "\n  write five fields, as in \"30 2 * * *\", or @hourly, @daily or \"@every 6h\""
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("a schedule is in UTC, and takes no time zone" + fix)
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, fix)
	} else if schedule.Next(time.Now()).IsZero() {
		return nil, errors.New("no day has that date" + fix)
	} else if _, period, ok := strings.Cut(text, "@every "); ok {
		if every, _ := time.ParseDuration(period); every < time.Second {
			return nil, errors.New("the period is less than a second" + fix)
		}
	}
	return schedule, nil
}

// ErrOwnEtcd is why a cluster on the user's etcd is neither backed up nor restored.
var ErrOwnEtcd = errors.New("the cluster's data is in an etcd that Hangar does not run\n  back that up, and restore it, with etcd's own tools")

// ValidateBackups lists the faults in what a spec says of backups.
func ValidateBackups(spec *v1beta1.HostedClusterSpec, pods bool) (found problem.List) {
	const field = "spec.hangar.backup"
	if policy := spec.Hangar.Backup; policy != nil {
		if found = ValidateTarget(field, policy.BackupTarget, pods); spec.Etcd.Unmanaged != nil {
			found.Add(field, ErrOwnEtcd.Error(), "")
		}
		if place, err := backup.Parse(policy.To, nil); err == nil && !place.IsFolder() && !place.IsWeb() {
			found.Add(field+".to", "it names one backup, and has to hold many", `end it with "/"`)
		}
		if _, err := Schedule(policy.Schedule); err != nil && policy.Schedule != "" {
			found.Add(field+".schedule", err.Error(), "")
		}
	}
	source, sourceField := RestoreSource(spec)
	switch {
	case source == nil:
	case spec.Etcd.Unmanaged != nil:
		found.Add(sourceField, ErrOwnEtcd.Error(), "")
	default:
		if _, err := Place(source.URL, nil, pods); err != nil {
			found.Add(sourceField, err.Error(), "")
		}
	}
	return found
}

// The fields that name something to restore.
const (
	RestoreField  = "spec.hangar.restoreFrom.url"
	SnapshotField = "spec.etcd.managed.storage.restoreSnapshotURL[0]"
)

// RestoreSource returns what a spec says to restore, or nil. restoreFrom comes first, since the other field can never be removed.
func RestoreSource(spec *v1beta1.HostedClusterSpec) (source *v1beta1.RestoreSource, field string) {
	if managed := spec.Etcd.Managed; spec.Hangar.RestoreFrom == nil && managed != nil && len(managed.Storage.RestoreSnapshotURL) > 0 {
		source = &v1beta1.RestoreSource{URL: managed.Storage.RestoreSnapshotURL[0]}
		if policy := spec.Hangar.Backup; policy != nil {
			source.Credentials = policy.Credentials
		}
		return source, SnapshotField
	}
	return spec.Hangar.RestoreFrom, RestoreField
}

// CheckRestore lists what keeps a backup's data from running in a cluster, whose release has that version of Kubernetes.
func CheckRestore(hc *v1beta1.HostedCluster, version string, from *backup.Contents) (found problem.List) {
	spec, was := &hc.Spec, &from.Cluster.Spec
	if have, need := Minor(version), Minor(from.Summary.KubernetesVersion); version != "" && (have < need || have > need+1) {
		found.Add("spec.release.image", fmt.Sprintf("the backup is of Kubernetes %s, whose data %s cannot run on", from.Summary.KubernetesVersion, version),
			fmt.Sprintf("use a release of 1.%d or 1.%d, such as %s", need, need+1, was.Release.Image))
	}
	then, now := ParseNetworks(was.Networking), ParseNetworks(spec.Networking)
	for _, fixed := range [][3]string{
		{"spec.networking.serviceNetwork", JoinPrefixes(then.Services), JoinPrefixes(now.Services)},
		{"spec.networking.clusterNetwork", JoinPrefixes(then.Pods), JoinPrefixes(now.Pods)},
		{"spec.issuerURL", was.IssuerURL, cmp.Or(spec.IssuerURL, was.IssuerURL)},
	} {
		if fixed[1] != fixed[2] {
			found.Add(fixed[0], fmt.Sprintf("it is %s, and the backup's data is for %s", fixed[2], fixed[1]), "restore into a cluster that has the backup's; `hangar restore` makes one")
		}
	}
	if was.ServiceAccountSigningKey != nil && spec.ServiceAccountSigningKey == nil && !IsCopy(hc, from) {
		found.Add("spec.serviceAccountSigningKey", "the backup's tokens are signed with a key of your own", "name that key; `hangar restore` makes its Secret from the backup")
	}
	return found
}

// ReadSecret returns the data of a Secret that is needed only for a while. No error quotes a value.
func ReadSecret(ctx context.Context, lookup Lookup, field string, ref *corev1.LocalObjectReference, check func(map[string][]byte) error) (map[string][]byte, error) {
	if ref == nil {
		return nil, nil
	}
	data, err := lookup(ctx, Secret, ref.Name)
	if errors.Is(err, ErrAbsent) {
		err = errors.New("does not exist\n  create it, or name another")
	} else if err == nil {
		err = check(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: Secret %s: %w", field, ref.Name, err)
	}
	return data, nil
}

// CheckAccess checks the data of a Secret with credentials for S3.
func CheckAccess(data map[string][]byte) error { return backup.Access(data).Check() }

// CheckIdentity checks the data of a Secret with an identity of age.
func CheckIdentity(data map[string][]byte) error {
	return entries(data).copy(v1beta1.AgeIdentityKey, new([]byte), func(file []byte) error { _, err := backup.ParseIdentities(append([]byte{}, file...)); return err })
}
