package validation_test

import (
	"net/netip"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform/supported"
	"github.com/hangar-project/hangar/internal/validation"
)

func TestValidateEgress(t *testing.T) {
	allowed := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	for _, c := range []struct {
		name    string
		wanted  v1beta1.CIDR
		allowed []netip.Prefix
		valid   bool
	}{
		{"a part of an allowed range", "10.1.2.0/24", allowed, true},
		{"all of it", "10.1.0.0/16", allowed, true},
		{"a wider range with the same start", "10.1.0.0/15", allowed, false},
		{"another range", "10.2.0.0/24", allowed, false},
		{"another family", "::/0", []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}, false},
		{"any range where none is allowed", "127.0.0.1/32", nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			var spec v1beta1.HostedClusterSpec
			spec.Hangar.Egress.AllowedCIDRs = []v1beta1.CIDR{c.wanted}
			hc := &v1beta1.HostedCluster{Spec: spec}
			result := validation.Cluster(hc, v1beta1.PinnedRelease{}, validation.Environment{Platforms: supported.Platforms(), AllowedEgress: c.allowed})
			if err := result.Invalid.Err(); (err == nil) != c.valid {
				t.Errorf("got %v", err)
			}
		})
	}
}
