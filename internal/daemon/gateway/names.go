package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// ServeByName puts many backends behind one socket, by the server name in each client's ClientHello.
func ServeByName(
	ctx context.Context, socket net.Listener, budget *splice.Budget, log *slog.Logger, find func(host string) *Proxy,
) {
	splice.Serve(ctx, socket, log, func(ctx context.Context, client net.Conn) (net.Conn, error) {
		// Clients that have named no cluster yet share one part of the budget. The handshake closes one that must go.
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		first := readHello(budget.Admit(limited, "", client.RemoteAddr()), client, nil)
		cancel()
		proxy := find(strings.ToLower(strings.TrimSuffix(first.serverName, ".")))
		if proxy == nil {
			return nil, splice.ErrRefused
		}
		return proxy.dial(ctx, client, first)
	})
}

// ParseRanges reads those that clients may come from.
func ParseRanges[T ~string](texts []T) (ranges []netip.Prefix, err error) {
	for _, text := range texts {
		p, err := netip.ParsePrefix(string(text))
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, p)
	}
	return ranges, nil
}

// Guard passes ports of this machine on to others, for some clients only, until ctx ends.
// Each rule is "FROM TO RANGE,RANGE".
func Guard(ctx context.Context, rules []string, log *slog.Logger) error {
	share := Share{Budget: splice.NewBudget()}
	for _, rule := range rules {
		var from, to uint16
		var ranges string
		if _, err := fmt.Sscan(rule, &from, &to, &ranges); err != nil {
			return fmt.Errorf("%q: %w", rule, err)
		}
		allow, err := ParseRanges(strings.Split(ranges, ","))
		if err != nil {
			return err
		}
		route := Route{
			Listen:  netip.AddrPortFrom(netip.IPv4Unspecified(), from),
			Backend: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), to),
			Allow:   allow,
		}
		if _, err := NewProxy(ctx, route, share, nil).Listen(ctx, log); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}
