// Package statefile keeps versioned JSON records in files that are replaced whole, and watches them.
// Hangar's local processes talk through such files, so that any of them can be killed at any time.
package statefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Format is the version of every record that this build writes.
const Format = 1

type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Encode wraps a value with the format's version.
func Encode[T any](value T) ([]byte, error) {
	return json.MarshalIndent(envelope[T]{Format, value}, "", " ")
}

// Decode is the inverse of Encode. It refuses a format that this build does not know.
func Decode[T any](data []byte) (T, error) {
	var value T
	var e envelope[json.RawMessage]
	if err := json.Unmarshal(data, &e); err != nil {
		return value, fmt.Errorf("damaged: %w", err)
	}
	switch {
	case e.Format > Format:
		return value, fmt.Errorf("has format %d, and this hangar reads up to %d\n  use the newer hangar that wrote it",
			e.Format, Format)
	case e.Format < 1:
		return value, errors.New("damaged: it names no format")
	}
	if err := json.Unmarshal(e.Data, &value); err != nil {
		return value, fmt.Errorf("damaged: %w", err)
	}
	return value, nil
}

// Read loads a record. A missing file gives an error that matches fs.ErrNotExist.
func Read[T any](path string) (T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		var zero T
		return zero, err
	}
	value, err := Decode[T](data)
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// Write stores a record so that it survives a power cut.
func Write[T any](path string, value T) error {
	return write(path, value, Durable)
}

func write[T any](path string, value T, d Durability) error {
	data, err := Encode(value)
	if err != nil {
		return err
	}
	return Replace(path, data, d)
}

// Durability says whether a write has to survive a power cut.
type Durability bool

// What is made again at every start need not wait for the disk.
const (
	Durable  Durability = true
	Volatile Durability = false
)

// Replace makes data the file's content in one step, readable by its owner alone. It does nothing
// if that is the content already. A file may have only one writer at a time.
func Replace(path string, data []byte, d Durability) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return Stream(path, bytes.NewReader(data), d)
}

// Stream is Replace for content that is not in memory. The directory must exist.
func Stream(path string, content io.Reader, d Durability) error {
	f, err := os.OpenFile(draft(path), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	var to io.Writer = f
	if d == Durable {
		to = &writeBehind{file: f}
	}
	if _, err = io.Copy(to, content); err == nil && d == Durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(draft(path), path)
	}
	if err != nil {
		return errors.Join(err, removeIfThere(draft(path)))
	}
	if d == Durable {
		return SyncDir(filepath.Dir(path))
	}
	return nil
}

// writeBehind has the disk work while a large file is written. One flush of all of it at the end would take longer,
// and hold up the datastores that share the disk.
type writeBehind struct {
	file    *os.File
	pending int
}

func (w *writeBehind) Write(p []byte) (int, error) {
	const step = 8 << 20
	n, err := w.file.Write(p)
	w.pending += n
	if w.pending >= step {
		startWriteback(w.file)
		w.pending = 0
	}
	return n, err
}

// SyncDir makes a directory's entries survive a power cut.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot be asked to
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// draft is a fixed name, so that killed writers leave at most one stray file, which the next replaces.
func draft(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
