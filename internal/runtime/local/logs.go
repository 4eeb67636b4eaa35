package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime"
)

// Logs implements runtime.Runtime.
func (r *Runtime) Logs(ctx context.Context, plane runtime.Plane, o runtime.LogOptions, to io.Writer) error {
	return PrintLog(ctx, supervisor.LogPath(r.home, plane.ID, o.Workload, o.Log), o, to)
}

// PrintLog writes the log in a file, beginning in its newest rotated part where need be.
func PrintLog(ctx context.Context, path string, o runtime.LogOptions, to io.Writer) error {
	current, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has logged nothing yet", o.Workload)
	}
	if err != nil {
		return err
	}
	text := current
	if o.Tail < 0 || bytes.Count(current, []byte("\n")) < o.Tail {
		older, _ := os.ReadFile(supervisor.RotatedLog(path, 1))
		text = append(older, current...)
	}
	if _, err := to.Write(lastLines(text, o.Tail)); err != nil || !o.Follow {
		return err
	}
	return follow(ctx, path, int64(len(current)), to)
}

func lastLines(text []byte, n int) []byte {
	if n < 0 {
		return text
	}
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}

// follow ends when the log's directory goes, with its cluster.
func follow(ctx context.Context, path string, offset int64, to io.Writer) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	if err := watcher.Add(filepath.Dir(path)); err != nil {
		return err
	}
	for {
		offset, err = copyFrom(path, offset, to)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Errors:
		case event := <-watcher.Events:
			if event.Name == filepath.Dir(path) && event.Has(fsnotify.Remove) {
				return nil
			}
		}
	}
}

func copyFrom(path string, offset int64, to io.Writer) (int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return offset, err
	}
	if info.Size() < offset {
		offset = 0 // it was rotated
	}
	n, err := io.Copy(to, io.NewSectionReader(f, offset, info.Size()-offset))
	return offset + n, err
}
