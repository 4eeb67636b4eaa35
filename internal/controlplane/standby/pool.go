// Package standby keeps control planes started that nobody owns yet, and hands each to one new cluster.
package standby

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Settings say what to keep in the pool.
type Settings struct {
	Count   int    `json:"count,omitempty"`
	Release string `json:"release,omitempty"`
}

// A record is a standby on disk. It is there from before its first process until its cluster holds the keys.
type record struct {
	Born time.Time                      `json:"born"`
	Spec v1beta1.HostedControlPlaneSpec `json:"spec"`
	Keys pki.Stored                     `json:"keys"`
	// Owner is the HostedCluster that took it, or retired. It is never changed once it is set.
	Owner types.UID `json:"owner,omitempty"`
}

const (
	retired types.UID = "retired"
	// maxAge keeps a cluster from beginning with old keys.
	maxAge = 7 * 24 * time.Hour
	// refillAfter leaves the processors to a cluster that has just taken a standby.
	refillAfter = 3 * time.Second
	retryAfter  = 10 * time.Second
)

// A Pool is the standbys of one home.
type Pool struct {
	Settings
	Home     home.Home
	Runtime  runtime.Runtime
	Resolver *pin.Resolver
	// Ignition is where control planes reach the ignition server.
	Ignition workload.Address
	Log      *slog.Logger
	Clock    clock.Clock

	// mu guards the records' owners too.
	mu    sync.Mutex
	ready map[string]*prepared
	taken time.Time
	// wake has the pool reconciled. It is set before any standby is ready.
	wake func()
}

func records(h home.Home) statefile.Table[record] {
	return statefile.Table[record]{Dir: h.Standbys(), Durability: statefile.Durable}
}

// Releases are those that a home's standbys run.
func Releases(h home.Home) (releases []v1beta1.PinnedRelease, _ error) {
	for _, id := range IDs(h) {
		r, err := records(h).Get(id)
		if err != nil {
			return nil, err
		}
		if r != nil {
			releases = append(releases, r.Spec.Hangar.Release)
		}
	}
	return releases, nil
}

// A Summary describes a standby to a person.
type Summary struct {
	ID, Version, State string
	Born               time.Time
}

// List describes the standbys that nobody has taken.
func List(h home.Home) (all []Summary, _ error) {
	for _, id := range IDs(h) {
		r, err := records(h).Get(id)
		report, reportErr := supervisor.Reports(h).Get(id)
		if err := errors.Join(err, reportErr); err != nil {
			return all, err
		}
		if r == nil || r.Owner != "" {
			continue
		}
		state := "Running"
		if pid, _ := h.SupervisorLock().Holder(); pid == 0 {
			state = "Stopped"
		} else if report == nil || slices.ContainsFunc(report.Processes, func(p supervisor.ProcessReport) bool {
			return p.Phase != supervisor.Ready
		}) {
			state = "Starting"
		}
		all = append(all, Summary{ID: id, Version: r.Spec.Hangar.Release.Version, State: state, Born: r.Born})
	}
	return all, nil
}

// IDs lists a home's standbys, with those that are being handed over.
func IDs(h home.Home) []string {
	ids, _ := records(h).IDs()
	return ids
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
		next, err := p.reconcile(runner.For("standbys"), c)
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
func (p *Pool) reconcile(tasks *async.Tasks, c client.Client) (time.Duration, error) {
	defer tasks.Prune()
	next := maxAge
	ids, err := records(p.Home).IDs()
	if err != nil {
		return next, err
	}
	var template async.Result[*v1beta1.HostedControlPlaneSpec]
	if p.Count > 0 {
		template = async.Do(tasks, async.Task[*v1beta1.HostedControlPlaneSpec]{
			Name:    "template",
			Timeout: async.NoTimeout,
			Run: func(ctx context.Context, _ func(*v1beta1.HostedControlPlaneSpec)) (*v1beta1.HostedControlPlaneSpec, error) {
				return p.template(ctx, c)
			},
		})
		if !template.Done {
			return next, template.Err
		}
	}

	var errs []error
	kept, starting := 0, false
	for _, id := range ids {
		r, err := records(p.Home).Get(id)
		if r == nil {
			errs = append(errs, err)
			continue
		}
		// Both tasks have the standby's name, so that they never overlap.
		task := async.Task[struct{}]{Name: id, Input: "release"}
		task.Run = async.Action(func(ctx context.Context) error { return p.release(ctx, c, id) })
		left := maxAge - p.Clock.Since(r.Born)
		keep := r.Owner == "" && kept < p.Count && left > 0 &&
			equality.Semantic.DeepEqual(r.Spec.Hangar.Release, template.Value.Hangar.Release)
		if keep {
			kept++
			next = min(next, left)
			task.Input = "prepare"
			task.Run = async.Action(func(ctx context.Context) error { return p.prepare(ctx, id) })
		}
		result := async.Do(tasks, task)
		if keep && result.Done && !p.isReady(id) {
			// A handover has failed, or has just happened.
			tasks.Cancel(id)
			p.wake()
		}
		starting = starting || keep && !result.Done
		if !errors.Is(result.Err, errPending) {
			errs = append(errs, result.Err)
		}
	}
	if err := errors.Join(errs...); err != nil || starting || kept >= p.Count {
		return next, err
	}
	if wait := p.untilRefill(); wait > 0 {
		return min(next, wait), nil
	}
	if err := p.add(template.Value); err != nil {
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
func (p *Pool) add(template *v1beta1.HostedControlPlaneSpec) error {
	r := &record{Born: p.Clock.Now(), Spec: *template.DeepCopy()}
	r.Spec.Hangar.ID = state.NewID()
	r.Spec.ClusterID = uuid.NewString()
	keys, err := state.New(r.Spec.Hangar.ID, v1beta1.Rotations{}, state.OwnKeys{}, r.Born)
	if err != nil {
		return err
	}
	p.Log.Info("adding a standby", "id", r.Spec.Hangar.ID)
	return p.store(r, keys)
}

func (p *Pool) store(r *record, keys state.State) error {
	stored, err := keys.Store()
	if err != nil {
		return err
	}
	r.Keys = stored
	return records(p.Home).Put(r.Spec.Hangar.ID, *r)
}

func (p *Pool) isReady(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready[id] != nil
}
