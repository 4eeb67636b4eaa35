package async_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hangar-project/hangar/internal/lib/async"
)

func TestAJobThatPanicsFailsAndIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs, tries := async.New[int](t.Context(), func(string) {}), 0
		work := func(context.Context, func(string)) (int, error) {
			tries++
			if tries == 1 {
				panic("out of range")
			}
			return tries, nil
		}
		jobs.Get("key", "input", work)
		synctest.Wait()
		if err := jobs.Get("key", "input", work).Err; err == nil || !strings.Contains(err.Error(), "out of range") {
			t.Errorf("after the panic: %v", err)
		}
		time.Sleep(time.Minute)
		if got := jobs.Get("key", "input", work); got != (async.Outcome[int]{Done: true, Value: 2}) {
			t.Errorf("after the second try: %+v", got)
		}
	})
}

func TestALoopGoesOnAfterAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steps := 0
		loops := async.NewLoops(t.Context(), func(string) {}, func() async.Step[int, int] {
			return func(_ context.Context, _ int, publish func(int)) time.Duration {
				steps++
				if steps == 1 {
					panic("out of range")
				}
				publish(steps)
				return time.Hour
			}
		})
		loops.Ensure("key", "epoch", 0)
		time.Sleep(time.Minute)
		if got := loops.Last("key"); got != 2 {
			t.Errorf("it published %d, want 2", got)
		}
	})
}
