package async

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestStepsOfOneKeyNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		var finished []int
		loops := NewLoops(t.Context(), func(string) {}, func() Step[int, int] {
			return func(ctx context.Context, in int, publish func(int)) time.Duration {
				if running.Add(1) > 1 {
					t.Error("two steps run at once")
				}
				defer running.Add(-1)
				if time.Sleep(time.Second); ctx.Err() == nil {
					finished = append(finished, in)
					publish(in)
				}
				return time.Hour
			}
		})
		for _, ask := range []func(){
			func() { loops.Ensure("a", "first", 1) },
			func() { loops.Ensure("a", "first", 2); time.Sleep(time.Minute); loops.Ensure("a", "first", 2) },
			func() { loops.Ensure("a", "first", 3) },
			func() { loops.Forget("a"); loops.Ensure("a", "first", 4) },
			func() { loops.Ensure("a", "second", 5); time.Sleep(time.Minute) },
		} {
			ask()
			synctest.Wait()
		}
		if out := loops.Ensure("a", "second", 5); out != 5 || !slices.Equal(finished, []int{1, 2, 5}) {
			t.Errorf("it published %d, and finished %v", out, finished)
		}
	})
}
