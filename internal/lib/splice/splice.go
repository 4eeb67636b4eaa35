// Package splice passes TCP connections on, with their bytes untouched.
package splice

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

// A Dialer finds where a client's connection goes. Its context lasts as long as that connection.
type Dialer func(ctx context.Context, client net.Conn) (net.Conn, error)

// ErrRefused is for a Dialer that will not serve a client.
var ErrRefused = errors.New("the client is refused")

// Dial connects to a TCP address, and gives up soon.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 5 * time.Second}
	return dialer.DialContext(ctx, "tcp", address)
}

// Serve passes each client on until ctx ends, which closes the socket and ends the connections.
func Serve(ctx context.Context, socket net.Listener, log *slog.Logger, dial Dialer) {
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	for {
		client, err := socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			log.Error("cannot accept", "address", socket.Addr(), "error", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors: let some close
			continue
		}
		go func() {
			defer client.Close()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if backend, err := dial(ctx, client); err == nil {
				Join(ctx, client, backend)
			}
		}()
	}
}

// Join copies both ways until both ends are done, and closes them.
func Join(ctx context.Context, a, b net.Conn) {
	hangUp := func() {
		_ = a.Close()
		_ = b.Close()
	}
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	// Between two TCP sockets io.Copy splices, so the bytes never leave the kernel.
	pass := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			hangUp()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { pass(b, a) })
	pass(a, b)
	other.Wait()
}
