//go:build !linux

package child

import "syscall"

// EndsWithParent is more than other systems can do.
func EndsWithParent() *syscall.SysProcAttr { return nil }

// Detached is never needed there, since only Linux runs daemons.
func Detached() *syscall.SysProcAttr { return nil }
