package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// ServeByName puts many backends behind one socket, by the server name in each client's first words.
func ServeByName(ctx context.Context, socket net.Listener, budget *splice.Budget, log *slog.Logger, find func(host string) *Door) {
	splice.Serve(ctx, socket, log, func(ctx context.Context, client net.Conn) (net.Conn, error) {
		host, said := serverName(ctx, budget, client)
		door := find(strings.ToLower(strings.TrimSuffix(host, ".")))
		if door == nil {
			return nil, splice.ErrRefused
		}
		return door.Dial(ctx, client, said)
	})
}

// serverName has crypto/tls read a ClientHello and answer nothing. It also returns all that was read.
func serverName(ctx context.Context, budget *splice.Budget, client net.Conn) (host string, said []byte) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// Clients that have named no cluster yet share one part of the budget. The handshake closes one that must go.
	ctx = budget.Admit(ctx, "", client.RemoteAddr())
	listening := &overheard{Conn: client}
	_ = tls.Server(listening, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		host = hello.ServerName
		return nil, splice.ErrRefused
	}}).HandshakeContext(ctx)
	return host, listening.said
}

type overheard struct {
	net.Conn
	said []byte
}

func (o *overheard) Read(p []byte) (int, error) {
	n, err := o.Conn.Read(p)
	o.said = append(o.said, p[:n]...)
	return n, err
}

func (*overheard) Write(p []byte) (int, error) { return len(p), nil }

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

// Guard passes ports of this machine on to others, for some clients only, until ctx ends. Each rule is "FROM TO RANGE,RANGE".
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
		route := Route{Listen: netip.AddrPortFrom(netip.IPv4Unspecified(), from), Backend: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), to), Allow: allow}
		if _, err := NewDoor(ctx, route, share, nil).Listen(ctx, log); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}
