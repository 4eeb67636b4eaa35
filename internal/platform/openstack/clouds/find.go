package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// Find reads a cloud from this machine's files, as OpenStack's own client does. The environment and
// the usual places stand in for what is not given. It also returns the path of the clouds.yaml.
func Find(path, name, caPath string) (Cloud, string, error) {
	home, _ := os.UserHomeDir()
	dirs := []string{
		".", filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "openstack"), "/etc/openstack",
	}
	path = cmp.Or(path, os.Getenv("OS_CLIENT_CONFIG_FILE"), first(File, dirs))
	if path == "" {
		return Cloud{}, "", fmt.Errorf("there is no %s in %s\n  name one with --openstack-credentials-file",
			File, strings.Join(dirs, ", "))
	}
	dirs = append([]string{filepath.Dir(path)}, dirs...)
	files := Files{}
	for key, at := range map[string]string{
		File:       path,
		SecureFile: cmp.Or(os.Getenv("OS_CLIENT_SECURE_FILE"), first(SecureFile, dirs)),
		PublicFile: first(PublicFile, dirs),
	} {
		if err := files.read(key, at); err != nil {
			return Cloud{}, path, err
		}
	}
	name = cmp.Or(name, os.Getenv("OS_CLOUD"))
	if name == "" {
		name = "openstack"
		if names, _ := files.Names(); len(names) == 1 {
			name = names[0]
		}
	}
	c, err := files.cloud(name, os.Getenv("OS_REGION_NAME"))
	if err != nil {
		// An error about the file itself begins with its usual name.
		if rest, named := strings.CutPrefix(err.Error(), File); named {
			return c, path, errors.New(path + rest)
		}
		return c, path, fmt.Errorf("%s: %w", path, err)
	}
	if rest, inHome := strings.CutPrefix(c.CAPath, "~/"); inHome {
		c.CAPath = filepath.Join(home, rest)
	} else if c.CAPath != "" && !filepath.IsAbs(c.CAPath) {
		c.CAPath = cmp.Or(first(c.CAPath, dirs[:2]), c.CAPath)
	}
	caPath = cmp.Or(caPath, c.CAPath, os.Getenv("OS_CACERT"))
	if err := files.read(CAKey, caPath); err != nil {
		return c, path, fmt.Errorf("%w\n  name the cloud's CA with --openstack-ca-cert-file", err)
	}
	c.CA = files[CAKey]
	if caPath != "" {
		if err := pki.CheckCertificates(c.CA); err != nil {
			return c, path, fmt.Errorf("%s: %w", caPath, err)
		}
	}
	return c, path, nil
}

// first returns the path of a file in the first directory that has it, as .yaml, .yml or .json, or "".
func first(name string, dirs []string) string {
	for _, dir := range dirs {
		for _, spelling := range []string{
			name, strings.Replace(name, ".yaml", ".yml", 1), strings.Replace(name, ".yaml", ".json", 1),
		} {
			if _, err := os.Stat(filepath.Join(dir, spelling)); err == nil {
				return filepath.Join(dir, spelling)
			}
		}
	}
	return ""
}

func (f Files) read(key, path string) (err error) {
	if path == "" {
		return nil
	}
	if f[key], err = userfile.Read(path); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
