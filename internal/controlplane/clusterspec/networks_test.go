package clusterspec_test

import (
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
)

func TestTheDefaultLeavesRoomForManyNodes(t *testing.T) {
	for cidr, want := range map[v1beta1.CIDR]int{
		"10.132.0.0/14": 23, "fd01::/32": 48, "fd01::/48": 64, "fd01::/56": 64, "fd01::/60": 76, "fd01::/64": 80, "fd01::/112": 120,
	} {
		networking := v1beta1.ClusterNetworking{ClusterNetwork: []v1beta1.ClusterNetworkEntry{{CIDR: cidr}}}
		if got := clusterspec.ParseNetworks(networking).NodePrefixes[0]; got != want {
			t.Errorf("%s is divided into /%d, want /%d", cidr, got, want)
		}
	}
}
