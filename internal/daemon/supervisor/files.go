package supervisor

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// writeFiles lays out a unit's working directory, all but its volume.
func writeFiles(dir string, files workload.Files) error {
	for _, sub := range []string{workload.FilesDir, workload.LogDir, workload.SocketDir} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := statefile.Replace(filepath.Join(dir, workload.File(name)), content.Data, statefile.Volatile); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(filepath.Join(dir, workload.FilesDir))
	for _, e := range entries {
		if _, wanted := files[e.Name()]; !wanted {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, workload.File(e.Name()))))
		}
	}
	return err
}
