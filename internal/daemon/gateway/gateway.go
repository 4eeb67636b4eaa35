// Package gateway owns the published ports, and passes their connections on with TLS untouched.
package gateway

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// A Route publishes one backend.
type Route struct {
	Listen  netip.AddrPort `json:"listen"`
	Backend netip.AddrPort `json:"backend"`
	// Allow lists the ranges that clients may come from. Empty allows all.
	Allow []netip.Prefix `json:"allow,omitempty"`
	// Hold, if not empty, keeps clients waiting. It is reported back as a wake request when one does.
	Hold string `json:"hold,omitempty"`
	// Heartbeat, if not 0, is how often it is reported that clients are connected.
	Heartbeat time.Duration `json:"heartbeat,omitempty"`
}

// SameWay reports whether two routes lead the same clients to the same backend.
func (r Route) SameWay(other Route) bool {
	return r.Listen == other.Listen && r.Backend == other.Backend && slices.Equal(r.Allow, other.Allow)
}

// Equal reports whether two routes are the same in every way.
func (r Route) Equal(other Route) bool {
	return r.SameWay(other) && r.Hold == other.Hold && r.Heartbeat == other.Heartbeat
}

// Routes are one control plane's routes by name.
type Routes map[string]Route

// An Outcome says whether a route is being served.
type Outcome struct {
	Route    Route    `json:"route"`
	Error    string   `json:"error,omitempty"`
	Activity Activity `json:"news,omitzero"`
}

// A Report has the outcome of each of one control plane's routes.
type Report map[string]Outcome

// Table is what the gateway serves.
func Table(h home.Home) statefile.Table[Routes] {
	return statefile.Table[Routes]{Dir: h.Routes(), Durability: statefile.Durable}
}

// Reports is the table that the gateway writes.
func Reports(h home.Home) statefile.Table[Report] {
	return statefile.Table[Report]{Dir: h.Run("routes"), Durability: statefile.Volatile}
}

// retryListen paces the tries at a taken port. The kernel has no event for a port coming free.
const retryListen = 500 * time.Millisecond

// A listener is a Proxy with its port. Its fields are guarded by the gateway's lock.
type listener struct {
	*Proxy
	route    Route
	activity Activity
	close    func()
}

type gateway struct {
	home   home.Home
	log    *slog.Logger
	budget *splice.Budget

	mu        sync.Mutex
	listeners map[string]map[string]*listener
	retries   map[string]*time.Timer
}

// Run serves a home's routes until ctx ends. It calls ready once it has tried all that were saved.
func Run(ctx context.Context, h home.Home, log *slog.Logger, ready func()) error {
	g := &gateway{
		home:      h,
		log:       log,
		budget:    splice.NewBudget(),
		listeners: map[string]map[string]*listener{},
		retries:   map[string]*time.Timer{},
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reported, err := Reports(h).IDs()
	if err != nil {
		return err
	}
	for _, id := range reported {
		g.sync(ctx, id)
	}
	return Table(h).Watch(ctx, func(id string) { g.sync(ctx, id) }, ready)
}

func (g *gateway) sync(ctx context.Context, id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if timer := g.retries[id]; timer != nil {
		timer.Stop()
		delete(g.retries, id)
	}
	if ctx.Err() != nil {
		return
	}
	settled, err := g.serve(ctx, id)
	if err != nil {
		g.log.Error("cannot serve routes", "id", id, "error", err)
	}
	if err != nil || !settled {
		g.retries[id] = time.AfterFunc(retryListen, func() { g.sync(ctx, id) })
	}
}

func (g *gateway) serve(ctx context.Context, id string) (settled bool, err error) {
	saved, err := Table(g.home).Get(id)
	if err != nil {
		return false, err
	}
	var routes Routes
	if saved != nil {
		routes = *saved
	}
	open := map[string]*listener{}
	maps.Copy(open, g.listeners[id])
	for name, l := range open {
		// A changed route ends its connections, so that a client no longer allowed is put out.
		if !routes[name].SameWay(l.route) {
			l.close()
			delete(open, name)
		}
	}
	if saved == nil {
		delete(g.listeners, id)
		return true, Reports(g.home).Delete(id)
	}
	g.listeners[id] = open
	report := Report{}
	for name, route := range routes {
		outcome := Outcome{Route: route}
		if l := open[name]; l != nil {
			l.Set(route)
			outcome.Activity = l.activity
			report[name] = outcome
			continue
		}
		l, err := g.listen(ctx, id, route)
		if err != nil {
			outcome.Error = err.Error()
		} else {
			open[name] = l
		}
		report[name] = outcome
	}
	return len(open) == len(routes), Reports(g.home).Put(id, report)
}

func (g *gateway) listen(ctx context.Context, id string, route Route) (*listener, error) {
	l := &listener{route: route}
	own, cancel := context.WithCancel(ctx)
	l.Proxy = NewProxy(own, route, Share{Budget: g.budget, Owner: id}, func(activity Activity) error {
		g.mu.Lock()
		l.activity = activity
		g.mu.Unlock()
		g.sync(ctx, id) // it tries again by itself
		return nil
	})
	shut, err := l.Listen(own, g.log)
	if err != nil {
		cancel()
		return nil, err
	}
	l.close = func() {
		cancel()
		shut()
	}
	return l, nil
}
