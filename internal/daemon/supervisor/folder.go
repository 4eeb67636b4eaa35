package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// writeFiles lays out a unit's folder. It never makes the data folder: a missing one is lost data.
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

// usedMarker lies beside a data folder that has held data.
const usedMarker = "data.used"

// MakeVolume gives the unit in a folder a data folder, which may be empty whatever it held before.
func MakeVolume(dir string) error {
	return errors.Join(os.MkdirAll(filepath.Join(dir, workload.DataDir), 0o700), os.RemoveAll(filepath.Join(dir, usedMarker)))
}

func markVolumeUsed(dir string) error {
	return statefile.Replace(filepath.Join(dir, usedMarker), nil, statefile.Durable)
}

// checkVolume keeps a datastore from starting afresh where its data was lost.
func checkVolume(dir string) error {
	data := filepath.Join(dir, workload.DataDir)
	entries, err := os.ReadDir(data)
	if _, unused := os.Stat(filepath.Join(dir, usedMarker)); errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 && unused == nil {
		return fmt.Errorf("its data in %s is gone, and it is not started on an empty store\n  put the folder back, restore a backup with --replace, or destroy the cluster", data)
	}
	return err
}
