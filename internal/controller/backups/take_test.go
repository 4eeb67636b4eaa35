package backups

import (
	"fmt"
	"testing"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestNothingIsWrittenInTheClearUnasked(t *testing.T) {
	newKey := func() []string { return []string{Must(age.GenerateX25519Identity())(t).Recipient().String()} }
	own := newKey()
	fallback := newKey()
	for name, tc := range map[string]struct {
		target         v1beta1.BackupTarget
		defaults, want []string
	}{
		"the default serves a target that names no key": {v1beta1.BackupTarget{}, fallback, fallback},
		"a target's own key replaces the default":       {v1beta1.BackupTarget{AgeRecipients: own}, fallback, own},
		"a target can ask for no encryption":            {v1beta1.BackupTarget{Unencrypted: true}, fallback, nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := Must(Taker{DefaultRecipients: tc.defaults}.recipients(tc.target))(t)
			if fmt.Sprint(got) != fmt.Sprint(tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
	t.Run("with no key at all it is refused", func(t *testing.T) {
		request := Request{Cluster: &v1beta1.HostedCluster{}, Target: v1beta1.BackupTarget{To: "s3://bucket/", Credentials: &corev1.LocalObjectReference{Name: "s3"}}}
		_, err := Taker{}.Take(t.Context(), request)
		ErrorContains(t, err, "nothing was written", "ageRecipients", "--backup-recipient", "unencrypted")
	})
}
