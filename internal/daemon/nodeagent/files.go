// Package nodeagent runs on a worker: `hangar join`, `hangar leave`, and the agent that keeps the machine
// configured and connected in between.
package nodeagent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A Disk is the root directory of a machine.
type Disk string

func (d Disk) path(name string) string { return filepath.Join(string(d), name) }

const (
	// original ends the name under which a file that a configuration replaced is kept.
	original = ".before-hangar"
	draft    = ".hangar-draft"
)

// Settings returns those of a machine that has joined, or an error that matches fs.ErrNotExist.
func (d Disk) Settings() (ignition.Settings, error) {
	return statefile.Read[ignition.Settings](d.path(ignition.SettingsFile))
}

// A Change is a configuration on its way to a disk.
type Change struct {
	disk     Disk
	Settings ignition.Settings
	before   ignition.Settings
	// entries lacks the settings, which are written last.
	entries []ignition.Entry
	sshKeys []string
	// touched has the paths that were written or removed.
	touched []string
}

// Read takes a payload apart, and touches nothing.
func (d Disk) Read(payload []byte) (*Change, error) {
	config, err := ignition.Parse(payload)
	if err != nil {
		return nil, err
	}
	c := &Change{disk: d}
	for _, entry := range ignition.Entries(config) {
		if entry.Path != ignition.SettingsFile {
			c.entries = append(c.entries, entry)
			continue
		}
		data, err := ignition.Content(entry.Contents)
		if err != nil {
			return nil, err
		}
		c.Settings, err = statefile.Decode[ignition.Settings](data)
		if err != nil {
			return nil, err
		}
	}
	if c.Settings.Hash == "" {
		return nil, errors.New("the configuration is not one of Hangar's")
	}
	for _, u := range config.Passwd.Users {
		for _, key := range u.SSHAuthorizedKeys {
			c.sshKeys = append(c.sshKeys, ignition.SSHKeys(string(key))...)
		}
	}
	c.before, err = d.Settings()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil && c.Settings.System != c.before.System && (c.before.System == "" || c.Settings.System == "" || !d.isCoreOS()) {
		return nil, errors.New("the pool's release asks for another operating system than this machine has, " +
			"and only one version of CoreOS can become another\n" +
			"  boot a new machine of the release's CoreOS with the pool's user data")
	}
	return c, err
}

// Apply writes the files, and removes those that only the last configuration had. Until Commit the
// machine's hash is Partial, and its settings list every path that may be Hangar's, so it can be cut short anywhere.
func (c *Change) Apply() error {
	pending := c.Settings
	pending.Hash = ignition.Partial
	pending.Paths = union(c.before.Paths, c.Settings.Paths)
	pending.Units = union(c.before.Units, c.Settings.Units)
	for _, name := range c.Settings.Paths {
		at := c.disk.path(name)
		if info, err := os.Lstat(at); err == nil && !info.IsDir() && !slices.Contains(c.before.Paths, name) {
			if err := os.Link(at, at+original); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	if err := c.disk.writeSettings(pending); err != nil {
		return err
	}
	c.touched = without(c.before.Paths, c.Settings.Paths)
	pending.Paths = c.Settings.Paths
	if err := c.disk.restore(c.touched, func() error { return c.disk.writeSettings(pending) }); err != nil {
		return err
	}
	for _, entry := range c.entries {
		changed, err := c.disk.put(entry)
		if err != nil {
			return fmt.Errorf("writing %s: %w", entry.Path, err)
		}
		// What an earlier try wrote may not have taken effect.
		if changed || c.before.Hash == ignition.Partial {
			c.touched = append(c.touched, entry.Path)
		}
	}
	return nil
}

// Commit records that the machine has the configuration.
func (c *Change) Commit() error { return c.disk.writeSettings(c.Settings) }

func (c *Change) touches(names ...string) bool {
	return slices.ContainsFunc(c.touched, func(name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return name == other || path.Dir(name) == other })
	})
}

