package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A layout is a directory in the OCI image layout. Any manifest in it can be had by digest.
type layout struct{ dir string }

const tagAnnotation = "org.opencontainers.image.ref.name"

func (l *layout) blobPath(digest v1.Hash) string {
	return filepath.Join(l.dir, "blobs", digest.Algorithm, digest.Hex)
}

func (l *layout) indexPath() string { return filepath.Join(l.dir, "index.json") }

func (l *layout) index() (v1.IndexManifest, error) {
	var index v1.IndexManifest
	data, err := readBounded(l.indexPath())
	if err != nil {
		return index, err
	}
	if err := json.Unmarshal(data, &index); err != nil {
		return index, fmt.Errorf("%s is not an OCI index", l.indexPath())
	}
	return index, nil
}

func (l *layout) manifest(_ context.Context, ref Ref) ([]byte, types.MediaType, error) {
	d, err := l.find(ref)
	if err != nil {
		return nil, "", err
	}
	data, err := readBounded(l.blobPath(d.Digest))
	if err == nil && Digest(data) != d.Digest {
		err = errDigestMismatch
	}
	return data, d.MediaType, err
}

func (l *layout) find(ref Ref) (d v1.Descriptor, err error) {
	if ref.Digest != "" {
		d.Digest, err = v1.NewHash(ref.Digest)
		return d, err
	}
	index, err := l.index()
	if err != nil {
		return d, err
	}
	// A layout that holds a release also lists its components, which have no tag, or a whole name for one.
	var tags []string
	for _, m := range index.Manifests {
		tag := m.Annotations[tagAnnotation]
		if tag == ref.Tag && (tag != "" || len(index.Manifests) == 1) {
			return m, nil
		}
		if tagPattern.MatchString(tag) {
			d, tags = m, append(tags, tag)
		}
	}
	if ref.Tag == "" && len(tags) == 1 {
		return d, nil
	}
	return d, noSuchTag{tags}
}

type noSuchTag struct{ tags []string }

func (e noSuchTag) Error() string {
	return fmt.Sprintf("the layout's tags are [%s], and the reference must name one", strings.Join(e.tags, " "))
}

func (noSuchTag) Unwrap() error { return fs.ErrNotExist }

func (l *layout) blob(_ context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	f, err := os.Open(l.blobPath(d.Digest))
	if err != nil {
		return nil, err
	}
	return verified(f, d), nil
}

// maxManifestSize bounds a manifest, an index or an image's config.
const maxManifestSize = 16 << 20

var errManifestSize = errors.New("larger than the limit of 16 MiB for a manifest")

func readBounded(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	if info.Size() > maxManifestSize {
		return nil, fmt.Errorf("%s: %w", path, errManifestSize)
	}
	return os.ReadFile(path)
}
