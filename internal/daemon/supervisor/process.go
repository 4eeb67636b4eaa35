package supervisor

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// A process is a child or an adopted one. It is held by a pidfd, so a signal can never reach a
// stranger that was given the same pid.
type process struct {
	pid    int
	pidfd  *os.File
	exited chan struct{}
	// outcome is set before exited is closed.
	outcome string
}

var errGone = errors.New("the process has ended")

func (p *process) kill() { p.signal(syscall.SIGKILL) }

func (p *process) stop(grace time.Duration) {
	p.terminate()
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.kill()
		<-p.exited
	}
}
