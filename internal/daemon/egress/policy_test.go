package egress

import (
	"net/netip"
	"testing"
)

func TestPermits(t *testing.T) {
	management := []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}
	opened := Policy{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("203.0.113.8/29")}}
	for _, c := range []struct {
		name      string
		policy    Policy
		addresses []string
		want      bool
	}{
		{"public addresses are open", Policy{}, []string{"198.51.100.1", "2001:db8::1", "64:ff9b::198.51.100.1"}, true},
		{"loopback is closed", Policy{}, []string{"127.0.0.1", "127.9.8.7", "::1", "0.0.0.0", "0.1.2.3", "::"}, false},
		{"link-local is closed", Policy{}, []string{"169.254.1.1", "fe80::1", "fe80::1%eth0"}, false},
		{"private ranges are closed", Policy{}, []string{"10.0.0.1", "172.16.0.1", "192.168.0.1", "100.64.0.1", "240.0.0.1", "fd00::1"}, false},
		{"IPv4 in IPv6 is no way round", Policy{}, []string{"::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"}, false},
		{"the management side's public ranges are closed", Policy{}, []string{"203.0.113.9", "::ffff:203.0.113.9"}, false},
		{"what the owner allows is open", opened, []string{"127.0.0.1", "::ffff:127.0.0.1", "203.0.113.9"}, true},
		{"and no more", opened, []string{"127.0.0.2", "::1", "203.0.113.1"}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, address := range c.addresses {
				if got := c.policy.Permits(netip.MustParseAddr(address), management); got != c.want {
					t.Errorf("%s: got %t", address, got)
				}
			}
		})
	}
}
