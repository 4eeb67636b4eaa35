package gateway

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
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
	go l.accept(ctx, log)
	return l, nil
}

// close frees the port at once, and ends its connections.
func (l *listener) close() {
	l.cancel()
	_ = l.socket.Close()
}

func (l *listener) accept(ctx context.Context, log *slog.Logger) {
	for {
		client, err := l.socket.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Error("cannot accept", "address", l.route.Listen, "error", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors: let some close
			continue
		}
		go l.forward(ctx, client)
	}
}

func (l *listener) allows(client net.Addr) bool {
	from, err := netip.ParseAddrPort(client.String())
	return len(l.route.Allow) == 0 || err == nil && slices.ContainsFunc(l.route.Allow, func(p netip.Prefix) bool {
		return p.Contains(from.Addr().Unmap().WithZone(""))
	})
}

func (l *listener) forward(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	if !l.allows(client.RemoteAddr()) {
		return
	}
	dialer := net.Dialer{Timeout: 5 * time.Second}
	backend, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, l.route.Backend)
	if err != nil {
		return
	}
	defer backend.Close()
	hangUp := func() { _, _ = client.Close(), backend.Close() }
	defer context.AfterFunc(ctx, hangUp)()

	// Between two TCP sockets io.Copy splices, so the bytes never leave the kernel.
	pass := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			hangUp()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { pass(backend, client) })
	pass(client, backend)
	other.Wait()
}
