package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// Activity is what the gateway reports of a route's clients.
type Activity struct {
	// WakeRequest is the Hold at which a client has waited.
	WakeRequest string `json:"knocked,omitempty"`
	// LastClient is when one was connected, give or take the route's Heartbeat.
	LastClient time.Time `json:"lastClient,omitzero"`
}

// A Share says whose a route's connections are, and which descriptors they count against.
type Share struct {
	Budget *splice.Budget
	// Owner is the control plane's ID.
	Owner string
}

// A Proxy carries one route's connections. The route's Hold and Heartbeat change under them.
type Proxy struct {
	share Share
	// report is called without the lock, and never twice at once.
	report func(Activity) error
	due    chan struct{}
	done   <-chan struct{}

	mu       sync.Mutex
	route    Route
	changed  chan struct{}
	clients  int
	activity Activity
	// reporting says that a goroutine runs for the reports. Most routes are quiet, and have none.
	reporting bool
}

// NewProxy returns one that reports its activity until ctx ends, and retries a report that fails.
// report may be nil for a route that never has a Hold or a Heartbeat.
func NewProxy(ctx context.Context, route Route, share Share, report func(Activity) error) *Proxy {
	p := &Proxy{
		share:   share,
		route:   route,
		report:  report,
		due:     make(chan struct{}, 1),
		done:    ctx.Done(),
		changed: make(chan struct{}),
	}
	// Who was connected before this process cannot be known.
	if route.Heartbeat > 0 {
		p.markActive()
	}
	return p
}

// Set changes the route. Connections that are open stay so.
func (p *Proxy) Set(route Route) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.route.Equal(route) {
		return
	}
	if route.Heartbeat > 0 && route.Heartbeat != p.route.Heartbeat {
		p.markActive()
	}
	p.route = route
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Proxy) current() (Route, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.route, p.changed
}

// markActive has a report sent. It is called with the lock.
func (p *Proxy) markActive() {
	p.activity.LastClient = time.Now()
	select {
	case p.due <- struct{}{}:
	default:
	}
	if !p.reporting {
		p.reporting = true
		go p.sendReports()
	}
}

// stopReporting does so unless a further report is due.
func (p *Proxy) stopReporting() (stopped bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reporting = len(p.due) > 0
	return !p.reporting
}

func (p *Proxy) sendReports() {
	var again <-chan time.Time
	for {
		select {
		case <-p.done:
			return
		case <-p.due:
		case <-again:
		}
		activity, pause := p.nextReport()
		if p.report(activity) != nil {
			pause = retryListen
		}
		again = nil
		if pause > 0 {
			again = time.After(pause)
		} else if p.stopReporting() {
			return
		}
	}
}

// nextReport also returns when the one after it is due, or 0.
func (p *Proxy) nextReport() (Activity, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients == 0 {
		return p.activity, 0
	}
	p.activity.LastClient = time.Now()
	return p.activity, p.route.Heartbeat
}

// countClient counts one until ctx ends.
func (p *Proxy) countClient(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients++
	if p.route.Heartbeat > 0 && p.clients == 1 {
		p.markActive()
	}
	context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.clients--
	})
}

func (p *Proxy) requestWake(hold string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activity.WakeRequest != hold {
		p.activity.WakeRequest = hold
		p.markActive()
	}
}

// holdLimit is just short of the 10 s after which Kubernetes' clients give a TLS handshake up for
// good. A connection that is closed before that, they dial again.
const holdLimit = 9 * time.Second

// dial connects a client to the backend, as soon as the route allows. first is what was read from it so far.
func (p *Proxy) dial(ctx context.Context, client net.Conn, first hello) (net.Conn, error) {
	route, _ := p.current()
	if !route.allows(client.RemoteAddr()) {
		return nil, splice.ErrRefused
	}
	ctx = p.share.Budget.Admit(ctx, p.share.Owner, client.RemoteAddr())
	context.AfterFunc(ctx, func() { _ = client.Close() })
	waiting, cancel := context.WithTimeout(ctx, holdLimit)
	defer cancel()
	// Neither a balancer's health check, which sends nothing, nor a probe wakes a cluster or keeps it awake.
	if len(first.raw) == 0 && (route.Hold != "" || route.Heartbeat > 0) {
		var err error
		first, err = awaitHello(waiting, client)
		if err != nil {
			return nil, err
		}
	}
	if first.isProbe() {
		return nil, errors.Join(splice.ErrRefused, answerProbe(waiting, client, first, p.share.Owner))
	}
	p.countClient(ctx)
	backend, err := p.awaitBackend(waiting)
	if err != nil {
		return nil, err
	}
	if _, err := backend.Write(first.raw); err != nil {
		return nil, errors.Join(err, backend.Close())
	}
	context.AfterFunc(ctx, func() { _ = backend.Close() })
	return backend, nil
}

func (p *Proxy) awaitBackend(ctx context.Context) (net.Conn, error) {
	held := false
	for {
		var retry <-chan time.Time
		route, changed := p.current()
		if route.Hold != "" {
			held = true
			p.requestWake(route.Hold)
		} else {
			backend, err := splice.Dial(ctx, route.Backend.String())
			if err == nil || !held {
				return backend, err
			}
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
func (p *Proxy) Listen(ctx context.Context, log *slog.Logger) (shut func(), err error) {
	route, _ := p.current()
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(route.Listen))
	if err != nil {
		return nil, err
	}
	p.share.Budget.Reserve(ctx)
	go splice.Serve(ctx, socket, log, func(ctx context.Context, client net.Conn) (net.Conn, error) {
		return p.dial(ctx, client, hello{})
	})
	return func() { _ = socket.Close() }, nil
}

func (r Route) allows(client net.Addr) bool {
	from, err := netip.ParseAddrPort(client.String())
	return len(r.Allow) == 0 || err == nil && slices.ContainsFunc(r.Allow, func(p netip.Prefix) bool {
		return p.Contains(from.Addr().Unmap().WithZone(""))
	})
}
