package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// create makes the layout unless it is there, and clears what a killed copy left half-written.
func (l *layout) create() error {
	marker := filepath.Join(l.dir, "oci-layout")
	entries, _ := os.ReadDir(l.dir)
	if _, err := os.Stat(marker); err != nil && slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() != "lost+found"
	}) {
		return fmt.Errorf("%s holds other things and is not an OCI layout\n  name an empty or new directory", l.dir)
	}
	for _, dir := range []string{l.dir, filepath.Join(l.dir, "blobs", "sha256")} {
		_ = statefile.SweepTemps(dir, partialPrefix) // what stays only takes room
	}
	if err := os.MkdirAll(l.dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(marker, []byte(`{"imageLayoutVersion":"1.0.0"}`), 0o644)
}

func (l *layout) save(path string, content io.Reader) error {
	f, err := saveBlob(path, content, 0o755)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (l *layout) putBlob(_ context.Context, d v1.Descriptor, open func() (io.ReadCloser, error)) error {
	if f := openIfIntact(l.blobPath(d.Digest), d); f != nil {
		return f.Close()
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	return l.save(l.blobPath(d.Digest), content)
}

func (l *layout) putManifest(ctx context.Context, a *Artifact, to Ref, listed bool) error {
	d := a.Descriptor()
	if err := l.putBlob(ctx, d, func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(a.Raw)), nil
	}); err != nil || !listed {
		return err
	}
	lock, err := os.Open(l.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := lockDir(lock); err != nil {
		return fmt.Errorf("locking %s: %w", l.dir, err)
	}
	index, err := l.index()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if to.Tag != "" {
		d.Annotations = map[string]string{tagAnnotation: to.Tag}
	}
	index.SchemaVersion, index.MediaType = 2, types.OCIImageIndex
	index.Manifests = append(slices.DeleteFunc(index.Manifests, func(m v1.Descriptor) bool {
		return m.Annotations[tagAnnotation] == to.Tag && (to.Tag != "" || m.Digest == d.Digest)
	}), d)
	slices.SortFunc(index.Manifests, func(a, b v1.Descriptor) int {
		return strings.Compare(a.Annotations[tagAnnotation]+a.Digest.Hex, b.Annotations[tagAnnotation]+b.Digest.Hex)
	})
	data, err := json.MarshalIndent(index, "", " ")
	if err != nil {
		return err
	}
	return l.save(l.indexPath(), bytes.NewReader(data))
}
