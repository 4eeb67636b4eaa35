package splice_test

import (
	"context"
	"net"
	"testing"

	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/test/framework"
)

func from(last byte) net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, last), Port: 1} }

func countOpen(connections []context.Context) (open int) {
	for _, ctx := range connections {
		if ctx.Err() == nil {
			open++
		}
	}
	return open
}

func TestNoOwnerLosesAConnectionWithinItsShare(t *testing.T) {
	framework.Property(t, func(r *rapid.T) {
		owners := []string{"a", "b", "c"}
		capacity := rapid.IntRange(len(owners), 30).Draw(r, "capacity")
		budget := splice.NewBudgetFor(capacity)
		admitted := map[string][]context.Context{}
		arrivals := rapid.SliceOfN(rapid.SampledFrom(owners), 0, 100).Draw(r, "arrivals")
		for _, owner := range arrivals {
			admitted[owner] = append(admitted[owner], budget.Admit(t.Context(), owner, from(1)))
		}
		total := 0
		for owner, connections := range admitted {
			open := countOpen(connections)
			total += open
			// An owner at exactly its share may be the busiest.
			if open < min(len(connections), capacity/len(owners)-1) {
				r.Fatalf("%s keeps %d of %d connections", owner, open, len(connections))
			}
		}
		if want := min(len(arrivals), capacity); total != want {
			r.Fatalf("%d connections are open, want %d", total, want)
		}
	})
}

func TestAFloodEndsOnlyItsOwnConnections(t *testing.T) {
	budget := splice.NewBudgetFor(10)
	others := []context.Context{budget.Admit(t.Context(), "a", from(1)), budget.Admit(t.Context(), "b", from(2))}
	var flood []context.Context
	for range 100 {
		flood = append(flood, budget.Admit(t.Context(), "a", from(2)))
	}
	if open := countOpen(others); open != 2 {
		t.Errorf("%d of the 2 other clients are still connected", open)
	}
	if open := countOpen(flood[92:]); open != 8 || countOpen(flood) != 8 {
		t.Errorf("the flood keeps %d connections, and %d of its newest 8", countOpen(flood), open)
	}
	budget.Reserve(t.Context())
	if open := countOpen(flood); open != 7 {
		t.Errorf("after a new listener the flood keeps %d connections, want 7", open)
	}
}
