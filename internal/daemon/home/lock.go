package home

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A Lock is a file that one process holds at a time. The kernel frees it when the holder ends.
type Lock string

// SupervisorLock is held for as long as a supervisor runs.
func (h Home) SupervisorLock() Lock { return Lock(h.Run("supervisor.lock")) }

// ChangeLock is held while the embedded side is being started or stopped.
func (h Home) ChangeLock() Lock { return Lock(h.Run("change.lock")) }

// ErrLocked says that another process holds a lock.
var ErrLocked = errors.New("held by another process")

// Try takes the lock or returns ErrLocked.
func (l Lock) Try() (release func(), err error) {
	f, err := os.OpenFile(string(l), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// The locked range is as long as our pid. So the lock names its holder, and unlike a pid file
	// cannot outlive it.
	err = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: int64(os.Getpid())})
	if err != nil {
		_ = f.Close()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return nil, ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: string(l), Err: err}
	}
	return func() { _ = f.Close() }, nil
}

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

// Holder returns the pid of the process that holds the lock, or 0.
func (l Lock) Holder() (int, error) {
	f, err := os.Open(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	held := unix.Flock_t{Type: unix.F_RDLCK, Len: 1}
	if err := unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &held); err != nil || held.Type == unix.F_UNLCK {
		return 0, err
	}
	return int(held.Len), nil
}
