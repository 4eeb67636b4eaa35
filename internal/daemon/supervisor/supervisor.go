// Package supervisor keeps the processes that are recorded on disk running. It has no Kubernetes
// client. Its children log to files and outlive it, and the next supervisor adopts them.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hangar-project/hangar/internal/daemon/home"
)

// Policy holds the times and sizes that a supervisor works by.
type Policy struct {
	// A process is probed every StartProbe until it is ready, then every Probe.
	StartProbe, Probe, ProbeTimeout time.Duration
	// A process is killed if it is not ready after StartDeadline, or not live for LiveDeadline.
	StartDeadline, LiveDeadline time.Duration
	// The pause before a restart doubles from MinBackoff to MaxBackoff, and is forgotten after Stable.
	MinBackoff, MaxBackoff, Stable time.Duration
	// A log is rotated when it has passed LogSize.
	LogSize int64
	// Starts is how many groups may start at once. None counts among them for longer than Turn.
	Starts int
	Turn   time.Duration
	// FreeMemory is in bytes.
	FreeMemory func() int64
}

// DefaultPolicy suits control-plane binaries on a machine that may be busy.
func DefaultPolicy() Policy {
	return Policy{
		StartProbe:    25 * time.Millisecond,
		Probe:         5 * time.Second,
		ProbeTimeout:  10 * time.Second,
		StartDeadline: 3 * time.Minute,
		LiveDeadline:  45 * time.Second,
		MinBackoff:    100 * time.Millisecond,
		MaxBackoff:    10 * time.Second,
		Stable:        30 * time.Second,
		LogSize:       10 << 20,
		// An API server spends much of its start asleep, so one for each processor would leave them idle.
		Starts:     3 * runtime.GOMAXPROCS(0),
		Turn:       time.Minute,
		FreeMemory: func() int64 { return freeMemory(os.DirFS("/")) },
	}
}

type supervisor struct {
	home      home.Home
	policy    Policy
	log       *slog.Logger
	admission admission

	mu      sync.Mutex
	groups  map[string]*group
	running sync.WaitGroup
}

// Run supervises a home until ctx ends, and then stops every process in order.
func Run(ctx context.Context, h home.Home, policy Policy, log *slog.Logger) error {
	release, err := h.SupervisorLock().Try()
	if err != nil {
		return fmt.Errorf("the supervisor's lock in %s: %w", h, err)
	}
	defer release()
	survivors, err := findSurvivors(h)
	if err != nil {
		return err
	}
	reported, err := Reports(h).IDs()
	if err != nil {
		return err
	}

	s := &supervisor{
		home:      h,
		policy:    policy,
		log:       log,
		admission: admission{policy: policy},
		groups:    map[string]*group{},
	}
	for id, found := range survivors {
		s.notify(ctx, id, found)
	}
	for _, id := range reported {
		s.notify(ctx, id, nil)
	}
	if err := Groups(h).Watch(ctx, func(id string) { s.notify(ctx, id, nil) }, nil); err != nil {
		return err // the processes keep serving, for the next supervisor to adopt
	}
	s.running.Wait()
	return nil
}

// notify has a group read its record again. Each group has a goroutine, so that none waits for another.
func (s *supervisor) notify(ctx context.Context, id string, survivors []survivor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.groups[id]
	if g == nil {
		g = newGroup(s, id, survivors)
		s.groups[id] = g
		s.running.Go(func() { g.run(ctx) })
	}
	g.poke()
}

// retire forgets a group that has no record, unless one has just arrived.
func (s *supervisor) retire(g *group) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(g.notice) > 0 {
		return false
	}
	delete(s.groups, g.id)
	return true
}

// Stop ends a home's supervisor and all its processes, in order, also those that a killed supervisor
// left behind. It reports whether anything was running.
func Stop(ctx context.Context, h home.Home) (bool, error) {
	wasRunning, err := signalSupervisor(ctx, h, (*process).terminate)
	if err != nil {
		return wasRunning, err
	}
	release, err := h.SupervisorLock().Try()
	if err != nil {
		return wasRunning, err
	}
	defer release()
	survivors, err := findSurvivors(h)
	s := &supervisor{home: h, log: slog.New(slog.DiscardHandler)}
	for id, found := range survivors {
		s.running.Go(newGroup(s, id, found).shutDown)
	}
	s.running.Wait()
	return wasRunning || len(survivors) > 0, err
}

// Dismiss ends a home's supervisor and leaves its processes running, for the next to adopt.
func Dismiss(ctx context.Context, h home.Home) error {
	_, err := signalSupervisor(ctx, h, (*process).kill)
	return err
}

func signalSupervisor(ctx context.Context, h home.Home, signal func(*process)) (bool, error) {
	p, err := openSupervisor(h)
	if p == nil {
		return false, err
	}
	signal(p)
	select {
	case <-p.exited:
		// A child caught between fork and exec shares the lock for a moment longer.
		release, err := h.SupervisorLock().Take(ctx)
		if err == nil {
			release()
		}
		return true, err
	case <-ctx.Done():
		return true, fmt.Errorf("the supervisor (pid %d) is still stopping: %w", p.pid, context.Cause(ctx))
	}
}

func openSupervisor(h home.Home) (*process, error) {
	pid, err := h.SupervisorLock().Holder()
	if err != nil || pid == 0 {
		return nil, err
	}
	p, err := adopt(pid, func() bool {
		holder, _ := h.SupervisorLock().Holder()
		return holder == pid
	})
	if errors.Is(err, errGone) {
		return nil, nil
	}
	return p, err
}

// Ended returns a channel that is closed when the supervisor that runs now has ended.
func Ended(h home.Home) (<-chan struct{}, error) {
	p, err := openSupervisor(h)
	if err != nil {
		return nil, err
	}
	if p == nil {
		return nil, ErrNotRunning
	}
	return p.exited, nil
}

// Programs lists the paths of all that the records run.
func Programs(h home.Home) ([]string, error) {
	ids, err := Groups(h).IDs()
	var paths []string
	for _, id := range ids {
		g, err := Groups(h).Get(id)
		if err != nil {
			return nil, err
		}
		if g == nil {
			continue
		}
		for _, u := range g.Units {
			for _, c := range u.Commands {
				paths = append(paths, c.binary(h))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}
