package supervisor

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CanConfine reports whether the kernel can hold a process to some TCP ports: Linux 6.7, with Landlock on.
func CanConfine() bool {
	const withNetworkRules = 4
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= withNetworkRules
}

// startConfined calls start on a thread that can connect only to some TCP ports, which a child inherits.
func startConfined(ports []int32, start func() error) error {
	if len(ports) == 0 || !CanConfine() {
		return start()
	}
	started := make(chan error)
	go func() {
		// The rules cannot be lifted. A thread that stays locked ends with its goroutine.
		runtime.LockOSThread()
		if err := confineThread(ports); err != nil {
			started <- fmt.Errorf("limiting its ports with Landlock: %w", err)
			return
		}
		started <- start()
	}()
	return <-started
}

// landlockPort is the kernel's landlock_net_port_attr.
type landlockPort struct{ access, port uint64 }

func confineThread(ports []int32) error {
	const ruleForPort = 2
	handled := unix.LandlockRulesetAttr{Handled_access_net: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)),
		unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(rules))
	for _, port := range ports {
		rule := landlockPort{access: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP, port: uint64(port)}
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, ruleForPort, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		if errno != 0 {
			return errno
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
