package etcd

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/test/framework"
)

// A member may start any number of times at each step, or miss a step altogether.
func TestAMemberEndsOnTheRightStore(t *testing.T) {
	framework.Property(t, func(r *rapid.T) {
		v := volume(t.TempDir())
		write := func(name string) {
			framework.Check(t,
				cmp.Or(os.MkdirAll(v.path("member/wal"), 0o700), os.WriteFile(v.path("member/wal/"+name), nil, 0o600)))
		}
		write("old")
		want := "old"
		for restore := range rapid.IntRange(1, 3).Draw(r, "restores") {
			order := datadir.RestoreOrder{ID: fmt.Sprint(restore), Receiver: "first"}
			member := rapid.SampledFrom([]string{"first", "other"}).Draw(r, "member")
			start := func(step datadir.RestoreStep, least int) {
				order.Step = step
				for range rapid.IntRange(least, 2).Draw(r, "starts") {
					framework.Check(t, v.obey(order, member))
					if !v.hasData() {
						write(order.ID) // it is given the snapshot, or joins the one that was
					}
				}
			}
			if rapid.Bool().Draw(r, "commits") {
				start(datadir.Try, map[string]int{"first": 1}[member])
				start(datadir.Commit, 1)
				want = order.ID
			} else {
				start(datadir.Try, 0)
				start(datadir.RollBack, 1)
			}
			if have := framework.Must(os.ReadDir(v.path("member/wal")))(t); len(have) != 1 || have[0].Name() != want {
				r.Fatalf("after %+v it runs on %v, and not on %s", order, have, want)
			}
		}
	})
}

func TestOnlyWasteIsWorthAStop(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		size, inUse int64
		full, want  bool
	}{
		"a small store":                 {60, 1, false, false},
		"a large one, mostly in use":    {500, 300, false, false},
		"a large one, mostly waste":     {500, 200, false, true},
		"one near its quota":            {900, 800, false, true},
		"a full one with nothing to go": {1000, 990, true, false},
	} {
		if wasteful(c.size*mib, c.inUse*mib, 1000*mib, c.full) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
