// Package datadir inspects the files of an etcd member without starting it.
package datadir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/pkg/v3/pbutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// NeverEmpty is part of the message of every member that refuses to start on lost data, in older builds too.
const NeverEmpty = "Hangar does not start an empty cluster in its place"

// A Store is the directory with one member's write-ahead log and database.
type Store string

const (
	memberDir    = "member"
	walDir       = "wal"
	databaseFile = "snap/db"
	// idFile is inside the store, so that it goes wherever that is copied or set aside.
	idFile = "control-plane.json"
)

// StoreIn returns the store in a data directory.
func StoreIn(dataDir string) Store { return Store(filepath.Join(dataDir, memberDir)) }

func (s Store) path(name string) string { return filepath.Join(string(s), name) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Initialized reports whether a member has run on the store. etcd makes the log's directory in one rename, with its
// first segment, so that directory is evidence even once it is empty.
func (s Store) Initialized() bool { return exists(s.path(walDir)) || exists(s.path(idFile)) }

// Claim records whose data this is, unless the store is yet to be made or has that on record.
func (s Store) Claim(id string) error {
	if !s.Initialized() || exists(s.path(idFile)) {
		return nil
	}
	return statefile.Write(s.path(idFile), id)
}

// CheckOwner accepts a store with no ID: it is new, restored, or from a build that recorded none.
func (s Store) CheckOwner(id string) error {
	owner, err := statefile.Read[string](s.path(idFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if owner != id {
		return fmt.Errorf("%s holds the data of the control plane %s, and this is %s", s, owner, id)
	}
	return nil
}

// CheckFiles is the quick part of Check. It reads neither the log nor the database.
func (s Store) CheckFiles(id string) error {
	if err := s.CheckOwner(id); err != nil {
		return err
	}
	segment, err := s.lastSegment()
	if err != nil {
		return err
	}
	for _, file := range []string{segment, s.path(databaseFile)} {
		info, err := os.Stat(file)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is missing", file)
		}
		if err != nil {
			return err
		}
		if info.Size() == 0 {
			return fmt.Errorf("%s is empty", file)
		}
	}
	return nil
}

// Check says why the store is not the whole data of a control plane. etcd itself starts empty without its log, and
// ignores new writes if the log ends before what the database has applied.
func (s Store) Check(id string) error {
	if err := s.CheckFiles(id); err != nil {
		return err
	}
	applied, err := appliedIndex(s.path(databaseFile))
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil // A member runs on it.
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w)", s.path(databaseFile), err)
	}
	segment, err := s.lastSegment()
	if err != nil {
		return err
	}
	logged, err := lastIndex(segment)
	if err != nil {
		return fmt.Errorf("%s is damaged (%w)", segment, err)
	}
	if logged < applied {
		return fmt.Errorf("the log in %s is truncated: it ends at entry %d of %d", s.path(walDir), logged, applied)
	}
	return nil
}

func (s Store) lastSegment() (string, error) {
	entries, err := os.ReadDir(s.path(walDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	last := ""
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".wal") {
			last = entry.Name()
		}
	}
	if last == "" {
		return "", fmt.Errorf("the log in %s is missing", s.path(walDir))
	}
	return filepath.Join(s.path(walDir), last), nil
}

// appliedIndex returns the index of the last entry of the log that a database holds.
func appliedIndex(path string) (index uint64, err error) {
	// bbolt maps the file, and panics or faults on a damaged page.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer recoverInto(&err)
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("it is truncated to %d of %d bytes", info.Size(), tx.Size())
		}
		meta := tx.Bucket([]byte("meta"))
		if meta == nil {
			return nil
		}
		if value := meta.Get([]byte("consistent_index")); value != nil {
			index = binary.BigEndian.Uint64(value)
		}
		return nil
	})
	return index, err
}

// lastIndex returns the highest index that a segment of the log accounts for.
func lastIndex(segment string) (last uint64, err error) {
	defer recoverInto(&err)
	var sequence, first uint64
	if _, err := fmt.Sscanf(filepath.Base(segment), "%016x-%016x.wal", &sequence, &first); err != nil {
		return 0, err
	}
	file, err := os.Open(segment)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	last = max(first, 1) - 1
	decoder := wal.NewDecoder(fileutil.NewFileReader(file))
	record := &walpb.Record{}
	// A record that cannot be read ends the log. After a crash that is normal, and etcd repairs it.
	for decoder.Decode(record) == nil {
		switch record.GetType() {
		case wal.CrcType:
			decoder.UpdateCRC(record.GetCrc())
		case wal.EntryType:
			last = max(last, wal.MustUnmarshalEntry(record.Data).GetIndex())
		case wal.SnapshotType:
			snapshot := &walpb.Snapshot{}
			pbutil.MustUnmarshalMessage(snapshot, record.Data)
			last = max(last, snapshot.GetIndex())
		}
	}
	if decoder.LastOffset() == 0 {
		return 0, errors.New("it holds no record")
	}
	return last, nil
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
