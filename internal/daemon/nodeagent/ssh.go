package nodeagent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
)

const keysBegin, keysEnd = "# Hangar keeps the keys from here", "# to here"

// authorize replaces Hangar's part of a user's authorized_keys, and leaves the rest alone.
func (d Disk) authorize(account *user.User, keys []string) error {
	const name = ".ssh/authorized_keys"
	// The user owns that directory, and could have a link in it lead anywhere.
	dir, err := os.OpenRoot(d.path(account.HomeDir))
	if err != nil {
		return err
	}
	defer dir.Close()
	old, err := dir.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, rest, _ := strings.Cut(string(old), keysBegin+"\n")
	_, after, _ := strings.Cut(rest, keysEnd+"\n")
	text := before + after
	if len(keys) > 0 {
		text = strings.Join(slices.Concat([]string{keysBegin}, keys, []string{keysEnd, text}), "\n")
	}
	if text == string(old) {
		return nil
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	_ = dir.Remove(name + draft)
	err = errors.Join(
		dir.MkdirAll(".ssh", 0o700),
		dir.Lchown(".ssh", uid, gid),
		dir.WriteFile(name+draft, []byte(text), 0o600),
		dir.Lchown(name+draft, uid, gid),
	)
	if err != nil {
		return err
	}
	return dir.Rename(name+draft, name)
}

// installKeys gives the pool's SSH keys to the machine's chosen user.
func (d Disk) installKeys(name string, keys []string, warn func(string)) error {
	account, err := user.Lookup(name)
	if err != nil {
		if len(keys) > 0 {
			warn(fmt.Sprintf("the pool's SSH keys are not installed, since there is no user %s; "+
				"join with --ssh-user to name one", name))
		}
		return nil // The node works without them.
	}
	// Where Ignition gave the first keys, later ones replace those.
	if fragment := path.Join(account.HomeDir, ".ssh/authorized_keys.d/ignition"); d.exists(fragment) {
		if dir, err := os.OpenRoot(d.path(account.HomeDir)); err == nil {
			defer dir.Close()
			return dir.WriteFile(".ssh/authorized_keys.d/ignition", []byte(strings.Join(keys, "\n")+"\n"), 0o600)
		}
	}
	if err := d.authorize(account, keys); err != nil && (len(keys) > 0 || !errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("the SSH keys of %s: %w", name, err)
	}
	return nil
}
