// Package async runs slow work beside a controller, so that no reconcile waits for a network
// and one slow cluster never delays another.
package async

import (
	"context"
	"reflect"
	"sync"
	"time"
)

// Jobs runs at most one job for each key, and tries a failed one again until it is forgotten.
type Jobs[T any] struct {
	ctx     context.Context //nolint:containedctx // jobs outlive the reconcile that asks for them
	changed func(key string)

	mu   sync.Mutex
	jobs map[string]*job[T]
}

// An Outcome is how far a job has got.
type Outcome[T any] struct {
	Done  bool
	Value T
	// Err is that of the last try. It stays while the next runs.
	Err      error
	Progress string
}

// Work is one try at a job.
type Work[T any] func(ctx context.Context, progress func(string)) (T, error)

type job[T any] struct {
	input   string
	outcome Outcome[T]
	cancel  context.CancelFunc
}

const (
	minPause = 500 * time.Millisecond
	maxPause = 20 * time.Second
)

// New returns jobs that end with ctx. It calls changed whenever a job has something new to say.
func New[T any](ctx context.Context, changed func(key string)) *Jobs[T] {
	return &Jobs[T]{ctx: ctx, changed: changed, jobs: map[string]*job[T]{}}
}

// Get returns the outcome so far of the job for key. It starts the work if there is no such job, or
// in place of one that was started with another input.
func (j *Jobs[T]) Get(key, input string, work Work[T]) Outcome[T] {
	return j.Poll(key, input, 0, work)
}

// Poll is Get for work that is done again and again, with that period. Only another outcome is news.
func (j *Jobs[T]) Poll(key, input string, period time.Duration, work Work[T]) Outcome[T] {
	j.mu.Lock()
	defer j.mu.Unlock()
	if old := j.jobs[key]; old != nil && old.input == input {
		return old.outcome
	} else if old != nil {
		old.cancel()
	}
	ctx, cancel := context.WithCancel(j.ctx)
	j.jobs[key] = &job[T]{input: input, cancel: cancel}
	go j.run(ctx, key, j.jobs[key], period, work)
	return Outcome[T]{}
}

// Forget ends the job for key, and drops its outcome.
func (j *Jobs[T]) Forget(key string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if old := j.jobs[key]; old != nil {
		old.cancel()
		delete(j.jobs, key)
	}
}

func (j *Jobs[T]) run(ctx context.Context, key string, job *job[T], period time.Duration, work Work[T]) {
	update := func(change func(*Outcome[T])) {
		j.mu.Lock()
		before := job.outcome
		change(&job.outcome)
		news := period == 0 || !reflect.DeepEqual(before.Value, job.outcome.Value) || (before.Err == nil) != (job.outcome.Err == nil) || before.Done != job.outcome.Done
		j.mu.Unlock()
		if news && ctx.Err() == nil {
			j.changed(key)
		}
	}
	progress := func(message string) { update(func(o *Outcome[T]) { o.Progress = message }) }
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		var value T
		err := Recover(ctx, func() (err error) {
			value, err = work(ctx, progress)
			return err
		})
		update(func(o *Outcome[T]) { *o = Outcome[T]{Done: err == nil, Value: value, Err: err} })
		if err == nil && period == 0 {
			return
		}
		wait := pause
		if err == nil {
			wait, pause = period, minPause/2
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}
