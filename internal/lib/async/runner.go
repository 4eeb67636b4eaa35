package async

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// DefaultTimeout is the deadline of an attempt whose task names none.
	DefaultTimeout = 2 * time.Minute
	// NoTimeout is for a task that watches, or whose length depends on the size of a cluster's data.
	NoTimeout time.Duration = math.MaxInt64

	firstRetry      = 500 * time.Millisecond
	defaultMaxRetry = 20 * time.Second
)

// A Task is slow work that a reconcile asks for. A failed attempt is retried with backoff.
type Task[T any] struct {
	// Name tells one task of an owner from another. All tasks of one name have the same T.
	Name string
	// Input identifies what is asked. A new one cancels the running attempt and drops the outcome.
	Input string
	// Revision identifies details of it. A new one asks for another attempt once the running one has ended.
	Revision string
	// Timeout is the deadline of each attempt.
	Timeout time.Duration
	// Period, if not 0, has the task run again that long after each success.
	Period time.Duration
	// MaxRetry caps the backoff, which starts at half a second. The default is 20 seconds.
	MaxRetry time.Duration
	// Run is one attempt. It may publish a partial value. Each attempt uses the Run that was given last.
	Run func(ctx context.Context, publish func(T)) (T, error)
}

// A Result is how far a task has got.
type Result[T any] struct {
	// Done says that the last attempt succeeded.
	Done bool
	// Value is what was last returned or published.
	Value T
	// Err is that of the last attempt. It stays while the next one runs.
	Err error
	// Failures counts the attempts in a row that have failed.
	Failures int
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that no retry would fix. The task then waits for a new input or revision.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether an error was marked with Permanent.
func IsPermanent(err error) bool {
	_, marked := errors.AsType[permanentError](err)
	return marked
}

// A Runner runs the tasks of many owners, such as clusters. Two attempts at one task never overlap, and a panic is
// the error of its own task.
type Runner struct {
	ctx   context.Context //nolint:containedctx // tasks outlive the reconcile that asks for them
	clock clock.Clock
	wake  func(owner string)

	mu     sync.Mutex
	owners map[string]map[string]*worker
}

// A worker is the goroutine of one task. The runner's mutex guards task, result and cancelled.
type worker struct {
	task      Task[any]
	result    Result[any]
	cancelled bool
	cancel    context.CancelFunc
	revised   chan struct{}
	ended     chan struct{}
}

// NewRunner returns a runner whose tasks end with ctx. It calls wake whenever a task's result changes.
func NewRunner(ctx context.Context, clock clock.Clock, wake func(owner string)) *Runner {
	return &Runner{ctx: ctx, clock: clock, wake: wake, owners: map[string]map[string]*worker{}}
}

// Tasks are those of one owner, as one reconcile sees them.
type Tasks struct {
	runner *Runner
	owner  string
	asked  map[string]bool
}

// For begins a reconcile of an owner.
func (r *Runner) For(owner string) *Tasks {
	return &Tasks{runner: r, owner: owner, asked: map[string]bool{}}
}

// Do starts a task unless it was started with the same input, and returns its result so far.
func Do[T any](tasks *Tasks, task Task[T]) Result[T] {
	tasks.asked[task.Name] = true
	result := tasks.runner.ensure(tasks.owner, Task[any]{
		Name:     task.Name,
		Input:    task.Input,
		Revision: task.Revision,
		Timeout:  cmp.Or(task.Timeout, DefaultTimeout),
		Period:   task.Period,
		MaxRetry: cmp.Or(task.MaxRetry, defaultMaxRetry),
		Run: func(ctx context.Context, publish func(any)) (any, error) {
			return task.Run(ctx, func(value T) { publish(value) })
		},
	})
	return typed[T](result)
}

func typed[T any](result Result[any]) Result[T] {
	value, _ := result.Value.(T)
	return Result[T]{Done: result.Done, Value: value, Err: result.Err, Failures: result.Failures}
}

// Peek returns the result so far of a task that is running, whatever its input, and starts nothing.
func Peek[T any](tasks *Tasks, name string) Result[T] {
	r := tasks.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.owners[tasks.owner][name]; w != nil && !w.cancelled {
		return typed[T](w.result)
	}
	return Result[T]{}
}

// Action turns work that has no value into a task's Run.
func Action(work func(context.Context) error) func(context.Context, func(struct{})) (struct{}, error) {
	return func(ctx context.Context, _ func(struct{})) (struct{}, error) { return struct{}{}, work(ctx) }
}

// Keep spares a task from Prune without starting it.
func (t *Tasks) Keep(name string) { t.asked[name] = true }

// Cancel ends a task and drops its result.
func (t *Tasks) Cancel(name string) {
	t.runner.cancel(t.owner, func(other string) bool { return other == name })
}

// Prune cancels the owner's tasks that this reconcile has not asked for.
func (t *Tasks) Prune() {
	t.runner.cancel(t.owner, func(name string) bool { return !t.asked[name] })
}

// CancelAll is for an owner that is gone or paused.
func (t *Tasks) CancelAll() {
	t.runner.cancel(t.owner, func(string) bool { return true })
}

func (r *Runner) cancel(owner string, matches func(name string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, w := range r.owners[owner] {
		if matches(name) {
			w.cancelled = true
			w.cancel()
		}
	}
}

func (r *Runner) ensure(owner string, task Task[any]) Result[any] {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.owners[owner][task.Name]
	if old != nil && !old.cancelled && old.task.Input == task.Input {
		if old.task.Revision != task.Revision {
			select {
			case old.revised <- struct{}{}:
			default:
			}
		}
		old.task = task
		return old.result
	}
	ctx, cancel := context.WithCancel(r.ctx)
	ctx = log.IntoContext(ctx, log.FromContext(ctx, "owner", owner, "task", task.Name))
	w := &worker{task: task, cancel: cancel, revised: make(chan struct{}, 1), ended: make(chan struct{})}
	if r.owners[owner] == nil {
		r.owners[owner] = map[string]*worker{}
	}
	r.owners[owner][task.Name] = w
	go r.work(ctx, owner, w, old)
	return Result[any]{}
}

func (r *Runner) work(ctx context.Context, owner string, w, predecessor *worker) {
	defer r.remove(owner, w)
	if predecessor != nil {
		predecessor.cancel()
		<-predecessor.ended
	}
	var backoff wait.Backoff
	for ctx.Err() == nil {
		err := r.attempt(ctx, owner, w)
		task := r.taskOf(w)
		var pause time.Duration
		switch {
		case err == nil:
			backoff = wait.Backoff{}
			pause = task.Period
		case !IsPermanent(err):
			if backoff.Duration == 0 {
				backoff = wait.Backoff{Duration: firstRetry, Factor: 2, Steps: math.MaxInt32, Cap: task.MaxRetry}
			}
			pause = backoff.Step()
		}
		r.sleep(ctx, w, pause)
	}
}

// sleep lasts until the pause is over or the task is revised. A pause of 0 is never over.
func (r *Runner) sleep(ctx context.Context, w *worker, pause time.Duration) {
	var over <-chan time.Time
	if pause > 0 {
		timer := r.clock.NewTimer(pause)
		defer timer.Stop()
		over = timer.C()
	}
	select {
	case <-over:
	case <-w.revised:
	case <-ctx.Done():
	}
}

func (r *Runner) attempt(ctx context.Context, owner string, w *worker) error {
	task := r.taskOf(w)
	limited, cancel := context.WithTimeout(ctx, task.Timeout)
	defer cancel()
	publish := func(value any) {
		r.update(ctx, owner, w, func(result *Result[any]) { result.Value = value })
	}
	var value any
	err := Recover(ctx, func() (err error) {
		value, err = task.Run(limited, publish)
		return err
	})
	r.update(ctx, owner, w, func(result *Result[any]) {
		if err != nil {
			*result = Result[any]{Value: value, Err: err, Failures: result.Failures + 1}
			return
		}
		*result = Result[any]{Done: true, Value: value}
	})
	return err
}

// update changes a result, and wakes the owner if that is news.
func (r *Runner) update(ctx context.Context, owner string, w *worker, change func(*Result[any])) {
	r.mu.Lock()
	before := w.result
	change(&w.result)
	after := w.result
	r.mu.Unlock()
	same := before.Done == after.Done && before.Failures == after.Failures && reflect.DeepEqual(before.Value, after.Value)
	if !same && ctx.Err() == nil {
		r.wake(owner)
	}
}

func (r *Runner) taskOf(w *worker) Task[any] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return w.task
}

func (r *Runner) remove(owner string, w *worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(w.ended)
	if r.owners[owner][w.task.Name] == w {
		delete(r.owners[owner], w.task.Name)
	}
	if len(r.owners[owner]) == 0 {
		delete(r.owners, owner)
	}
}
