package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// landlockABI is 0 where Landlock is off.
func landlockABI() uintptr {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return abi
}

// CanConfine reports whether the kernel can hold a process to some TCP ports: Linux 6.7, with Landlock on.
func CanConfine() bool {
	const withNetworkRules = 4
	return landlockABI() >= withNetworkRules
}

// startConfined calls start on a thread with a command's limits, which a child inherits.
func startConfined(c Command, start func() error) error {
	var limits []func() error
	if len(c.Connects) > 0 && CanConfine() {
		limits = append(limits, func() error { return limitPorts(c.Connects) })
	}
	for _, name := range c.Hidden {
		resolved, err := filepath.EvalSymlinks(name)
		if err != nil || unix.Access(resolved, unix.R_OK) != nil {
			continue
		}
		if landlockABI() == 0 {
			return fmt.Errorf("it would use the credentials in this machine's %s\n  turn Landlock on, or run Hangar as a user who cannot read that", name)
		}
		limits = append(limits, func() error { return hide(resolved) })
	}
	if limits == nil {
		return start()
	}
	started := make(chan error)
	go func() {
		// The rules cannot be lifted. A thread that stays locked ends with its goroutine.
		runtime.LockOSThread()
		for _, limit := range limits {
			if err := limit(); err != nil {
				started <- fmt.Errorf("limiting it with Landlock: %w", err)
				return
			}
		}
		started <- start()
	}()
	return <-started
}

// An addRule takes one of the kernel's types of rule, and its struct.
type addRule func(kind uintptr, rule unsafe.Pointer) error

// restrictThread denies the thread some kinds of access, apart from what allow adds.
func restrictThread(handled unix.LandlockRulesetAttr, allow func(addRule) error) error {
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)),
		unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(rules))
	err := allow(func(kind uintptr, rule unsafe.Pointer) error {
		if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, kind, uintptr(rule), 0, 0, 0); errno != 0 {
			return errno
		}
		return nil
	})
	if err := errors.Join(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// landlockPort is the kernel's landlock_net_port_attr.
type landlockPort struct{ access, port uint64 }

func limitPorts(ports []int32) error {
	const ruleForPort, connect = 2, unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	return restrictThread(unix.LandlockRulesetAttr{Handled_access_net: connect}, func(add addRule) (err error) {
		for _, port := range ports {
			err = errors.Join(err, add(ruleForPort, unsafe.Pointer(&landlockPort{access: connect, port: uint64(port)})))
		}
		return err
	})
}

// hide allows all that lies beside a file, and beside each directory above it. Landlock has no rule that denies.
func hide(file string) error {
	const read = unix.LANDLOCK_ACCESS_FS_READ_FILE
	return restrictThread(unix.LandlockRulesetAttr{Handled_access_fs: read}, func(add addRule) (err error) {
		for at := file; at != "/"; at = filepath.Dir(at) {
			entries, _ := os.ReadDir(filepath.Dir(at)) // what cannot be listed stays closed
			for _, entry := range entries {
				sibling := filepath.Join(filepath.Dir(at), entry.Name())
				if sibling == at || !entry.IsDir() && !entry.Type().IsRegular() {
					continue
				}
				fd, gone := unix.Open(sibling, unix.O_PATH|unix.O_CLOEXEC, 0)
				if gone == nil {
					rule := unix.LandlockPathBeneathAttr{Allowed_access: read, Parent_fd: int32(fd)}
					err = errors.Join(err, add(unix.LANDLOCK_RULE_PATH_BENEATH, unsafe.Pointer(&rule)), unix.Close(fd))
				}
			}
		}
		return err
	})
}
