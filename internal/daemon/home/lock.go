package home

import (
	"context"
	"errors"
	"time"
)

// A Lock is a file that one process holds at a time. The kernel frees it when the holder ends.
type Lock string

// SupervisorLock is held for as long as a supervisor runs.
func (h Home) SupervisorLock() Lock { return Lock(h.Run("supervisor.lock")) }

// ChangeLock is held while the embedded side is being started or stopped.
func (h Home) ChangeLock() Lock { return Lock(h.Run("change.lock")) }

// ErrLocked says that another process holds a lock.
var ErrLocked = errors.New("held by another process")

// Take waits for the lock. It polls because a blocking fcntl cannot be cancelled.
func (l Lock) Take(ctx context.Context) (release func(), err error) {
	for {
		if release, err := l.Try(); !errors.Is(err, ErrLocked) {
			return release, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
