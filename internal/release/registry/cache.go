package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// DefaultCacheSize bounds a cache unless its maker says otherwise.
const DefaultCacheSize = 2 << 30

// A Cache keeps blobs by digest, checks them on the way in and out, and drops the least recently used.
type Cache struct {
	dir   string
	limit int64

	mu       sync.Mutex
	fetching map[v1.Hash]chan struct{}
}

// NewCache returns the cache in dir, which holds at most limit bytes.
func NewCache(dir string, limit int64) *Cache {
	return &Cache{dir: dir, limit: limit, fetching: map[v1.Hash]chan struct{}{}}
}

// open has concurrent askers share one fetch. If that fails, the next tries with its own credentials.
func (c *Cache) open(ctx context.Context, d v1.Descriptor, fetch func() (io.ReadCloser, error)) (io.ReadCloser, error) {
	if d.Size > c.limit {
		return fetch()
	}
	release, err := c.claim(ctx, d.Digest)
	if err != nil {
		return nil, err
	}
	defer release()
	path := filepath.Join(c.dir, d.Digest.Hex)
	if f := openIfIntact(path, d); f != nil {
		_ = os.Chtimes(path, time.Time{}, time.Now())
		return f, nil
	}
	body, err := fetch()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	c.makeRoom(d.Size)
	return saveBlob(path, body, 0o700)
}

// openIfIntact returns nil for a file that is missing or is not what d describes.
func openIfIntact(path string, d v1.Descriptor) *os.File {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	if _, err := io.Copy(io.Discard, verified(io.NopCloser(io.NewSectionReader(f, 0, d.Size+1)), d)); err != nil {
		_ = f.Close()
		return nil
	}
	return f
}

// saveBlob writes a file that appears only once whole, and returns it open for reading.
func saveBlob(path string, content io.Reader, dirMode fs.FileMode) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(filepath.Dir(path), statefile.TempPattern(partialPrefix))
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(f, content); err == nil {
		_ = f.Chmod(dirMode &^ 0o111) // a memory stick may have no modes
		err = os.Rename(f.Name(), path)
	}
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = f.Close()
		_ = os.Remove(f.Name())
		return nil, err
	}
	return f, nil
}

const partialPrefix = ".partial-"

func (c *Cache) claim(ctx context.Context, digest v1.Hash) (release func(), err error) {
	for {
		c.mu.Lock()
		done, taken := c.fetching[digest]
		if !taken {
			done = make(chan struct{})
			c.fetching[digest] = done
		}
		c.mu.Unlock()
		if !taken {
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.fetching, digest)
				close(done)
			}, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// makeRoom may remove a file that is being read, which Linux allows. Downloads under way are the
// newest files, and so the last to go.
func (c *Cache) makeRoom(needed int64) {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
			needed = needed + info.Size()
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, f := range files {
		if needed > c.limit && os.Remove(filepath.Join(c.dir, f.Name())) == nil {
			needed -= f.Size()
		}
	}
}

// verified fails a read, at the end at the latest, unless the content is what d describes.
func verified(content io.ReadCloser, d v1.Descriptor) io.ReadCloser {
	return &verifier{ReadCloser: content, want: d, sum: sha256.New()}
}

type verifier struct {
	io.ReadCloser
	want v1.Descriptor
	sum  hash.Hash
	size int64
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.sum.Write(p[:n])
	v.size += int64(n)
	// The last bytes of damaged content are held back. A registry that got them all would refuse it first, and be blamed.
	whole := v.size == v.want.Size || errors.Is(err, io.EOF)
	if v.size > v.want.Size || whole && hex.EncodeToString(v.sum.Sum(nil)) != v.want.Digest.Hex {
		return 0, fmt.Errorf("%s: %w", v.want.Digest, errDigestMismatch)
	}
	return n, err
}
