// Package egress carries a control plane's calls to the outside. Those whose address a cluster's users chose, such as
// a webhook's, cannot reach the management side. Those to its owner's OIDC issuers can go through a proxy.
package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// A Policy says what a cluster's users can make its control plane call, beside public addresses.
type Policy struct {
	// Allowed are the ranges that the cluster's owner has opened.
	Allowed []netip.Prefix `json:"allowed,omitempty"`
	// Endpoints, as HOST:PORT, are those that the API server itself is set up to call, and does by the same way.
	Endpoints []string `json:"endpoints,omitempty"`
}

// ErrClosed is for a call that the policy does not allow.
var ErrClosed = errors.New("the address is on the management side")

// notPublic has what netip does not count as private, and yet leads to no host on the internet, or hides an IPv4 address.
func notPublic() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // shared space: pod networks, and one cloud's metadata service
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/96"),
		netip.MustParsePrefix("64:ff9b:1::/48"),
		netip.MustParsePrefix("2001::/32"), // Teredo
		netip.MustParsePrefix("2002::/16"), // 6to4
		netip.MustParsePrefix("fec0::/10"),
	}
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) })
}

// plain undoes the ways of writing an IPv4 address as an IPv6 one, NAT64's among them.
func plain(address netip.Addr) netip.Addr {
	address = address.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) {
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address
}

// IsPublic reports whether an address could be that of a host on the internet.
func IsPublic(address netip.Addr) bool {
	address = plain(address)
	return address.IsGlobalUnicast() && !address.IsPrivate() && !within(notPublic(), address)
}

// Permits reports whether an address may be called. management has that side's own ranges, which may be public ones.
func (p Policy) Permits(address netip.Addr, management []netip.Prefix) bool {
	if within(p.Allowed, plain(address)) {
		return true
	}
	return IsPublic(address) && !within(management, plain(address))
}

// dial checks each address just before it connects to it, so that it does not matter what a name resolved to earlier.
func (p Policy) dial(ctx context.Context, target string, management []netip.Prefix) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second}
	if !slices.Contains(p.Endpoints, target) {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			address, err := netip.ParseAddrPort(resolved)
			if err != nil || !p.Permits(address.Addr(), management) {
				return ErrClosed
			}
			return nil
		}
	}
	return dialer.DialContext(ctx, "tcp", target)
}

// ownAddresses are those of this machine or pod.
func ownAddresses() ([]netip.Prefix, error) {
	found, err := net.InterfaceAddrs()
	var own []netip.Prefix
	for _, a := range found {
		if p, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, netip.PrefixFrom(p.Addr(), p.Addr().BitLen()))
		}
	}
	return own, err
}
