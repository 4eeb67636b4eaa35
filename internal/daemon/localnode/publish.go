//go:build linux

package localnode

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/splice"
)

// A publishedPort passes its clients to the router.
type publishedPort struct {
	socket net.Listener
	// to is the message that goes with each: the addresses to try.
	to atomic.Pointer[[]byte]
}

// publish serves WantedPorts until ctx ends.
func (h *host) publish(ctx context.Context) error {
	// The kernel has no event for a port coming free.
	const retry = 2 * time.Second
	changed := async.NewSignal()
	failed := make(chan error, 1)
	go func() { failed <- h.Ports().Watch(ctx, notifyOf(changed, WantedPorts), changed.Notify) }()
	open := map[netip.AddrPort]*publishedPort{}
	var again <-chan time.Time
	for {
		select {
		case err := <-failed:
			return err
		case <-changed:
		case <-again:
		}
		// A record that a power cut has left unreadable is about to be written again.
		var wanted []Port
		if record, _ := h.Ports().Get(WantedPorts); record != nil {
			wanted = *record
		}
		again = nil
		if !h.openPorts(ctx, open, wanted) {
			again = time.After(retry)
		}
		if err := h.Ports().Put(ServedPorts, wanted); err != nil {
			h.log.Error("cannot report the published ports", "error", err)
			again = time.After(retry)
		}
	}
}

// openPorts sets the Error of each wanted port that cannot be opened, and reports whether all are open.
func (h *host) openPorts(ctx context.Context, open map[netip.AddrPort]*publishedPort, wanted []Port) (all bool) {
	for address, port := range open {
		if !slices.ContainsFunc(wanted, func(p Port) bool { return p.Listen == address }) {
			_ = port.socket.Close()
			delete(open, address)
		}
	}
	all = true
	for i, want := range wanted {
		to, _ := json.Marshal(want.To) // addresses always can be
		if port := open[want.Listen]; port != nil {
			port.to.Store(&to)
			continue
		}
		socket, err := new(net.ListenConfig).Listen(ctx, "tcp", want.Listen.String())
		if err != nil {
			wanted[i].Error, all = err.Error(), false
			continue
		}
		port := &publishedPort{socket: socket}
		port.to.Store(&to)
		open[want.Listen] = port
		go splice.Serve(ctx, socket, h.log, func(_ context.Context, client net.Conn) (net.Conn, error) {
			// The router serves its copy of the socket, so this one is closed.
			return nil, errors.Join(splice.ErrRefused, h.router.send(*port.to.Load(), client.(*net.TCPConn)))
		})
	}
	return all
}

// serveClients connects the clients of published ports to the nodes. It returns when the host has ended.
func (r *router) serveClients(ctx context.Context) error {
	for {
		message, client, err := receiveAs(r.host, net.FileConn)
		if errors.Is(err, errNoSocket) {
			continue
		}
		if err != nil {
			return err
		}
		go func() {
			defer client.Close()
			var addresses []string
			_ = json.Unmarshal(message, &addresses) // the host wrote it
			if server, err := dialFirst(ctx, addresses); err == nil {
				splice.Join(ctx, client, server)
			}
		}()
	}
}

// notifyOf returns a callback for a table's watch, which notifies of changes to one record.
func notifyOf(s async.Signal, id string) func(string) {
	return func(changed string) {
		if changed == id {
			s.Notify()
		}
	}
}
