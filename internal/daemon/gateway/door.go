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

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// News is what the gateway has to tell of a route's clients.
type News struct {
	// Knocked is the Hold at which a client has waited.
	Knocked string `json:"knocked,omitempty"`
	// LastClient is when one was connected, give or take the route's Heartbeat.
	LastClient time.Time `json:"lastClient,omitzero"`
}

// A Share says whose a route's connections are, and which descriptors they count against.
type Share struct {
	Budget *splice.Budget
	// Owner is the control plane's ID.
	Owner string
}

// A Door carries one route's connections. The route's Hold and Heartbeat change under them.
type Door struct {
	share Share
	// tell is called without the lock, and never twice at once.
	tell func(News) error
	news chan struct{}
	done <-chan struct{}

	mu      sync.Mutex
	route   Route
	changed chan struct{}
	clients int
	told    News
	// telling says that a goroutine runs for the news. Most doors are quiet, and have none.
	telling bool
}

// NewDoor returns one that tells its news until ctx ends. What tell fails to deliver is told again.
// It may be nil for a route that never has a Hold or a Heartbeat.
func NewDoor(ctx context.Context, route Route, share Share, tell func(News) error) *Door {
	d := &Door{share: share, route: route, tell: tell, news: make(chan struct{}, 1), done: ctx.Done(), changed: make(chan struct{})}
	// Who was connected before this process cannot be known.
	d.note(route.Heartbeat > 0)
	return d
}

// Set changes the route. Connections that are open stay so.
func (d *Door) Set(route Route) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.route.Equal(route) {
		return
	}
	d.note(route.Heartbeat > 0 && route.Heartbeat != d.route.Heartbeat)
	d.route = route
	close(d.changed)
	d.changed = make(chan struct{})
}

func (d *Door) current() (Route, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.route, d.changed
}

// note is called with the lock.
func (d *Door) note(isNews bool) {
	if !isNews {
		return
	}
	d.told.LastClient = time.Now()
	select {
	case d.news <- struct{}{}:
	default:
	}
	if !d.telling {
		d.telling = true
		go d.run()
	}
}

// rest ends the telling, unless there is more news.
func (d *Door) rest() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.telling = len(d.news) > 0
	return !d.telling
}

func (d *Door) run() {
	for again := (<-chan time.Time)(nil); ; {
		select {
		case <-d.done:
			return
		case <-d.news:
		case <-again:
		}
		d.mu.Lock()
		if d.clients > 0 {
			d.told.LastClient = time.Now()
		}
		news, pause := d.told, d.route.Heartbeat*time.Duration(min(d.clients, 1))
		d.mu.Unlock()
		if again = nil; d.tell(news) != nil {
			pause = retryListen
		}
		if pause > 0 {
			again = time.After(pause)
		} else if d.rest() {
			return
		}
	}
}

// enter counts a client until ctx ends.
func (d *Door) enter(ctx context.Context) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clients++
	d.note(d.route.Heartbeat > 0 && d.clients == 1)
	context.AfterFunc(ctx, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.clients--
	})
}

// holdLimit is just short of the 10 s after which Kubernetes' clients give a TLS handshake up for
// good. A connection that is closed before that, they dial again.
const holdLimit = 9 * time.Second

// Dial connects a client to the backend, as soon as the route allows. said is what was read from it so far.
func (d *Door) Dial(ctx context.Context, client net.Conn, said []byte) (net.Conn, error) {
	route, _ := d.current()
	if !route.allows(client.RemoteAddr()) {
		return nil, splice.ErrRefused
	}
	ctx = d.share.Budget.Admit(ctx, d.share.Owner, client.RemoteAddr())
	context.AfterFunc(ctx, func() { _ = client.Close() })
	waiting, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	// A balancer's health check says nothing, and so neither wakes a cluster nor keeps it awake.
	if len(said) == 0 && (route.Hold != "" || route.Heartbeat > 0) {
		said = make([]byte, 1)
		_ = client.SetReadDeadline(time.Now().Add(holdLimit))
		if _, err := io.ReadFull(client, said); err != nil {
			return nil, err
		}
		_ = client.SetReadDeadline(time.Time{})
	}
	d.enter(ctx)
	backend, err := d.await(waiting)
	if err != nil {
		return nil, err
	} else if _, err := backend.Write(said); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	context.AfterFunc(ctx, func() { _ = backend.Close() })
	return backend, nil
}

func (d *Door) await(ctx context.Context) (net.Conn, error) {
	for held := false; ; {
		var retry <-chan time.Time
		route, changed := d.current()
		if route.Hold != "" {
			held = true
			d.mu.Lock()
			d.note(d.told.Knocked != route.Hold)
			d.told.Knocked = route.Hold
			d.mu.Unlock()
		} else if backend, err := splice.Dial(ctx, route.Backend.String()); err == nil || !held {
			return backend, err
		} else {
			retry = time.After(50 * time.Millisecond) // this node may be the last to learn of the backend
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-changed:
		case <-retry:
		}
	}
}

// Listen serves the route's own port until ctx ends, which also ends its connections. shut frees the port at once.
func (d *Door) Listen(ctx context.Context, log *slog.Logger) (shut func(), err error) {
	route, _ := d.current()
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(route.Listen))
	if err != nil {
		return nil, err
	}
	d.share.Budget.Reserve(ctx)
	go splice.Serve(ctx, socket, log, func(ctx context.Context, client net.Conn) (net.Conn, error) { return d.Dial(ctx, client, nil) })
	return func() { _ = socket.Close() }, nil
}

func (r Route) allows(client net.Addr) bool {
	from, err := netip.ParseAddrPort(client.String())
	return len(r.Allow) == 0 || err == nil && slices.ContainsFunc(r.Allow, func(p netip.Prefix) bool {
		return p.Contains(from.Addr().Unmap().WithZone(""))
	})
}
