package controllertest

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/runtime/fake"
)

// Calls counts the calls of a fake's methods, and injects faults into them. A method is given by its name, and a
// control plane by its ID or fake.AnyPlane.
type Calls struct {
	mu     sync.Mutex
	counts map[call]int
	faults []*fault
}

type call struct{ id, method string }

type fault struct {
	call
	effect func(context.Context) error
}

// Count is how often a method was called for a control plane.
func (c *Calls) Count(id, method string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[call{id, method}]
}

// Break has a method return an error and do nothing, until undo is called.
func (c *Calls) Break(id, method string, err error) (undo func()) {
	return c.Intercept(id, method, func(context.Context) error { return err })
}

// Hang has a method wait until undo is called, or its context ends.
func (c *Calls) Hang(id, method string) (undo func()) {
	released := make(chan struct{})
	remove := c.Intercept(id, method, func(ctx context.Context) error {
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return sync.OnceFunc(func() {
		remove()
		close(released)
	})
}

// Intercept has something run first in each call of a method. Its error ends the call.
func (c *Calls) Intercept(id, method string, effect func(context.Context) error) (undo func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	added := &fault{call{id, method}, effect}
	c.faults = append(c.faults, added)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults = slices.DeleteFunc(c.faults, func(f *fault) bool { return f == added })
	}
}

func (c *Calls) enter(ctx context.Context, id, method string) error {
	c.mu.Lock()
	if c.counts == nil {
		c.counts = map[call]int{}
	}
	c.counts[call{id, method}]++
	faults := slices.Clone(c.faults)
	c.mu.Unlock()

	for _, f := range faults {
		if f.method != method || f.id != id && f.id != fake.AnyPlane {
			continue
		}
		if err := f.effect(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// poll looks often enough that Settle cannot end between two looks.
func poll(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextCancel(ctx, 4*tick, true, func(context.Context) (bool, error) { return done(), nil })
}

func (e *Env) awaitWorkload(ctx context.Context, id, name string) error {
	return poll(ctx, func() bool { return e.Runtime.Ready(id, name) })
}
