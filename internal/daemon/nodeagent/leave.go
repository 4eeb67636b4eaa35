package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/daemon/netpolicy"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Leave undoes a join: it ends the pods, deletes the Node, and removes what was put on the machine.
// It reports whether there was anything to undo, and can be run again if it is cut short.
func Leave(ctx context.Context, progress, warn func(string)) (bool, error) {
	const disk = Disk("/")
	if os.Geteuid() != 0 {
		return false, errors.New("leaving changes this machine, and needs root\n  run it with sudo")
	}
	s, err := disk.Settings()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	progress("stopping the kubelet")
	unlock, err := disk.stopServices(ctx, s)
	if err != nil {
		return true, err
	}
	defer unlock()
	if from, err := disk.ownServer(s); err == nil {
		progress("deleting the Node")
		if err := from.DeleteNode(ctx); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			warn("the Node stays until `kubectl delete node` removes it: " + cause)
		}
	}
	progress("removing the pods")
	runtime, err := disk.runtime(ctx, s)
	if err == nil {
		err = runtime.removePods(ctx)
	}
	if err != nil {
		return true, fmt.Errorf("the pods cannot be removed: %w\nrun `hangar leave` again once that is fixed", err)
	}
	for _, step := range []func() error{
		func() error { return disk.removeNetwork(ctx, s, runtime) },
		disk.removeKubeletDir,
		disk.restoreContainerd,
		func() error { return disk.giveBackReboots(ctx) },
		func() error { return disk.installKeys(disk.choices().SSHUser, nil, warn) },
		func() error { return os.RemoveAll(disk.path(ignition.StateDir)) },
		func() error { return disk.Undo(s) },
	} {
		if err := step(); err != nil {
			return true, err
		}
	}
	if disk.hasSystemd() {
		return true, systemctl(ctx, "daemon-reload")
	}
	return true, nil
}

func (d Disk) stopServices(ctx context.Context, s ignition.Settings) (unlock func(), err error) {
	if d.hasSystemd() {
		for _, name := range s.Units {
			_ = systemctl(ctx, "disable", "--now", "--", name) // a join that was cut short may not have written it
		}
	}
	if pid, _ := agentLock.Holder(); pid > 1 {
		_ = syscall.Kill(pid, syscall.SIGTERM)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the node agent does not stop"))
	defer cancel()
	return agentLock.Take(ctx)
}

func (d Disk) removeNetwork(ctx context.Context, s ignition.Settings, r containerRuntime) error {
	err := errors.Join(setRoutes(nil, nil, false), d.removeCNI(r))
	for _, forward := range s.Forwards {
		err = errors.Join(err, ownAddress(forward.Listen.Addr(), false))
	}
	if len(s.PodNetwork) > 0 {
		err = errors.Join(err, netpolicy.Remove())
	}
	for _, pods := range s.PodNetwork {
		err = errors.Join(err, firewall(ctx, pods, false))
	}
	return err
}

// removeKubeletDir deletes nothing while a volume is mounted there, since that would delete the volume's data.
func (d Disk) removeKubeletDir() error {
	dir, err := filepath.EvalSymlinks(d.path(ignition.KubeletDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for {
		mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
			return !strings.HasPrefix(m.Mountpoint, dir+"/"), false
		})
		if err != nil {
			return err
		}
		if len(mounts) == 0 {
			break
		}
		last := mounts[len(mounts)-1].Mountpoint
		if err := unix.Unmount(last, 0); err != nil {
			return fmt.Errorf("the volume at %s cannot be unmounted: %w\n  unmount it, and run `hangar leave` again", last, err)
		}
	}
	// The directory itself may be a mount point.
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}
