//go:build linux

package localnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// idCount is how many user and group IDs a cluster's pods can use.
	idCount = 65536
	// firstIDOfRoot is in a range that neither useradd nor systemd hands out. A node whose root was the machine's
	// could change the kernel's settings.
	firstIDOfRoot = 0x7000_0000
)

// An idMap says which of the machine's user or group IDs a node's are.
type idMap struct {
	// root is a node's 0, and others its 1.
	root, others int
}

func (m idMap) fields() []string {
	return strings.Fields(fmt.Sprintf("0 %d 1 1 %d %d", m.root, m.others, idCount-1))
}

func findIDs() (uids, gids idMap, _ error) {
	if os.Geteuid() == 0 {
		ids := idMap{root: firstIDOfRoot, others: firstIDOfRoot + 1}
		return ids, ids, nil
	}
	owners := []string{strconv.Itoa(os.Geteuid())}
	if current, err := user.Current(); err == nil {
		owners = append(owners, current.Username)
	}
	firstUID, uidErr := readSubordinate("/etc/subuid", owners)
	firstGID, gidErr := readSubordinate("/etc/subgid", owners)
	return idMap{os.Geteuid(), firstUID}, idMap{os.Getegid(), firstGID}, errors.Join(uidErr, gidErr)
}

func readSubordinate(file string, owners []string) (first int, _ error) {
	text, _ := os.ReadFile(file) // a missing file grants nothing
	for _, r := range parseSubordinate(string(text)) {
		for _, owner := range owners {
			if r.owner == owner && r.count >= idCount-1 {
				return r.first, nil
			}
		}
	}
	return 0, fmt.Errorf("%s gives you no range of %d IDs", file, idCount)
}

// A subordinateRange is a line of /etc/subuid or /etc/subgid.
type subordinateRange struct {
	owner        string
	first, count int
}

func parseSubordinate(text string) (ranges []subordinateRange) {
	for line := range strings.Lines(text) {
		owner, numbers, _ := strings.Cut(strings.TrimSpace(line), ":")
		r := subordinateRange{owner: owner}
		if _, err := fmt.Sscanf(numbers, "%d:%d", &r.first, &r.count); err == nil {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// MakeDir makes a directory that belongs to the nodes' root. It follows no link that a node has put in its place.
func MakeDir(path string, mode os.FileMode) error {
	uids, gids, err := findIDs()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	name := filepath.Base(path)
	if err := parent.MkdirAll(name, 0o700); err != nil {
		return err
	}
	return errors.Join(parent.Chmod(name, mode), parent.Chown(name, uids.root, gids.root))
}

// self starts one of this binary's internal commands.
func self(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", append([]string{"internal", "local"}, args...)...)
	cmd.Args[0] = HangarProgram
	cmd.Env = []string{"PATH=" + systemPath}
	return cmd
}

// startMapped starts a command in a new user namespace that has the nodes' IDs, and in further namespaces. The command
// keeps its user's access to files, and calls awaitMapping first.
func startMapped(ctx context.Context, cmd *exec.Cmd, namespaces uintptr) error {
	uids, gids, err := findIDs()
	if err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | namespaces,
		// A process that is not yet root in its namespace would lose these when it starts.
		AmbientCaps: []uintptr{
			unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID,
			unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN,
		},
	}
	mapped, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer mapped.Close()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making a user namespace: %w", err)
	}
	err = errors.Join(writeMap(ctx, cmd.Process.Pid, "uid", uids), writeMap(ctx, cmd.Process.Pid, "gid", gids))
	if err == nil {
		_, err = mapped.Write([]byte{0})
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

func writeMap(ctx context.Context, pid int, kind string, ids idMap) error {
	fields := ids.fields()
	if os.Geteuid() == 0 {
		lines := strings.Join(fields[:3], " ") + "\n" + strings.Join(fields[3:], " ")
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s_map", pid, kind), []byte(lines), 0)
	}
	helper, err := findProgram("new" + kind + "map")
	if err != nil {
		return err
	}
	out, err := exec.CommandContext(ctx, helper, append([]string{strconv.Itoa(pid)}, fields...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", helper, err, bytes.TrimSpace(out))
	}
	return nil
}

func awaitMapping() error {
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("waiting for the user namespace's IDs: %w", err)
	}
	return nil
}
