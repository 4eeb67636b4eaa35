package embedded

import (
	"net/netip"
	"testing"

	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAllowedEgressIsRemembered(t *testing.T) {
	for name, tc := range map[string]struct{ given, want []netip.Prefix }{
		"everything until it is given": {
			nil, []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")},
		},
		"nothing after an empty value": {[]netip.Prefix{}, nil},
		"what was given": {
			[]netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			stored := Must(statefile.Encode(Settings{Policy: Policy{AllowedEgress: tc.given}}))(t)
			got := Must(statefile.Decode[Settings](stored))(t).Policy.Egress()
			if cidrs.Join(got) != cidrs.Join(tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}
