package controllertest

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
)

// tick is how closely a Clock follows real time.
const tick = 10 * time.Millisecond

// A Clock runs as real time does, and is ahead of it by the sum of its jumps. The API server's timestamps are real.
type Clock struct {
	clock.WithTickerAndDelayedExecution

	mu    sync.Mutex
	fake  *clocktesting.FakeClock
	ahead time.Duration
}

func newClock() *Clock {
	fake := clocktesting.NewFakeClock(time.Now())
	return &Clock{WithTickerAndDelayedExecution: fake, fake: fake}
}

func (c *Clock) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) { c.Jump(0) }, tick)
}

// Jump moves the clock on, and fires the timers that fall due. Env.Jump also waits for what comes of that.
func (c *Clock) Jump(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead += by
	c.fake.SetTime(time.Now().Add(c.ahead))
}

// Sleep waits, where that of a fake clock would move it.
func (c *Clock) Sleep(d time.Duration) { <-c.After(d) }
