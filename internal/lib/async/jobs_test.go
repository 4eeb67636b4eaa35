package async_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hangar-project/hangar/internal/lib/async"
)

func TestAFailedJobIsTriedAgainAndKeepsItsErrorInView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs, tries := async.New[int](t.Context(), func(string) {}), 0
		work := func(context.Context, func(string)) (int, error) {
			time.Sleep(time.Minute)
			if tries++; tries == 1 {
				return 0, errors.New("not yet")
			}
			return tries, nil
		}
		jobs.Get("key", "input", work)
		time.Sleep(90 * time.Second)
		if during := jobs.Get("key", "input", work); during.Done || during.Err == nil {
			t.Errorf("during the second try: %+v", during)
		}
		time.Sleep(time.Hour)
		if after := jobs.Get("key", "input", work); after != (async.Outcome[int]{Done: true, Value: 2}) {
			t.Errorf("after it: %+v", after)
		}
	})
}

func TestANewInputEndsTheOldJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs, ended := async.New[int](t.Context(), func(string) {}), make(chan struct{})
		jobs.Get("key", "old", func(ctx context.Context, _ func(string)) (int, error) { <-ctx.Done(); close(ended); return 1, nil })
		jobs.Get("key", "new", func(context.Context, func(string)) (int, error) { return 2, nil })
		<-ended
		synctest.Wait()
		if got := jobs.Get("key", "new", nil); got.Value != 2 {
			t.Errorf("got %+v", got)
		}
	})
}
