package supervisor

import (
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func TestAdmission(t *testing.T) {
	const turn, memory = "waits its turn", "waits for memory"
	free := int64(1000)
	a := &admission{policy: Policy{Starts: 2, Probe: time.Hour, FreeMemory: func() int64 { return free }}}
	is := func(what string, ticket *ticket, want string) {
		t.Helper()
		if !strings.HasPrefix(ticket.told, want) || want == "" && ticket.told != "" {
			t.Fatalf("%s: %q, want %q", what, ticket.told, want)
		}
	}
	first := a.enter(workload.Start, 100)
	second := a.enter(workload.Start, 100)
	spare := a.enter(workload.Spare, 100)
	third := a.enter(workload.Start, 100)
	is("the second of two", second, "")
	is("a third", third, turn)
	wakes := []*ticket{a.enter(workload.Wake, 100), a.enter(workload.Wake, 100), a.enter(workload.Wake, 100)}
	is("a wake beside other starts", wakes[1], "")
	is("a third wake", wakes[2], turn)
	for _, done := range []*ticket{first, second, wakes[0]} {
		a.leave(done)
	}
	is("the wake that came last", wakes[2], "")
	is("the start that came before it", third, turn)
	a.leave(wakes[1])
	is("that start, later", third, "")
	a.leave(wakes[2])
	is("a standby beside any start", spare, turn)

	free = 150
	next := a.enter(workload.Wake, 100)
	is("one whose memory is promised to another", next, turn)
	free = 50
	a.leave(third)
	is("one that does not fit", next, memory)
	free = 150
	a.change(func() {})
	is("the same, once it does", next, "")
	a.leave(next)
	is("a standby that would take the last room", spare, memory)
}

func TestFreeMemoryIsTheLeastOfAllLimits(t *testing.T) {
	root := fstest.MapFS{}
	for _, step := range []struct {
		files map[string]string
		want  int64
	}{
		{nil, math.MaxInt64},
		{
			map[string]string{
				"proc/meminfo":                 "MemTotal: 9 kB\nMemAvailable: 4 kB\n",
				"proc/self/cgroup":             "1:cpu:/x\n0::/a/b\n",
				"sys/fs/cgroup/a/b/memory.max": "max\n",
			},
			4096,
		},
		{
			map[string]string{
				"sys/fs/cgroup/a/memory.max":     "3000\n",
				"sys/fs/cgroup/a/memory.current": "2500\n",
				"sys/fs/cgroup/a/memory.stat":    "anon 2200\ninactive_file 200\nactive_file 100\n",
			},
			800,
		},
	} {
		for name, text := range step.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := freeMemory(root); got != step.want {
			t.Errorf("%d, want %d", got, step.want)
		}
	}
}