// touchesRuntime reports whether a file changed that the container runtime reads only when it starts.
func (c *Change) touchesRuntime() bool {
	return c.touches(ignition.TrustFile, ignition.ProxyFile, ignition.RegistriesFile,
		"/etc/containerd", "/etc/containerd/conf.d", "/etc/crio", "/etc/crio/crio.conf.d")
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (d Disk) writeSettings(s ignition.Settings) error {
	data, err := statefile.Encode(s)
	if err != nil {
		return err
	}
	return d.write(ignition.SettingsFile, 0o600, data)
}

// write is for the files that are one machine's own.
func (d Disk) write(name string, mode fs.FileMode, data []byte) error {
	_, err := d.put(ignition.Entry{Node: igntypes.Node{Path: name}, Mode: mode, Contents: ignition.Inline(data)})
	return err
}

// put makes one entry appear whole, and reports whether that changed anything.
func (d Disk) put(entry ignition.Entry) (changed bool, err error) {
	at := d.path(entry.Path)
	uid, gid, err := owner(entry.Node)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(at), 0o755)); err != nil {
		return false, err
	}
	switch {
	case entry.Mode.IsDir():
		return false, errors.Join(os.MkdirAll(at, entry.Mode.Perm()), os.Chmod(at, entry.Mode.Perm()), os.Lchown(at, uid, gid))
	case entry.Mode&fs.ModeSymlink != 0:
		if target, _ := os.Readlink(at); target == entry.Target {
			return false, os.Lchown(at, uid, gid)
		}
		_ = os.Remove(at + draft)
		err = os.Symlink(entry.Target, at+draft)
	case entry.IsProgram():
		if _, err := os.Stat(at + draft); errors.Is(err, fs.ErrNotExist) {
			return false, nil // stage found it to be there already
		}
	default:
		var data []byte
		data, err = ignition.Content(entry.Contents)
		if err != nil {
			return false, err
		}
		info, statErr := os.Lstat(at)
		have, readErr := os.ReadFile(at)
		if statErr == nil && readErr == nil && info.Mode() == entry.Mode && bytes.Equal(have, data) {
			return false, os.Lchown(at, uid, gid)
		}
		err = writeDraft(at, entry.Mode, bytes.NewReader(data))
	}
	if err == nil {
		err = os.Lchown(at+draft, uid, gid)
	}
	if err == nil {
		err = os.Rename(at+draft, at)
	}
	if err != nil {
		_ = os.Remove(at + draft)
		return false, err
	}
	return true, statefile.SyncDir(filepath.Dir(at))
}

func writeDraft(at string, mode fs.FileMode, content io.Reader) error {
	_ = os.Remove(at + draft)
	f, err := os.OpenFile(at+draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Sync(), f.Close())
}

// owner gives -1, which leaves things as they are, where the entry names none.
func owner(n igntypes.Node) (uid, gid int, err error) {
	uid = ptr.Deref(n.User.ID, -1)
	gid = ptr.Deref(n.Group.ID, -1)
	if name := n.User.Name; name != nil && *name != "" {
		found, err := user.Lookup(*name)
		if err != nil {
			return 0, 0, err
		}
		uid, _ = strconv.Atoi(found.Uid)
	}
	if name := n.Group.Name; name != nil && *name != "" {
		found, err := user.LookupGroup(*name)
		if err != nil {
			return 0, 0, err
		}
		gid, _ = strconv.Atoi(found.Gid)
	}
	return uid, gid, nil
}

// restore puts back what was at some paths before Hangar, which is mostly nothing. The originals are
// kept until forget has taken the paths off the record, so that doing it twice loses none.
func (d Disk) restore(names []string, forget func() error) error {
	for _, name := range slices.Backward(names) {
		at := d.path(name)
		// A directory with files in it stays.
		if err := os.Remove(at); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTEMPTY) {
			return err
		}
		if err := os.Link(at+original, at); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := forget(); err != nil {
		return err
	}
	for _, name := range names {
		_ = os.Remove(d.path(name) + original)
	}
	return nil
}

// Undo removes all that configurations have written, and the settings last.
func (d Disk) Undo(s ignition.Settings) error {
	written := slices.Concat(s.Paths, ignition.DeliveredPaths(), []string{machineDropIn, gatesDropIn})
	err := d.restore(written, func() error { return os.Remove(d.path(ignition.SettingsFile)) })
	bin := path.Dir(ignition.AgentProgram)
	for _, dir := range []string{ignition.KubeletDropIns, path.Dir(ignition.SettingsFile), bin, path.Dir(bin)} {
		_ = os.Remove(d.path(dir)) // only if it is empty
	}
	return err
}
