//go:build unix

package registry

import (
	"os"
	"syscall"
)

// lockDir holds until the directory is closed.
func lockDir(dir *os.File) error { return syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) }
