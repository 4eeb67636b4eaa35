//go:build linux

package localnode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// A boot is all that a node is told.
type boot struct {
	Name     string
	Address  netip.Addr
	UserData []byte
	Kubelet  string
	// Forwards are the control plane's addresses on loopback.
	Forwards []netip.AddrPort
	// These are the machine's paths.
	Disk, Programs, Volumes string
	Mounts                  []v1beta1.LocalMount
	// Cgroup is the machine's path of the one to make for the node, or is empty.
	Cgroup string
	// Plugins and SearchDomains are found as it boots.
	Plugins       string
	SearchDomains []string
}

func (b boot) hasCgroup() bool { return b.Cgroup != "" }

// bootFile hands the boot on to the node's second program.
const bootFile = "/run/hangar-boot.json"

// systemPaths are all that a node sees of the machine's software, and that the system's pods see of the node's.
// No distribution has them all.
func systemPaths() []string {
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/protocols",
		"/etc/os-release", "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
	}
}

// RunBoot is the first program of a node. It starts with its user's rights and the machine's files, and gives up both.
func RunBoot() error {
	runtime.LockOSThread() // capabilities and the cgroup namespace are a thread's
	var b boot
	if err := json.NewDecoder(os.Stdin).Decode(&b); err != nil {
		return fmt.Errorf("reading what to boot: %w", err)
	}
	var err error
	if b.Plugins, err = findPlugins(); err != nil {
		return err
	}
	b.SearchDomains = resolver{file: "/etc/resolv.conf"}.setting("search")
	if err := errors.Join(connectNode(b.Address), unix.Sethostname([]byte(b.Name))); err != nil {
		return err
	}
	if err := b.enterRoot(); err != nil {
		return err
	}
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	if err := os.WriteFile(bootFile, data, 0o600); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	// As process 1, the shell reaps orphans while it waits. In Go that would take the exit statuses of os/exec.
	args := []string{"sh", "-c", `"$@"; exit`, "sh", filepath.Join(programsDir, HangarProgram), "internal", "local", "node"}
	return unix.Exec("/bin/sh", args, []string{"PATH=" + systemPath, "HOME=/root"})
}

// A share is a path of the machine that the node sees.
type share struct {
	from, to string
	readOnly bool
	// tree is a copy of its mounts, which outlasts the machine's root directory.
	tree int
}

func (b boot) shares() (shares []share) {
	for _, path := range append(systemPaths(), b.Plugins, "/sys") {
		if _, err := os.Stat(path); err == nil {
			shares = append(shares, share{from: path, to: path, readOnly: true})
		}
	}
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		shares = append(shares, share{from: "/dev/" + device, to: "/dev/" + device})
	}
	shares = append(shares, share{from: b.Programs, to: programsDir, readOnly: true}, share{from: b.Volumes, to: VolumesDir})
	for _, m := range b.Mounts {
		shares = append(shares, share{from: m.HostPath, to: m.NodePath, readOnly: m.ReadOnly})
	}
	return shares
}

// enterRoot makes the disk the root directory. Nothing is written before that, when a link on the disk could still
// lead out of it.
func (b boot) enterRoot() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making the mounts private: %w", err)
	}
	shares := b.shares()
	for i := range shares {
		if err := shares[i].open(); err != nil {
			return fmt.Errorf("sharing %s: %w", shares[i].from, err)
		}
	}
	enterCgroup, err := openCgroup(b.Cgroup)
	if err != nil {
		return err
	}
	unix.Umask(0o022)
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{"mounting the disk", func() error { return unix.Mount(b.Disk, b.Disk, "", unix.MS_BIND, "") }},
		{"entering the disk", func() error { return unix.Chdir(b.Disk) }},
		{"changing the root directory", func() error { return unix.PivotRoot(".", ".") }},
		{"becoming the node's root", becomeRoot},
		// The kernel allows a new /proc only while the machine's is there.
		{"mounting /proc", func() error { return mountNew("proc", "/proc", "") }},
		{"leaving the machine's root directory", func() error { return unix.Unmount(".", unix.MNT_DETACH) }},
		{"mounting /run", func() error { return mountNew("tmpfs", "/run", "mode=755") }},
		{"mounting /dev", func() error { return mountNew("tmpfs", "/dev", "mode=755") }},
		{"mounting /dev/shm", func() error { return mountNew("tmpfs", "/dev/shm", "") }},
		{"mounting /dev/pts", func() error { return mountNew("devpts", "/dev/pts", "newinstance,ptmxmode=666") }},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	for _, s := range shares {
		if err := s.attach(); err != nil {
			return fmt.Errorf("mounting %s at %s: %w", s.from, s.to, err)
		}
	}
	if err := enterCgroup(); err != nil {
		return fmt.Errorf("entering the cgroup %s: %w", b.Cgroup, err)
	}
	// The kubelet passes mounts on to pods.
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

func becomeRoot() error {
	return errors.Join(syscall.Setgroups(nil), syscall.Setresgid(0, 0, 0), syscall.Setresuid(0, 0, 0))
}

func mountNew(kind, at, options string) error {
	if err := os.MkdirAll(at, 0o755); err != nil {
		return err
	}
	return unix.Mount(kind, at, kind, unix.MS_NOSUID, options)
}

func (s *share) open() (err error) {
	s.tree, err = unix.OpenTree(unix.AT_FDCWD, s.from, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil || !s.readOnly {
		return err
	}
	return unix.MountSetattr(s.tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func (s share) attach() error {
	var stat unix.Stat_t
	if err := unix.Fstat(s.tree, &stat); err != nil {
		return err
	}
	if err := makeMountPoint(s.to, stat.Mode&unix.S_IFMT == unix.S_IFDIR); err != nil {
		return err
	}
	return unix.MoveMount(s.tree, "", unix.AT_FDCWD, s.to, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
}

func makeMountPoint(path string, isDir bool) error {
	if isDir {
		return os.MkdirAll(path, 0o755)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return writeFile(path, 0o644, "")
}

func writeFile(path string, mode fs.FileMode, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}
