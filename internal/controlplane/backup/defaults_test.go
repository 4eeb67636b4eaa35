package backup

import (
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

func TestTheDefaultCredentialsAreLentForNothingElse(t *testing.T) {
	d := Defaults{To: "s3://fleet/all/"}
	if !d.Covers(d.PolicyOf(&v1beta1.HostedCluster{}).BackupTarget) {
		t.Error("they do not cover their own policy")
	}
	for _, target := range []v1beta1.BackupTarget{
		{To: d.To + "mine.hangar"}, {To: "s3://fleet/"}, {To: d.To, Unencrypted: true}, {To: d.To, AgeRecipients: []string{"age1"}},
	} {
		if d.Covers(target) {
			t.Errorf("they cover %+v", target)
		}
	}
}
