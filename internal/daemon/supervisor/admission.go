package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// admission bounds how many groups start at once, and starts none that memory would not hold.
type admission struct {
	policy Policy

	mu                sync.Mutex
	waiting, starting []*ticket
	// recheck is set while a group waits for memory, which the kernel has no event for.
	recheck *time.Timer
}

// A ticket is one group's place.
type ticket struct {
	priority workload.Priority
	memory   int64
	// news has the latest reason to wait, which is "" once there is none.
	news chan string
	told string
}

func (t *ticket) tell(why string) {
	if why == t.told {
		return
	}
	select {
	case <-t.news:
	default:
	}
	t.told = why
	t.news <- why
}

// enter returns a ticket that has news at once.
func (a *admission) enter(priority workload.Priority, memory int64) *ticket {
	t := &ticket{priority: priority, memory: memory, news: make(chan string, 1), told: "nothing yet"}
	a.change(func() { a.waiting = append(a.waiting, t) })
	return t
}

func (a *admission) leave(t *ticket) {
	isSame := func(other *ticket) bool { return other == t }
	a.change(func() {
		a.waiting = slices.DeleteFunc(a.waiting, isSame)
		a.starting = slices.DeleteFunc(a.starting, isSame)
	})
}

func (a *admission) change(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
	if a.recheck != nil {
		a.recheck.Stop()
	}
	if len(a.waiting) == 0 {
		return
	}
	free := a.policy.FreeMemory()
	slices.SortStableFunc(a.waiting, func(x, y *ticket) int { return cmp.Compare(x.priority, y.priority) })
	a.waiting = slices.DeleteFunc(a.waiting, func(t *ticket) bool {
		why := a.reasonToWait(t, free)
		t.tell(why)
		if why == "" {
			a.starting = append(a.starting, t)
		}
		return why == ""
	})
	a.recheck = time.AfterFunc(a.policy.Probe/5, func() { a.change(func() {}) })
}

const waitsForMemory = "waits for memory"

// WaitsForMemory reports whether a process's message is that, which waiting is unlikely to fix.
func WaitsForMemory(message string) bool { return strings.HasPrefix(message, waitsForMemory) }

// reasonToWait is "" for a group that may start. A wake waits only for other wakes, since its clients are waiting.
func (a *admission) reasonToWait(t *ticket, free int64) string {
	need, limit := t.memory, a.policy.Starts
	if t.priority == workload.Spare {
		need, limit = 2*need, 1 // it leaves room for a cluster that somebody asks for
	}
	ahead, promised := 0, int64(0)
	for _, other := range a.starting {
		promised += other.memory
		if t.priority != workload.Wake || other.priority == workload.Wake {
			ahead++
		}
	}
	switch {
	case need > free:
		return fmt.Sprintf(waitsForMemory+": the control plane asks for %d MiB, and this machine has less free\n"+
			"  put a cluster to sleep, destroy one, or keep fewer standbys; it then starts by itself", need>>20)
	case ahead >= limit || need > free-promised:
		return "waits its turn, while other control planes start"
	}
	return ""
}

// queue holds the group's keepers back until it is admitted, and keeps its place until they have started.
func (g *group) queue(ctx context.Context, record Group) {
	t := g.admission.enter(record.Priority, record.Memory)
	why := <-t.news
	g.state.Lock()
	g.held = why
	g.state.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	g.leaveQueue = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		defer g.admission.leave(t)
		for why != "" {
			select {
			case <-ctx.Done():
				return
			case why = <-t.news:
				g.update(func() { g.held = why })
			}
		}
		overdue := time.After(g.policy.Turn)
		for {
			started, changed := g.started()
			if started {
				return
			}
			select {
			case <-changed:
			case <-overdue:
				return
			case <-ctx.Done():
				return
			}
		}
	})
}

// started reports whether each process is ready, or one has failed.
func (g *group) started() (bool, <-chan struct{}) {
	g.state.Lock()
	defer g.state.Unlock()
	ready := 0
	for _, k := range g.keepers {
		switch k.report.Phase {
		case Failing:
			return true, nil
		case Ready:
			ready++
		}
	}
	return ready == len(g.keepers), g.changed
}
