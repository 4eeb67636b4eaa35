// Package child says how a child process relates to this one.
package child

import "syscall"

// EndsWithParent has the kernel kill it when the thread that started it ends.
func EndsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Detached has it outlive this process and its terminal.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
