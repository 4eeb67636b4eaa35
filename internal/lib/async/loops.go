package async

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"sync"
	"time"
)

// Loops keeps one goroutine for each key, which works towards the latest input. Unlike a job, a step
// is not cut short when the input changes, and no two steps of one key ever overlap.
type Loops[In, Out any] struct {
	ctx     context.Context //nolint:containedctx // loops outlive the reconcile that asks for them
	changed func(key string)
	start   func() Step[In, Out]

	mu    sync.Mutex
	loops map[string]*loop[In, Out]
}

// A Step is one round of a loop. It returns how long until the next, if the input stays as it is.
type Step[In, Out any] func(ctx context.Context, in In, publish func(Out)) time.Duration

type loop[In, Out any] struct {
	epoch       string
	in          In
	digest      []byte
	out         Out
	wake, ended chan struct{}
	cancel      context.CancelFunc
	forgotten   bool
}

// NewLoops returns loops that end with ctx. start makes the step of a new loop, and changed is called when one has news.
func NewLoops[In, Out any](ctx context.Context, changed func(key string), start func() Step[In, Out]) *Loops[In, Out] {
	return &Loops[In, Out]{ctx: ctx, changed: changed, start: start, loops: map[string]*loop[In, Out]{}}
}

// Ensure gives a key's loop an input, which wakes it if its JSON is new, and returns what the loop last
// published. Another epoch ends the loop, in the middle of its step, and starts a new one after it.
func (l *Loops[In, Out]) Ensure(key, epoch string, in In) Out {
	digest, _ := json.Marshal(in) // inputs are plain data
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.loops[key]
	if c == nil || c.forgotten || c.epoch != epoch {
		before := c
		ctx, cancel := context.WithCancel(l.ctx)
		c = &loop[In, Out]{epoch: epoch, digest: digest, wake: make(chan struct{}, 1), ended: make(chan struct{}), cancel: cancel}
		l.loops[key] = c
		go l.run(ctx, key, c, before)
	} else if !bytes.Equal(digest, c.digest) {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
	c.in, c.digest = in, digest
	return c.out
}

// Last is what a key's loop last published.
func (l *Loops[In, Out]) Last(key string) (out Out) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.loops[key]; c != nil && !c.forgotten {
		return c.out
	}
	return out
}

// Forget ends the loop for key.
func (l *Loops[In, Out]) Forget(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.loops[key]; c != nil {
		c.forgotten = true
		c.cancel()
	}
}

func (l *Loops[In, Out]) run(ctx context.Context, key string, c, before *loop[In, Out]) {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if close(c.ended); l.loops[key] == c {
			delete(l.loops, key)
		}
	}()
	if before != nil {
		before.cancel()
		<-before.ended
	}
	publish := func(out Out) {
		l.mu.Lock()
		news := !reflect.DeepEqual(c.out, out)
		c.out = out
		if l.mu.Unlock(); news && ctx.Err() == nil {
			l.changed(key)
		}
	}
	var panics Backoff
	for step := l.start(); ctx.Err() == nil; {
		l.mu.Lock()
		in := c.in
		l.mu.Unlock()
		var pause time.Duration
		err := Recover(ctx, func() error {
			pause = step(ctx, in, publish)
			return nil
		})
		if err != nil {
			pause = panics.Failed()
		}
		select {
		case <-time.After(pause):
		case <-c.wake:
		case <-ctx.Done():
		}
	}
}

// A Backoff paces what keeps failing, from a second to two minutes. The zero Backoff holds nothing back.
type Backoff struct {
	pause time.Duration
	until time.Time
}

// Failed begins a pause that is twice the last, and returns it.
func (b *Backoff) Failed() time.Duration {
	b.pause = min(max(2*b.pause, time.Second), 2*time.Minute)
	b.until = time.Now().Add(b.pause)
	return b.pause
}

// Left is what remains of the pause.
func (b *Backoff) Left() time.Duration { return max(time.Until(b.until), 0) }
