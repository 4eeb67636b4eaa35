package supervisor

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A group applies one record. Only its own goroutine changes which keepers it has.
type group struct {
	*supervisor
	id        string
	notice    chan struct{}
	survivors []survivor
	// leaveQueue gives up its place in the admission.
	leaveQueue func()

	// state guards the fields below and each keeper's report.
	state   sync.Mutex
	keepers []*keeper
	failure string
	// held says why it may not start yet.
	held string
	// changed is closed and replaced at each change.
	changed chan struct{}
}

func newGroup(s *supervisor, id string, survivors []survivor) *group {
	return &group{
		supervisor: s,
		id:         id,
		survivors:  survivors,
		leaveQueue: func() {},
		notice:     make(chan struct{}, 1),
		changed:    make(chan struct{}),
	}
}

// poke has the group read its record again.
func (g *group) poke() {
	select {
	case g.notice <- struct{}{}:
	default:
	}
}

func (g *group) run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			g.shutDown()
			return
		case <-g.notice:
		case <-retry:
		}
		gone, err := g.sync(ctx)
		if gone && g.retire(g) {
			return
		}
		retry = nil
		if err != nil {
			g.log.Error("cannot apply a record", "id", g.id, "error", err)
			g.update(func() { g.failure = err.Error() })
			retry = time.After(g.policy.Probe)
		}
	}
}

// sync leaves the processes alone if the record cannot be read.
func (g *group) sync(ctx context.Context) (gone bool, err error) {
	record, err := Groups(g.home).Get(g.id)
	if err != nil {
		return false, err
	}
	if record != nil && !record.Remove {
		return false, g.apply(ctx, *record)
	}
	g.shutDown()
	if record == nil {
		return true, nil
	}
	if err := os.RemoveAll(g.home.Plane(g.id)); err != nil {
		return false, err
	}
	err = Groups(g.home).Delete(g.id)
	return err == nil, err
}

// apply stops what has changed, then writes the files, then starts what is missing.
func (g *group) apply(ctx context.Context, record Group) error {
	g.adoptSurvivors(record)
	var wanted, fresh []*keeper
	for _, u := range record.Units {
		for _, c := range u.Commands {
			k := newKeeper(g, u, c)
			if i := slices.IndexFunc(g.keepers, func(old *keeper) bool { return old.mark == k.mark }); i >= 0 {
				k = g.keepers[i]
			}
			wanted = append(wanted, k)
			if k.cancel == nil {
				fresh = append(fresh, k)
			}
		}
	}
	for _, old := range slices.Backward(g.keepers) {
		if !slices.Contains(wanted, old) {
			old.stop()
		}
	}
	cold := len(g.keepers) == 0
	if cold || len(wanted) == 0 {
		g.leaveQueue()
	}
	g.state.Lock()
	g.keepers = wanted
	if cold {
		g.held = ""
	}
	g.state.Unlock()
	if cold && len(wanted) > 0 && record.Priority != workload.Unqueued {
		g.queue(ctx, record)
	}

	var err error
	for _, u := range record.Units {
		err = errors.Join(err, writeFiles(UnitDir(g.home, g.id, u.Name), u.Files))
	}
	if err != nil {
		return err
	}
	// Adopted processes are probed before the first report, so that a new supervisor never calls
	// a serving cluster unready.
	for _, k := range fresh {
		k.probeAdopted(ctx)
	}
	g.update(func() { g.failure = "" })
	for _, k := range fresh {
		k.start(ctx)
	}
	return nil
}

// adoptSurvivors gives each survivor a keeper, not yet started, in the record's order. Those that
// the record does not name come last, and so stop first.
func (g *group) adoptSurvivors(record Group) {
	var keepers []*keeper
	take := func(u Unit, c Command) {
		g.survivors = slices.DeleteFunc(g.survivors, func(s survivor) bool {
			if s.Unit != u.Name || s.Command != c.Name {
				return false
			}
			k := newKeeper(g, u, c)
			k.mark, k.process = s.mark, s.process
			keepers = append(keepers, k)
			g.log.Info("adopted", "id", g.id, "command", c.Name, "pid", s.pid)
			return true
		})
	}
	for _, u := range record.Units {
		for _, c := range u.Commands {
			take(u, c)
		}
	}
	for len(g.survivors) > 0 {
		stray := g.survivors[0]
		take(Unit{Name: stray.Unit}, Command{Name: stray.Command, StopGrace: 5 * time.Second})
	}
	g.state.Lock()
	defer g.state.Unlock()
	g.keepers = append(g.keepers, keepers...)
}

func (g *group) shutDown() {
	g.leaveQueue()
	var order Group
	if record, err := Groups(g.home).Get(g.id); err == nil && record != nil {
		order = *record
	}
	g.adoptSurvivors(order)
	for _, k := range g.keepers {
		k.release() // all at once, so that none restarts while another is stopping
	}
	for _, k := range slices.Backward(g.keepers) {
		k.stop()
	}
	g.keepers = nil
	if err := Reports(g.home).Delete(g.id); err != nil {
		g.log.Error("cannot delete a report", "id", g.id, "error", err)
	}
}

// update changes the group's state and publishes it.
func (g *group) update(change func()) {
	g.state.Lock()
	defer g.state.Unlock()
	change()
	close(g.changed)
	g.changed = make(chan struct{})
	report := Report{Supervisor: os.Getpid(), Error: g.failure}
	for _, k := range g.keepers {
		p := k.report
		p.Fingerprint = k.mark.Fingerprint
		report.Processes = append(report.Processes, p)
	}
	if err := Reports(g.home).Put(g.id, report); err != nil {
		g.log.Error("cannot write a report", "id", g.id, "error", err)
		// On a full disk the old one stays, and nothing else may happen that would replace it.
		time.AfterFunc(g.policy.Probe, g.poke)
	}
}

// obstacle says why a unit that comes after others may not start yet, or "". The channel says when to ask again.
func (g *group) obstacle(units []string) (Phase, string, <-chan struct{}) {
	g.state.Lock()
	defer g.state.Unlock()
	for _, k := range g.keepers {
		if slices.Contains(units, k.report.Unit) && k.report.Phase != Ready {
			return Waiting, "waits for " + k.report.Unit, g.changed
		}
	}
	return Starting, g.held, g.changed
}
