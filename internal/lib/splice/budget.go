package splice

import (
	"container/list"
	"context"
	"net"
	"net/netip"
	"sync"
)

const (
	// perConnection is two sockets, and a pipe for each direction.
	perConnection = 6
	// spareDescriptors are for files, and for clients that have been accepted and not yet admitted.
	spareDescriptors = 128
)

// A Budget shares a process's file descriptors among the owners of its connections. Any one owner may use all of
// them. Once they run out, each new connection ends the oldest one of the busiest client of the busiest owner.
type Budget struct {
	mu sync.Mutex
	// free may be negative while listeners alone exceed the limit.
	free   int
	owners map[string]*share
}

// A share has one owner's connections by their client's address, oldest first.
type share struct {
	count   int
	clients map[netip.Addr]*list.List
}

type connection struct {
	owner  string
	client netip.Addr
	end    context.CancelFunc
	// place is nil once the connection no longer counts.
	place *list.Element
}

// NewBudget returns one for this process's limit.
func NewBudget() *Budget { return newBudget(descriptorLimit() - spareDescriptors) }

func newBudget(descriptors int) *Budget {
	return &Budget{free: descriptors, owners: map[string]*share{}}
}

// Reserve sets a listener's descriptor aside until ctx ends.
func (b *Budget) Reserve(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.take(1)
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.free++
	})
}

// Admit counts a client's connection until ctx ends. The context that it returns also ends when the connection
// has to make room for another, and the caller must then close it.
func (b *Budget) Admit(ctx context.Context, owner string, client net.Addr) context.Context {
	from, _ := netip.ParseAddrPort(client.String())
	ctx, end := context.WithCancel(ctx)
	c := &connection{owner: owner, client: from.Addr(), end: end}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.take(perConnection)
	if b.owners[owner] == nil {
		b.owners[owner] = &share{clients: map[netip.Addr]*list.List{}}
	}
	s := b.owners[owner]
	if s.clients[c.client] == nil {
		s.clients[c.client] = list.New()
	}
	c.place = s.clients[c.client].PushBack(c)
	s.count++
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.remove(c)
	})
	return ctx
}

func (b *Budget) take(descriptors int) {
	for b.free < descriptors && len(b.owners) > 0 {
		busiest := largest(b.owners, func(s *share) int { return s.count })
		oldest := largest(busiest.clients, (*list.List).Len).Front().Value.(*connection)
		b.remove(oldest)
		oldest.end()
	}
	b.free -= descriptors
}

func (b *Budget) remove(c *connection) {
	if c.place == nil {
		return
	}
	s := b.owners[c.owner]
	s.clients[c.client].Remove(c.place)
	s.count--
	c.place = nil
	b.free += perConnection
	if s.clients[c.client].Len() == 0 {
		delete(s.clients, c.client)
	}
	if s.count == 0 {
		delete(b.owners, c.owner)
	}
}

func largest[K comparable, V any](values map[K]V, size func(V) int) (found V) {
	most := 0
	for _, value := range values {
		if size(value) > most {
			found, most = value, size(value)
		}
	}
	return found
}
