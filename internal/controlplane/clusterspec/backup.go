package clusterspec

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/runtime"
)

// BackupLocation parses a location that the operator is to open.
func BackupLocation(text string, access backup.Access, can runtime.Capabilities) (backup.Place, error) {
	place, err := backup.Parse(text, access)
	if err == nil && !can.FilePaths && place.IsPath() {
		err = errors.New("a path is of no use to an operator that runs in a pod\n" +
			"  write s3://BUCKET/KEY; `hangar backup` and `hangar restore` also carry files to and fro")
	}
	return place, err
}

// BackupSchedule parses a backup policy's schedule.
func BackupSchedule(text string) (cron.Schedule, error) {
	const fix = "\n  write five fields, as in \"30 2 * * *\", or @hourly, @daily or \"@every 6h\""
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("a schedule is in UTC, and takes no time zone" + fix)
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, fix)
	}
	if schedule.Next(time.Now()).IsZero() {
		return nil, errors.New("no day has that date" + fix)
	}
	if _, period, ok := strings.Cut(text, "@every "); ok {
		if every, _ := time.ParseDuration(period); every < time.Second {
			return nil, errors.New("the period is less than a second" + fix)
		}
	}
	return schedule, nil
}

// ErrOwnEtcd is why a cluster on the user's etcd is neither backed up nor restored.
var ErrOwnEtcd = errors.New("the cluster's data is in an etcd that Hangar does not run\n" +
	"  back that up, and restore it, with etcd's own tools")

// The fields that name something to restore.
const (
	RestoreField  = "spec.hangar.restoreFrom.url"
	CloneField    = "spec.hangar.cloneFrom"
	SnapshotField = "spec.etcd.managed.storage.restoreSnapshotURL[0]"
)

// RestoreSource returns what a spec says to restore, or nil. restoreFrom comes first, since the other fields are only
// for a new cluster.
func RestoreSource(spec *v1beta1.HostedClusterSpec) (source *v1beta1.RestoreSource, field string) {
	if spec.Hangar.RestoreFrom == nil && spec.Hangar.CloneFrom != "" {
		return &v1beta1.RestoreSource{URL: CloneURL(spec.Hangar.CloneFrom)}, CloneField
	}
	managed := spec.Etcd.Managed
	if spec.Hangar.RestoreFrom == nil && managed != nil && len(managed.Storage.RestoreSnapshotURL) > 0 {
		source = &v1beta1.RestoreSource{URL: managed.Storage.RestoreSnapshotURL[0]}
		if policy := spec.Hangar.Backup; policy != nil {
			source.Credentials = policy.Credentials
		}
		return source, SnapshotField
	}
	return spec.Hangar.RestoreFrom, RestoreField
}

// CloneURL stands for a cluster where a restore has its backup's URL.
func CloneURL(source string) string { return "hostedcluster/" + source }

// IsCopy reports whether a backup is another cluster's, so that this one takes its data and none of its identity.
// A cluster that has no clusterID yet takes the backup's.
func IsCopy(hc *v1beta1.HostedCluster, from *backup.Contents) bool {
	if hc.Name != from.Summary.Cluster || hc.Namespace != from.Summary.Namespace {
		return true
	}
	return hc.Spec.ClusterID != "" && hc.Spec.ClusterID != from.Cluster.Spec.ClusterID
}

// DescribeSource says whose a backup is, to the owner of another cluster.
func DescribeSource(hc *v1beta1.HostedCluster, from *backup.Contents) string {
	if hc.Name == from.Summary.Cluster && hc.Namespace == from.Summary.Namespace {
		return "another cluster named " + from.Summary.Source() + ", with the clusterID " + from.Cluster.Spec.ClusterID
	}
	return "the cluster " + from.Summary.Source()
}
