package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"github.com/hangar-project/hangar/internal/splice"
)

type listener struct {
	route  Route
	socket *net.TCPListener
	cancel context.CancelFunc
}

func listen(ctx context.Context, route Route, log *slog.Logger) (*listener, error) {
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(route.Listen))
	if err != nil {
		return nil, err
	}
	l := &listener{route: route, socket: socket}
	ctx, l.cancel = context.WithCancel(ctx)
	context.AfterFunc(ctx, l.close)
	go splice.Serve(ctx, socket, log, route.dial)
	return l, nil
}

// close frees the port at once, and ends its connections.
func (l *listener) close() {
	l.cancel()
	_ = l.socket.Close()
}

func (r Route) allows(client net.Addr) bool {
	from, err := netip.ParseAddrPort(client.String())
	return len(r.Allow) == 0 || err == nil && slices.ContainsFunc(r.Allow, func(p netip.Prefix) bool {
		return p.Contains(from.Addr().Unmap().WithZone(""))
	})
}

func (r Route) dial(ctx context.Context, client net.Conn) (net.Conn, error) {
	if !r.allows(client.RemoteAddr()) {
		return nil, splice.ErrRefused
	}
	return splice.Dial(ctx, r.Backend.String())
}
