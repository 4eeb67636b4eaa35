// Package standby keeps control planes started that nobody owns yet, and hands each to one new cluster.
package standby

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Settings say what to keep in the pool.
type Settings struct {
	Count   int    `json:"count,omitempty"`
	Release string `json:"release,omitempty"`
	// Source, if set, is the NAMESPACE/NAME of the cluster that they are clones of.
	Source string `json:"source,omitempty"`
}

const (
	// maxAge keeps a cluster from beginning with old keys.
	maxAge = 7 * 24 * time.Hour
	// refillAfter leaves the processors to a cluster that has just taken a standby.
	refillAfter = 3 * time.Second
	retryAfter  = 10 * time.Second
	// sourcePeriod is how often the pool looks whether its source has woken or gone to sleep.
	sourcePeriod = 2 * time.Second
)

// A Pool is the standbys of one management side.
type Pool struct {
	Settings
	Place    Place
	Runtime  runtime.Runtime
	Resolver *pin.Resolver
	// Ignition is where control planes reach the ignition server.
	Ignition workload.Address
	// FindSource returns nil while a cluster is none.
	FindSource func(context.Context, client.ObjectKey) (*Source, error)
	Log        *slog.Logger
	Clock      clock.Clock

	// mu guards the records' owners too.
	mu    sync.Mutex
	ready map[string]*prepared
	taken time.Time
	// wake has the pool reconciled. It is set before any standby is ready.
	wake func()
}

// Run keeps the pool at its size until ctx ends. The client must not read from a cache.
func (p *Pool) Run(ctx context.Context, c client.Client) {
	news := make(chan struct{}, 1)
	p.wake = func() {
		select {
		case news <- struct{}{}:
		default:
		}
	}
	runner := async.NewRunner(ctx, p.Clock, func(string) { p.wake() })
	for ctx.Err() == nil {
		next, err := p.reconcile(ctx, runner.For("standbys"), c)
		if err != nil {
			p.Log.Error("cannot keep the standbys", "error", problem.OneLine(err))
			next = min(next, retryAfter)
		}
		timer := p.Clock.NewTimer(next)
		select {
		case <-ctx.Done():
		case <-news:
		case <-timer.C():
		}
		timer.Stop()
	}
}

// reconcile gives each standby its task, and adds one if there are too few. It returns how soon to look again.
func (p *Pool) reconcile(ctx context.Context, tasks *async.Tasks, c client.Client) (time.Duration, error) {
	defer tasks.Prune()
	next := maxAge
	ids, err := p.Place.ids(ctx)
	if err != nil {
		return next, err
	}
	count := p.Count
	var source *Source
	if namespace, name, isClone := strings.Cut(p.Source, "/"); isClone && count > 0 {
		next = sourcePeriod
		if source, err = p.FindSource(ctx, client.ObjectKey{Namespace: namespace, Name: name}); err != nil {
			return next, err
		} else if source == nil {
			count = 0
		}
	}
	var wanted async.Result[*template]
	if count > 0 {
		task := async.Task[*template]{Name: "template", Timeout: async.NoTimeout}
		task.Run = func(ctx context.Context, _ func(*template)) (*template, error) { return p.template(ctx, c, source) }
		if source != nil {
			task.Input = fmt.Sprint(source.Data, " ", source.Cluster.Generation)
		}
		if wanted = async.Do(tasks, task); !wanted.Done {
			return next, wanted.Err
		}
	}

	var errs []error
	kept, busy := 0, false
	for _, id := range ids {
		r, err := p.Place.get(ctx, id)
		if r == nil {
			errs = append(errs, err)
			continue
		}
		// Both tasks have the standby's name, so that they never overlap.
		task := async.Task[struct{}]{Name: id, Input: "release"}
		task.Run = async.Action(func(ctx context.Context) error { return p.release(ctx, c, id) })
		left := maxAge - p.Clock.Since(r.Born)
		keep := r.Owner == "" && kept < count && left > 0 && r.isOf(wanted.Value)
		if keep {
			kept++
			next = min(next, left)
			task.Input = "prepare"
			task.Run = async.Action(func(ctx context.Context) error { return p.prepare(ctx, id, wanted.Value) })
		}
		result := async.Do(tasks, task)
		if keep && result.Done && !p.isReady(id) {
			// A handover has failed, or has just happened.
			tasks.Cancel(id)
			p.wake()
		}
		busy = busy || keep && !result.Done
		if !errors.Is(result.Err, errPending) {
			errs = append(errs, result.Err)
		}
	}
	if err := errors.Join(errs...); err != nil || busy || kept >= count {
		return next, err
	}
	if wait := p.untilRefill(); wait > 0 {
		return min(next, wait), nil
	}
	if err := p.add(ctx, wanted.Value); err != nil {
		return next, err
	}
	p.wake()
	return next, nil
}

func (p *Pool) untilRefill() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken.Add(refillAfter).Sub(p.Clock.Now())
}

// add stores the record of a new standby, with its keys.
func (p *Pool) add(ctx context.Context, t *template) error {
	r := &record{Born: p.Clock.Now(), Spec: *t.spec.DeepCopy(), Data: t.data()}
	r.Spec.Hangar.ID = state.NewID()
	r.Spec.ClusterID = uuid.NewString()
	keys, err := state.New(r.id(), r.Spec.Hangar.Rotate, state.OwnKeys{}, r.Born)
	if err != nil {
		return err
	}
	p.Log.Info("adding a standby", "id", r.id())
	return p.store(ctx, r, keys)
}

func (p *Pool) store(ctx context.Context, r *record, keys state.State) error {
	stored, err := keys.Store()
	if err != nil {
		return err
	}
	r.Keys = stored
	return p.Place.put(ctx, r)
}

func (p *Pool) isReady(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready[id] != nil
}
