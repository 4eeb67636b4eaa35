// Package home says where things lie under HANGAR_HOME, and locks it.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A Home is the absolute path of the directory that holds all of one embedded Hangar's state.
type Home string

// FromEnv returns $HANGAR_HOME, which defaults to hangar under the user's data directory.
func FromEnv() (Home, error) {
	dir := os.Getenv("HANGAR_HOME")
	if dir == "" {
		data := os.Getenv("XDG_DATA_HOME")
		if data == "" {
			user, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("%w\n  set HANGAR_HOME to a directory for Hangar's state", err)
			}
			data = filepath.Join(user, ".local", "share")
		}
		dir = filepath.Join(data, "hangar")
	}
	dir, err := filepath.Abs(dir)
	return Home(withoutLinks(dir)), err
}

// withoutLinks gives a home one name however it is reached, since processes are found again by it.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(withoutLinks(parent), filepath.Base(path))
	}
	return path
}

// Create makes the directory, for its owner alone. A directory that holds other things keeps its mode:
// all that Hangar puts into it is private anyway.
func (h Home) Create() error {
	entries, err := os.ReadDir(string(h))
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(string(h), 0o700)
	} else if err == nil && len(entries) == 0 {
		err = os.Chmod(string(h), 0o700)
	}
	if err == nil {
		err = os.MkdirAll(h.Run(), 0o700)
	}
	if err != nil {
		return fmt.Errorf("HANGAR_HOME: %w\n  set HANGAR_HOME to a directory that you own", err)
	}
	return nil
}

func (h Home) join(elem ...string) string { return filepath.Join(string(h), filepath.Join(elem...)) }

// Settings is the file that makes a directory a home.
func (h Home) Settings() string { return h.join("home.json") }

// Kubeconfig is the management API's kubeconfig.
func (h Home) Kubeconfig() string { return h.join("kubeconfig") }

// Store holds binaries by their checksums.
func (h Home) Store() string { return h.join("store") }

// Cache holds image layers, and can be deleted at any time.
func (h Home) Cache() string { return h.join("cache") }

// Planes holds a directory for each control plane.
func (h Home) Planes() string { return h.join("planes") }

// Plane holds one control plane's data, files and logs, with a directory for each workload.
func (h Home) Plane(id string) string { return filepath.Join(h.Planes(), id) }

// Workloads holds what the supervisor is to keep running.
func (h Home) Workloads() string { return h.join("workloads") }

// Standbys has the records of the control planes that no cluster runs yet.
func (h Home) Standbys() string { return h.join("standbys") }

// Routes holds what the gateway is to publish.
func (h Home) Routes() string { return h.join("routes") }

// Run holds locks and reports, which mean nothing once the processes have ended.
func (h Home) Run(elem ...string) string { return h.join("run", filepath.Join(elem...)) }

// SupervisorLog is the log of a supervisor that runs in the background.
func (h Home) SupervisorLog() string { return h.join("supervisor.log") }
