package home

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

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
