package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/lib/child"
)

func spawn(binary string, c Command, dir string, env []string, log *os.File) (*process, error) {
	cmd := exec.Command(binary, c.Args...) //nolint:noctx // it has to outlive this process
	cmd.Dir = dir
	cmd.Env = env
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = child.Detached()
	if err := startConfined(c, func() error { return startWithSlack(cmd, c.TimerSlack) }); err != nil {
		return nil, err
	}
	p, err := open(cmd.Process.Pid)
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	go p.await(func() string {
		// Until it is reaped its pid stays taken, so this reaches only what it left behind.
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		_ = cmd.Wait()
		return cmd.ProcessState.String()
	})
	return p, nil
}

// startWithSlack lends a thread the timer slack, since a child inherits it and only root could set it later.
func startWithSlack(cmd *exec.Cmd, slack time.Duration) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Zero is the thread's default. A refusal costs only some wake-ups.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
	defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) }()
	return cmd.Start()
}

// adopt takes hold of a process that is not our child. It asks isIt only once the pidfd is open, which
// rules out that the pid changed hands in between.
func adopt(pid int, isIt func() bool) (*process, error) {
	p, err := open(pid)
	if err != nil {
		return nil, err
	}
	if !isIt() {
		_ = p.pidfd.Close()
		return nil, errGone
	}
	go p.await(func() string { return "status unknown" })
	return p, nil
}

func open(pid int) (*process, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil, errGone
	}
	if err != nil {
		return nil, fmt.Errorf("pidfd_open, which needs Linux 5.3: %w", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &process{pid: pid, pidfd: os.NewFile(uintptr(fd), "pidfd"), exited: make(chan struct{})}, nil
}

// await waits in Go's poller, so that a thousand processes do not cost a thousand threads.
func (p *process) await(reap func() string) {
	if conn, err := p.pidfd.SyscallConn(); err == nil {
		_ = conn.Read(func(fd uintptr) bool {
			for {
				n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
				if !errors.Is(err, unix.EINTR) {
					return n > 0
				}
			}
		})
	}
	p.outcome = reap()
	_ = p.pidfd.Close()
	close(p.exited)
}

func (p *process) signal(s syscall.Signal) {
	if conn, err := p.pidfd.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), s, nil, 0) })
	}
}

func (p *process) terminate() {
	p.signal(syscall.SIGTERM)
	p.signal(syscall.SIGCONT) // a stopped process would never see the request
}
