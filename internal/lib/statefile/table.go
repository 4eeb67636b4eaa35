package statefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// A Table is a directory with one record for each ID.
type Table[T any] struct {
	Dir        string
	Durability Durability
}

const suffix = ".json"

func (t Table[T]) path(id string) string { return filepath.Join(t.Dir, id+suffix) }

// Get returns nil if there is no such record.
func (t Table[T]) Get(id string) (*T, error) {
	value, err := Read[*T](t.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return value, err
}

// Put stores a record, unless it is unchanged.
func (t Table[T]) Put(id string, value T) error { return write(t.path(id), value, t.Durability) }

// Delete removes a record if it is there.
func (t Table[T]) Delete(id string) error {
	return errors.Join(removeIfThere(draft(t.path(id))), removeIfThere(t.path(id)))
}

// IDs lists the records.
func (t Table[T]) IDs() ([]string, error) {
	entries, err := os.ReadDir(t.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, e := range entries {
		if id, ok := strings.CutSuffix(e.Name(), suffix); ok {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Watch calls changed for every record there is, and from then on for each that is written or
// deleted, until ctx ends. It calls synced, if not nil, between the two.
func (t Table[T]) Watch(ctx context.Context, changed func(id string), synced func()) error {
	if err := os.MkdirAll(t.Dir, 0o700); err != nil {
		return err
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching %s: %w\n  raise the sysctl fs.inotify.max_user_instances", t.Dir, err)
	}
	defer watcher.Close()
	if err := watcher.Add(t.Dir); err != nil {
		return fmt.Errorf("watching %s: %w", t.Dir, err)
	}
	all := func() error {
		ids, err := t.IDs()
		for _, id := range ids {
			changed(id)
		}
		return err
	}
	if err := all(); err != nil {
		return err
	}
	if synced != nil {
		synced()
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			if id, ok := strings.CutSuffix(filepath.Base(event.Name), suffix); ok {
				changed(id)
			}
		case err := <-watcher.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				err = all()
			}
			if err != nil {
				return fmt.Errorf("watching %s: %w", t.Dir, err)
			}
		}
	}
}
