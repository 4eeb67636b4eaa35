package async_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/hangar-project/hangar/internal/lib/async"
)

var errBroken = errors.New("broken")

// A rig is a runner in a bubble of fake time, with one task whose attempts it records.
type rig struct {
	runner *async.Runner
	task   async.Task[int]
	wakes  atomic.Int32

	mu     sync.Mutex
	starts []time.Duration
}

// inBubble gives run the number of its attempt, counted from 1.
func inBubble(t *testing.T, run func(ctx context.Context, attempt int) (int, error), test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, began := &rig{}, time.Now()
		r.runner = async.NewRunner(t.Context(), clock.RealClock{}, func(string) { r.wakes.Add(1) })
		r.task = async.Task[int]{Name: "task", Run: func(ctx context.Context, _ func(int)) (int, error) {
			r.mu.Lock()
			r.starts = append(r.starts, time.Since(began))
			attempt := len(r.starts)
			r.mu.Unlock()
			return run(ctx, attempt)
		}}
		test(t, r)
	})
}

// after asks for the task, lets time pass, and asks again.
func (r *rig) after(d time.Duration) async.Result[int] {
	async.Do(r.runner.For("owner"), r.task)
	time.Sleep(d)
	synctest.Wait()
	return async.Do(r.runner.For("owner"), r.task)
}

func (r *rig) requireStarts(t *testing.T, seconds ...float64) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.EqualFunc(r.starts, seconds, func(d time.Duration, s float64) bool { return d.Seconds() == s }) {
		t.Errorf("attempts began at %v, want %v seconds", r.starts, seconds)
	}
}

func requireResult(t *testing.T, got, want async.Result[int]) {
	t.Helper()
	if got.Done != want.Done || got.Value != want.Value || got.Failures != want.Failures || !errors.Is(got.Err, want.Err) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func succeed(_ context.Context, attempt int) (int, error) { return attempt, nil }

func hang(ctx context.Context, _ int) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func TestATaskRunsOnceForOneInput(t *testing.T) {
	inBubble(t, succeed, func(t *testing.T, r *rig) {
		requireResult(t, r.after(time.Hour), async.Result[int]{Done: true, Value: 1})
		requireResult(t, r.after(time.Hour), async.Result[int]{Done: true, Value: 1})
		r.task.Input = "another"
		requireResult(t, async.Do(r.runner.For("owner"), r.task), async.Result[int]{})
		requireResult(t, r.after(0), async.Result[int]{Done: true, Value: 2})
	})
}

func TestBackoffDoublesToItsCapAndIsResetByASuccess(t *testing.T) {
	sixthWorks := func(_ context.Context, attempt int) (int, error) {
		if attempt == 6 {
			return attempt, nil
		}
		return 0, errBroken
	}
	inBubble(t, sixthWorks, func(t *testing.T, r *rig) {
		r.task.MaxRetry, r.task.Period = 3*time.Second, 10*time.Second
		requireResult(t, r.after(7*time.Second), async.Result[int]{Err: errBroken, Failures: 5})
		requireResult(t, r.after(3*time.Second), async.Result[int]{Done: true, Value: 6})
		requireResult(t, r.after(10*time.Second), async.Result[int]{Err: errBroken, Failures: 2})
		r.requireStarts(t, 0, 0.5, 1.5, 3.5, 6.5, 9.5, 19.5, 20)
	})
}

func TestAPermanentErrorWaitsForANewRevision(t *testing.T) {
	fail := func(context.Context, int) (int, error) { return 0, async.Permanent(errBroken) }
	inBubble(t, fail, func(t *testing.T, r *rig) {
		if got := r.after(time.Minute); !async.IsPermanent(got.Err) || !errors.Is(got.Err, errBroken) {
			t.Errorf("got %+v", got)
		}
		r.task.Revision = "2"
		r.after(time.Minute)
		r.requireStarts(t, 0, 60)
	})
}

func TestAttemptsNeverOverlap(t *testing.T) {
	slow := func(_ context.Context, attempt int) (int, error) {
		time.Sleep(10 * time.Second) // deaf to its context
		return attempt, nil
	}
	for name, change := range map[string]func(*rig){
		"after a new input":    func(r *rig) { r.task.Input += "x" },
		"after a new revision": func(r *rig) { r.task.Revision += "x" },
		"after a cancellation": func(r *rig) { r.runner.For("owner").CancelAll() },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, slow, func(t *testing.T, r *rig) {
				r.after(time.Second)
				change(r)
				r.after(time.Second)
				change(r)
				requireResult(t, r.after(time.Minute), async.Result[int]{Done: true, Value: 2})
				r.requireStarts(t, 0, 10)
			})
		})
	}
}

func TestAnAttemptHasADeadline(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout time.Duration
		want    async.Result[int]
	}{
		"by default":           {0, async.Result[int]{Err: context.DeadlineExceeded, Failures: 1}},
		"unless it wants none": {async.NoTimeout, async.Result[int]{}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, hang, func(t *testing.T, r *rig) {
				r.task.Timeout = tc.timeout
				requireResult(t, r.after(async.DefaultTimeout), tc.want)
			})
		})
	}
}

func TestAPanicIsAnErrorAndIsRetried(t *testing.T) {
	firstPanics := func(_ context.Context, attempt int) (int, error) {
		if attempt == 1 {
			panic("out of range")
		}
		return attempt, nil
	}
	inBubble(t, firstPanics, func(t *testing.T, r *rig) {
		if err := r.after(0).Err; err == nil || !strings.Contains(err.Error(), "out of range") {
			t.Errorf("after the panic: %v", err)
		}
		requireResult(t, r.after(time.Second), async.Result[int]{Done: true, Value: 2})
	})
}

func TestTheOwnerIsWokenOnlyByNews(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		r.task.Run = func(ctx context.Context, publish func(int)) (int, error) {
			for _, value := range []int{1, 1, 2} {
				publish(value)
			}
			return hang(ctx, 0)
		}
		requireResult(t, r.after(0), async.Result[int]{Value: 2})
		r.runner.For("owner").Cancel("task")
		synctest.Wait()
		if wakes := r.wakes.Load(); wakes != 2 {
			t.Errorf("%d wakes for two values and a cancellation", wakes)
		}
	})
}

func TestPruneCancelsOnlyWhatItsOwnerNoLongerAsksFor(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, r *rig) {
		cancelled := make(chan string, 4)
		start := func(tasks *async.Tasks, name string) {
			async.Do(tasks, async.Task[struct{}]{Name: name, Run: async.Action(func(ctx context.Context) error {
				<-ctx.Done()
				cancelled <- name
				return nil
			})})
		}
		for _, name := range []string{"asked", "kept", "dropped"} {
			start(r.runner.For("owner"), name)
		}
		start(r.runner.For("other"), "another's")
		synctest.Wait()

		tasks := r.runner.For("owner")
		start(tasks, "asked")
		tasks.Keep("kept")
		tasks.Prune()
		synctest.Wait()
		if len(cancelled) != 1 || <-cancelled != "dropped" {
			t.Error("Prune did not cancel exactly the task that was dropped")
		}
	})
}
