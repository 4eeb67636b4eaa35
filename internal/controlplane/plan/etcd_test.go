package plan

import (
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func TestEtcdsQuotaLeavesRoomOnItsVolume(t *testing.T) {
	const whole = "8589934592"
	own := []v1beta1.ComponentSpec{{Name: v1beta1.Etcd, ExtraArgs: map[string]string{"quota-backend-bytes": "1"}}}
	for name, tc := range map[string]struct {
		sized        bool
		components   []v1beta1.ComponentSpec
		quota, limit string
	}{
		"on a volume of the default size":  {true, nil, "1979711488", whole},
		"on a shared disk":                 {false, nil, whole, ""},
		"the user's quota is never raised": {true, own, whole, ""},
	} {
		c := Cluster{Spec: &v1beta1.HostedControlPlaneSpec{}, Topology: workload.Topology{SizedVolumes: tc.sized}}
		c.Spec.Hangar.Components = tc.components
		flags := workload.Flags{}
		c.addQuota(flags)
		if flags["quota-backend-bytes"] != tc.quota || flags["quota-limit"] != tc.limit {
			t.Errorf("%s: %v", name, flags)
		}
	}
}
