package cli

import (
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/test/framework"
)

func TestOnlyTheOriginalKeepsItsIdentity(t *testing.T) {
	b := &opened{Contents: backup.Contents{Summary: backup.Summary{Namespace: "team", Cluster: "ci-1.34"}}}
	framework.Check(t, yaml.UnmarshalStrict([]byte(`
clusterID: id
infraID: infra
pullSecret: {name: pull}
serviceAccountSigningKey: {name: signing}
secretEncryption: {type: aescbc, aescbc: {activeKey: {name: aes}}}
hangar: {deletionPolicy: BackupFirst, backup: {to: "s3://bucket/", credentials: {name: s3}, schedule: "@daily"}}`), &b.Cluster.Spec))
	for _, name := range []string{"pull", "signing", "aes", "s3"} {
		b.Secrets = append(b.Secrets, corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for name, tc := range map[string]struct {
		namespace, name string
		original        bool
	}{
		"under its own name, dots and all": {"team", "ci-1.34", true},
		"under another name":               {"team", "copy", false},
		"in another namespace":             {"other", "ci-1.34", false},
	} {
		t.Run(name, func(t *testing.T) {
			o := &restoreOptions{}
			o.namespace, o.name = tc.namespace, tc.name
			objects := framework.Must(o.objectsOf(b, local.Capabilities(), newProgress(io.Discard)))(t)
			spec := objects.cluster.Spec
			for what, kept := range map[string]bool{
				"clusterID":       spec.ClusterID != "",
				"infraID":         spec.InfraID != "",
				"signing key":     spec.ServiceAccountSigningKey != nil,
				"encryption key":  spec.SecretEncryption != nil,
				"backup schedule": spec.Hangar.Backup != nil,
				"last backup":     spec.Hangar.DeletionPolicy == v1beta1.DeletionBackupFirst,
				"their Secrets":   len(objects.inputs) > 1,
			} {
				if kept != tc.original {
					t.Errorf("%s is kept: %t", what, kept)
				}
			}
			if objects.inputs[0].GetName() != "pull" {
				t.Error("the pull secret is left out")
			}
		})
	}
}
