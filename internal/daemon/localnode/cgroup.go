//go:build linux

package localnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// Limits are enforced where systemd delegates a cgroup of version 2 to the host process. That has this tree:
//
//	run-ID.scope
//	  host       the host and the router
//	  node-NAME  the root of one node's cgroup namespace
//	    init     containerd, the agent and the kubelet, beside the kubelet's cgroups for pods
const (
	cgroupRoot = "/sys/fs/cgroup"
	// inScopeVariable is set once the host process has a scope of its own.
	inScopeVariable = "HANGAR_IN_SCOPE"
)

// inScope is a command that systemd-run first gives a cgroup, and then becomes.
func inScope(ctx context.Context, command ...string) *exec.Cmd {
	args := []string{"--scope", "--quiet", "--collect", "--property=Delegate=yes", "--description=Hangar's local nodes"}
	if os.Geteuid() != 0 {
		args = append(args, "--user")
	}
	binary, _ := findProgram("systemd-run") // the command fails without it
	cmd := exec.CommandContext(ctx, binary, slices.Concat(args, []string{"--"}, command)...)
	cmd.Env = append(os.Environ(), inScopeVariable+"=true", "PATH="+systemPath, fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", os.Geteuid()))
	return cmd
}

// whyNoCgroup tries to get one. It returns "" if that works, and otherwise the cause and the fix.
func whyNoCgroup(ctx context.Context) string {
	if _, err := os.Stat(cgroupRoot + "/cgroup.controllers"); err != nil {
		return "this machine has cgroups of version 1; boot it with systemd.unified_cgroup_hierarchy=1"
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return "cgroups are delegated by systemd, which does not run here"
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// systemd-run would expand a dollar sign itself.
	out, err := inScope(ctx, "sh", "-c", `sed -n 's|^0::\(.*\)|`+cgroupRoot+`\1/cgroup.controllers|p' /proc/self/cgroup | xargs -d '\n' cat`).Output()
	if err != nil {
		return "systemd starts no scope with delegated cgroups for this user; run `loginctl enable-linger`, and `hangar down`"
	}
	for _, needed := range []string{"cpu", "memory", "pids"} {
		if !slices.Contains(strings.Fields(string(out)), needed) {
			return "of the cgroups' controllers, " + needed + " is not delegated; run `sudo systemctl edit user@.service`, " +
				"add `Delegate=cpu memory pids` under [Service], and log in again"
		}
	}
	return ""
}

// takeCgroup returns the parent of the nodes' cgroups, or "" if there can be none. To get it, this program starts again.
func (c Cluster) takeCgroup(ctx context.Context) (string, error) {
	if os.Getenv(inScopeVariable) == "" {
		obstacle := whyNoCgroup(ctx)
		if err := statefile.Write(c.limitsFile(), obstacle); err != nil || obstacle != "" {
			return "", err
		}
		binary, err := os.Executable()
		if err != nil {
			return "", err
		}
		again := inScope(ctx, append([]string{binary}, os.Args[1:]...)...)
		return "", unix.Exec(again.Path, again.Args, again.Environ())
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, path, _ := strings.Cut(string(own), "0::")
	scope := filepath.Join(cgroupRoot, strings.TrimSpace(path))
	uids, gids, err := findIDs()
	if err != nil {
		return "", err
	}
	return scope, errors.Join(handDown(scope, "host"),
		os.Chown(scope, uids.root, gids.root), os.Chown(scope+"/cgroup.procs", uids.root, gids.root))
}

// handDown gives a cgroup's children all its controllers. The kernel allows that only while it has no process itself,
// so this one moves to a new leaf.
func handDown(cgroup, leaf string) error {
	controllers, err := os.ReadFile(cgroup + "/cgroup.controllers")
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(cgroup, leaf), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(cgroup, leaf, "cgroup.procs"), []byte("0"), 0); err != nil {
		return err
	}
	return os.WriteFile(cgroup+"/cgroup.subtree_control", []byte("+"+strings.Join(strings.Fields(string(controllers)), " +")), 0)
}

func nodeCgroup(parent, node string) string {
	if parent == "" {
		return ""
	}
	return filepath.Join(parent, "node-"+node)
}

// openCgroup is called while the machine's files can be reached. enter makes the cgroup, and has it be the root of the
// node's. That takes the node's root user, who then owns it.
func openCgroup(path string) (enter func() error, _ error) {
	if path == "" {
		return func() error { return nil }, nil
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return func() error {
		defer parent.Close()
		name := filepath.Base(path)
		if err := errors.Join(parent.Mkdir(name, 0o755), parent.WriteFile(name+"/cgroup.procs", []byte("0"), 0)); err != nil {
			return err
		}
		if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
			return err
		}
		// The machine's cannot be unmounted, and the kernel mounts no file system right on top of itself.
		if err := errors.Join(mountNew("tmpfs", cgroupRoot, ""), mountNew("cgroup2", cgroupRoot, "")); err != nil {
			return err
		}
		return handDown(cgroupRoot, "init")
	}, nil
}

// removeCgroup removes that of a node that has ended, with all below it. If it stays, the next boot fails and says so.
func removeCgroup(path string) {
	children, _ := os.ReadDir(path)
	for _, child := range children {
		if child.IsDir() {
			removeCgroup(filepath.Join(path, child.Name()))
		}
	}
	_ = unix.Rmdir(path)
}
