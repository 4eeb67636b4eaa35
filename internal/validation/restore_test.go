package validation_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/validation"
	. "github.com/hangar-project/hangar/test/framework"
)

func identified(namespace, name, clusterID string) *v1beta1.HostedCluster {
	hc := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	hc.Spec.ClusterID = clusterID
	return hc
}

func backupOf(hc *v1beta1.HostedCluster) *backup.Contents {
	return &backup.Contents{Summary: backup.Summary{Namespace: hc.Namespace, Cluster: hc.Name}, Cluster: *hc}
}

func TestWhatIsACopy(t *testing.T) {
	from := backupOf(identified("team", "demo", "one"))
	for name, tc := range map[string]struct {
		hc   *v1beta1.HostedCluster
		want bool
	}{
		"the cluster itself":            {identified("team", "demo", "one"), false},
		"one that is made again":        {identified("team", "demo", ""), false},
		"another name":                  {identified("team", "other", ""), true},
		"another namespace":             {identified("other", "demo", ""), true},
		"another cluster of that name":  {identified("team", "demo", "two"), true},
		"an older copy with its old ID": {identified("team", "other", "one"), true},
	} {
		if clusterspec.IsCopy(tc.hc, from) != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}

func TestACopySharesNoIdentity(t *testing.T) {
	theirs, own := Must(pki.New("a", time.Now()))(t).SigningKey, Must(pki.New("b", time.Now()))(t).SigningKey
	from := backupOf(identified("team", "demo", "one"))
	from.Cluster.Spec.ServiceAccountSigningKey = &corev1.LocalObjectReference{Name: "signing"}
	from.Cluster.Spec.Hangar.Backup = &v1beta1.BackupPolicy{BackupTarget: v1beta1.BackupTarget{To: "s3://bucket/"}}
	from.Secrets = []corev1.Secret{{ObjectMeta: metav1.ObjectMeta{Name: "signing"}, Data: map[string][]byte{"key": theirs}}}
	for name, tc := range map[string]struct {
		clusterID string
		inputs    references.Inputs
		want      string
	}{
		"nothing is shared":                {"", references.Inputs{}, ""},
		"a signing key of its own":         {"two", references.Inputs{SigningKey: own}, ""},
		"the original's clusterID":         {"one", references.Inputs{}, "spec.clusterID"},
		"the original's signing key":       {"", references.Inputs{SigningKey: theirs}, "spec.serviceAccountSigningKey"},
		"the original's key as a verifier": {"", references.Inputs{SigningKey: own, OldSigningKey: Must(pki.PublicKeys(theirs))(t)}, "spec.serviceAccountSigningKey"},
	} {
		t.Run(name, func(t *testing.T) {
			err := validation.Copy(identified("team", "copy", tc.clusterID), tc.inputs, from).Err()
			if tc.want == "" {
				Check(t, err)
			} else {
				ErrorContains(t, err, tc.want, "team/demo")
			}
		})
	}
	t.Run("the original's backup schedule", func(t *testing.T) {
		hc := identified("team", "copy", "")
		hc.Spec.Hangar.Backup = from.Cluster.Spec.Hangar.Backup
		ErrorContains(t, validation.Copy(hc, references.Inputs{}, from).Err(), "spec.hangar.backup.to", "s3://bucket/copy/")
	})
	t.Run("a cluster that has data keeps its clusterID and its schedule", func(t *testing.T) {
		hc := identified("team", "copy", "one")
		hc.Spec.Hangar.Backup, hc.Status.Hangar.Initialized = from.Cluster.Spec.Hangar.Backup, true
		Check(t, validation.Copy(hc, references.Inputs{}, from).Err())
	})
}
