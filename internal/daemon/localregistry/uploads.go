package localregistry

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// abandonedAfter is how long an upload is kept without being written to.
const abandonedAfter = time.Hour

func (s Store) uploadPath(id string) string { return filepath.Join(s.Dir, "uploads", id) }

func (s Store) beginUpload() (id string, _ error) {
	dir := s.uploadPath("")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	others, _ := os.ReadDir(dir) // the next upload looks again
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(s.uploadPath(other.Name()))
		}
	}
	id = rand.Text()
	return id, os.WriteFile(s.uploadPath(id), nil, 0o600)
}

// appendUpload returns the upload's new size.
func (s Store) appendUpload(id string, content io.Reader) (int64, error) {
	file, err := os.OpenFile(s.uploadPath(id), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	// The clusters' databases are on the same disk.
	const step = 32 << 20
	for {
		if err := statefile.CheckSpare(s.Dir, step); err != nil {
			return 0, err
		}
		_, err := io.CopyN(file, content, step)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	return file.Seek(0, io.SeekEnd)
}

// finishUpload makes a blob of an upload, if that has the digest.
func (s Store) finishUpload(id string, digest v1.Hash) error {
	file, err := os.Open(s.uploadPath(id))
	if err != nil {
		return err
	}
	defer file.Close()
	defer os.Remove(file.Name())
	have, _, err := v1.SHA256(file)
	switch {
	case err != nil:
		return err
	case have != digest:
		return fmt.Errorf("%w: %s is %s", errDigest, digest, have)
	case s.Has(digest):
		return nil
	}
	return os.Rename(file.Name(), s.blobPath(digest))
}
