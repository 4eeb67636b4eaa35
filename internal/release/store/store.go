// Package store keeps the binaries that the local runtime runs, each once, under its checksum.
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// MaxProgramSize bounds one binary.
const MaxProgramSize = 2 << 30

// A Store is a directory of binaries, with an index of where each came from.
type Store struct {
	dir     string
	writing sync.Mutex
}

// At returns the store in dir, which is made when first written to.
func At(dir string) *Store { return &Store{dir: dir} }

// Path is where a binary lies. It keeps its name, so that ps shows it.
func (s *Store) Path(p v1beta1.Program) string {
	return filepath.Join(s.dir, "sha256", p.SHA256, p.Name)
}

// Has reports whether all the binaries are here.
func (s *Store) Has(programs ...v1beta1.Program) bool {
	return !slices.ContainsFunc(programs, func(p v1beta1.Program) bool {
		_, err := os.Stat(s.Path(p))
		return err != nil
	})
}

// Scratch makes a directory on the store's disk for work in progress. The caller removes it; Sweep
// removes those of callers that were killed.
func (s *Store) Scratch() (string, error) {
	parent := filepath.Join(s.dir, "scratch")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, statefile.TempPattern(""))
}

// Sweep removes the scratch directories of processes that have ended.
func (s *Store) Sweep() error { return statefile.SweepTemps(filepath.Join(s.dir, "scratch"), "") }

// Add stores a binary. It appears whole or not at all.
func (s *Store) Add(name string, content io.Reader) (v1beta1.Program, error) {
	p := v1beta1.Program{Name: name}
	scratch, err := s.Scratch()
	if err != nil {
		return p, err
	}
	defer os.RemoveAll(scratch)
	f, err := os.OpenFile(filepath.Join(scratch, name), os.O_WRONLY|os.O_CREATE, 0o500)
	if err != nil {
		return p, err
	}
	sum := sha256.New()
	n, err := io.Copy(io.MultiWriter(f, sum), io.LimitReader(content, MaxProgramSize+1))
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return p, err
	}
	if n > MaxProgramSize {
		return p, fmt.Errorf("%s is larger than the limit of 2 GiB for one binary", name)
	}
	p.SHA256 = hex.EncodeToString(sum.Sum(nil))
	if s.Has(p) {
		return p, nil
	}
	if err := os.MkdirAll(filepath.Dir(s.Path(p)), 0o700); err != nil {
		return p, err
	}
	if err := os.Rename(f.Name(), s.Path(p)); err != nil {
		return p, err
	}
	return p, statefile.SyncDir(filepath.Dir(s.Path(p)))
}

// AddFile stores a copy of a file, and writes nothing if the store has it.
func (s *Store) AddFile(name, path string) (v1beta1.Program, error) {
	f, err := os.Open(path)
	if err != nil {
		return v1beta1.Program{}, err
	}
	defer f.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, f)
	if p := (v1beta1.Program{Name: name, SHA256: hex.EncodeToString(sum.Sum(nil))}); err != nil || s.Has(p) {
		return p, err
	}
	return s.Add(name, io.NewSectionReader(f, 0, size))
}

// Recall returns the binary that was remembered under key, if it is still here.
func (s *Store) Recall(key string) (v1beta1.Program, bool) {
	p, err := statefile.Read[v1beta1.Program](s.indexPath(key))
	return p, err == nil && s.Has(p)
}

// Remember notes that key, such as an image and a name, stands for a stored and checked binary.
func (s *Store) Remember(key string, p v1beta1.Program) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return statefile.Write(s.indexPath(key), p)
}

// Remembered returns all that has been, whether or not it is still here.
func (s *Store) Remembered() (programs []v1beta1.Program) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, "index")) // a new store has none
	for _, entry := range entries {
		if p, err := statefile.Read[v1beta1.Program](filepath.Join(s.dir, "index", entry.Name())); err == nil {
			programs = append(programs, p)
		}
	}
	return programs
}

// Note is the path of a file about one of the store's sources.
func (s *Store) Note(source string) string { return filepath.Join(s.dir, source+".json") }

func (s *Store) indexPath(key string) string {
	return filepath.Join(s.dir, "index", fmt.Sprintf("%x.json", sha256.Sum256([]byte(key))))
}

// List returns the name and the checksum of each binary.
func (s *Store) List() (programs []v1beta1.Program, _ error) {
	paths, err := fs.Glob(os.DirFS(s.dir), "sha256/*/*")
	for _, p := range paths {
		programs = append(programs, v1beta1.Program{Name: path.Base(p), SHA256: path.Base(path.Dir(p))})
	}
	return programs, err
}

// Prune removes the copies of a binary whose paths are not in use.
func (s *Store) Prune(name string, inUse func(path string) bool) error {
	entries, err := os.ReadDir(filepath.Join(s.dir, "sha256"))
	for _, e := range entries {
		path := s.Path(v1beta1.Program{Name: name, SHA256: e.Name()})
		if inUse(path) {
			continue
		}
		if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(path)) // stays if the same bytes have a second name
	}
	return err
}
