package openshift_test

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/hangar-project/hangar/internal/distro/openshift"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestCheckOVN(t *testing.T) {
	for _, c := range []struct{ settings, taken, want string }{
		{`{}`, "10.132.0.0/14", ""},
		{`{}`, "100.64.0.0/10", "internalJoinSubnet: 100.64.0.0/16 overlaps 100.64.0.0/10"},
		{`{"ovnKubernetesConfig": {"ipv4": {"internalJoinSubnet": "10.9.0.0/16"}}}`, "100.64.0.0/16", ""},
		{`{"ovnKubernetesConfig": {"ipv4": {"internalJoinSubnet": "100.88.0.0/24"}}}`, "10.0.0.0/8", "internalTransitSwitchSubnet"},
		{`{"ovnKubernetesConfig": {"ipv4": {"internalJoinSubnet": "10.9.0.0"}}}`, "10.132.0.0/14", "not an IPv4 range"},
		{`{"ovnKubernetesConfig": {"mtu": 1200}}`, "10.132.0.0/14", ""},
		{`{"ovnKubernetesConfig": {"mtu": 1200}}`, "fd01::/48", "1200 is not between 1280 and 65536"},
		{`{"disableMultiNetwork": true}`, "10.132.0.0/14", "needs Multus"},
	} {
		t.Run(c.settings+c.taken, func(t *testing.T) {
			var s openshift.NetworkSettings
			Check(t, json.Unmarshal([]byte(c.settings), &s))
			if err := s.CheckOVN([]netip.Prefix{netip.MustParsePrefix(c.taken)}).Err(); c.want == "" {
				Check(t, err)
			} else {
				ErrorContains(t, err, c.want)
			}
		})
	}
}
