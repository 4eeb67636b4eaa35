package framework

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// InOwnNetwork reports true in a copy of the test that has an empty network namespace. The first runs that copy.
func InOwnNetwork(t *testing.T) bool {
	const variable = "HANGAR_TEST_OWN_NETWORK"
	if os.Getenv(variable) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		Missing(t, "a user namespace")
	}
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// NewNetwork makes a network namespace, for a test that is InOwnNetwork. in runs something on its one thread.
func NewNetwork(t *testing.T) (in func(func()), thread int) {
	work, done := make(chan func()), make(chan struct{})
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine
		for do := range work {
			do()
			done <- struct{}{}
		}
	}()
	t.Cleanup(func() { close(work) })
	in = func(do func()) {
		work <- do
		<-done
	}
	var err error
	in(func() { thread, err = unix.Gettid(), unix.Unshare(unix.CLONE_NEWNET) })
	Check(t, err)
	return in, thread
}
