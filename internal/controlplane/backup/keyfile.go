package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// A KeyFile is the path of a user's own age identity. It lies outside HANGAR_HOME, which a backup has to outlive.
type KeyFile string

// UserKeyFile returns the one in the user's configuration directory. It need not exist.
func UserKeyFile() (KeyFile, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return KeyFile(filepath.Join(dir, "hangar", "backup-key.txt")), nil
}

// Identities reads the file, which may have been pasted into an editor on another machine.
func (f KeyFile) Identities() ([]age.Identity, error) {
	content, err := userfile.Read(string(f))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f, err)
	}
	identities, err := ParseIdentities(append([]byte{}, content...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f, err)
	}
	return identities, nil
}

// Recipients returns the public half of each key in the file, and at least one.
func (f KeyFile) Recipients() ([]string, error) {
	identities, err := f.Identities()
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, identity := range identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			keys = append(keys, identity.Recipient().String())
		case *age.HybridIdentity:
			keys = append(keys, identity.Recipient().String())
		default:
			return nil, fmt.Errorf("%s: it holds the key of one archive\n  put an identity there, as age-keygen writes it", f)
		}
	}
	return keys, nil
}

// Create makes a key unless the file exists, and reports whether it did. It never replaces one.
func (f KeyFile) Create() (bool, error) {
	if _, err := os.Lstat(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return false, err
	}
	dir := filepath.Dir(string(f))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return false, err
	}
	draft, err := os.CreateTemp(dir, ".backup-key-")
	if err != nil {
		return false, err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintf(draft, "# This key opens Hangar's backups. Keep a copy.\n# public key: %s\n%s\n",
		identity.Recipient(), identity)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return false, err
	}
	// Unlike a rename, a link fails if another command was quicker.
	if err := os.Link(draft.Name(), string(f)); errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, statefile.SyncDir(dir)
}
