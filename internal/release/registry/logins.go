package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// A login is what is sent to one repository, with what to say if the registry refuses it.
type login struct {
	authn.Authenticator
	// sent completes "the registry answered 401".
	sent, fix string
}

const checkLogin = "check that entry's user and password, and that they give access to this repository"

// login takes the pull secret's entry, and else, where that is allowed, the user's own login.
func (c *Client) login(ref Ref) login {
	found, _ := c.logins.get(ref.Name(), func() (login, error) {
		key, listed := c.options.Credentials.Find(ref)
		entry := c.options.Credentials[key]
		if !entry.empty() {
			return login{authn.FromConfig(entry.config()), fmt.Sprintf(" to the pull secret's entry %q", key), checkLogin}, nil
		}
		none := login{
			authn.Anonymous, ", and no pull secret has an entry for it", "give a pull secret with an entry for " + ref.Host,
		}
		if listed {
			none = emptyEntry(fmt.Sprintf("the pull secret's entry %q", key), entry, ref)
		} else if c.options.UserLogins {
			none.fix += ", or run `podman login` or `docker login`"
		}
		if c.options.UserLogins {
			return userLogin(ref, none), nil
		}
		return none, nil
	})
	return found
}

func emptyEntry(which string, entry Credential, ref Ref) login {
	sent := ", and no login was sent: " + which + " is empty"
	if entry.Helper != "" {
		sent += ", because its file has " + entry.Helper + " keep the login"
	}
	fix := "write a file that holds the login with `podman login --authfile FILE " + ref.Host + "`, or by hand: " +
		pullSecretShape
	return login{authn.Anonymous, sent, fix}
}

// podmanFiles are where podman looks before it turns to docker's file.
func podmanFiles() (paths []string) {
	if path := os.Getenv("REGISTRY_AUTH_FILE"); path != "" {
		paths = append(paths, path)
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		paths = append(paths, filepath.Join(dir, "containers", "auth.json"))
	} else {
		paths = append(paths, fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid()))
	}
	if dir, err := os.UserConfigDir(); err == nil {
		paths = append(paths, filepath.Join(dir, "containers", "auth.json"))
	}
	return paths
}

// userLogin finds what `podman login` or `docker login` stored. The library's keychain reads only one file, and
// docker's if there is one, so podman's are read here. A file or helper that fails keeps no public image from
// being pulled: it is named once the registry asks for a login.
func userLogin(ref Ref, none login) login {
	var unreadable []string
	for _, path := range podmanFiles() {
		credentials, err := readLogins(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			unreadable = append(unreadable, path+": "+cause)
		}
		key, _ := credentials.Find(ref)
		entry := credentials[key]
		if !entry.empty() {
			return login{authn.FromConfig(entry.config()), fmt.Sprintf(" to the entry %q of %s", key, path), checkLogin}
		}
		if entry.Helper != "" {
			none = emptyEntry(fmt.Sprintf("the entry %q of %s", key, path), entry, ref)
		}
	}
	stored, err := dockerLogin(ref)
	if err != nil {
		unreadable = append(unreadable, err.Error())
	} else if stored != authn.Anonymous {
		return login{
			stored, " to the login that docker keeps for it",
			"run `docker login " + ref.Host + "` again, as a user with access to this repository",
		}
	}
	if len(unreadable) > 0 {
		none.sent += "; your own logins could not be read: " + strings.Join(unreadable, "; ")
	}
	return none
}

func readLogins(path string) (Credentials, error) {
	data, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	return ParseCredentials(data)
}

// dockerLogin also asks the credential helper that docker's file names.
func dockerLogin(ref Ref) (authn.Authenticator, error) {
	repository, err := name.NewRepository(ref.Name())
	if err != nil {
		return nil, err
	}
	return authn.DefaultKeychain.Resolve(repository)
}
