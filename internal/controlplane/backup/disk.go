package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// disk holds archives as files below a directory, or anywhere if that is "".
type disk string

// transfers is the operator's scratch space. What a command left there is removed after a day.
func transfers() disk {
	dir := filepath.Join(os.TempDir(), "hangar-transfers")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return disk(dir)
}

func (d disk) put(_ context.Context, name string, content io.Reader) error {
	path := filepath.Join(string(d), name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = statefile.StreamSparing(path, content, statefile.Durable)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return errors.New("the disk is full\n  make room there; the earlier backups are untouched")
	}
	return err
}

func (d disk) open(_ context.Context, name string) (io.ReadCloser, int64, error) {
	path := filepath.Join(string(d), name)
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, errors.Unwrap(err) // the caller names the path
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a file\n  a directory's name ends in /")
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func (d disk) list(_ context.Context, directory string) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(string(d), directory))
	for _, entry := range entries {
		// Those that are being written begin with a dot.
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, directory+entry.Name())
		}
	}
	return names, err
}

func (d disk) remove(_ context.Context, name string) error {
	if err := os.Remove(filepath.Join(string(d), name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
