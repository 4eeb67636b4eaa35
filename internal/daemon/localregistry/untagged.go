package localregistry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Untagged returns the files of the blobs that no tag leads to. A built-in image is stored again when it is pulled.
func (s Store) Untagged() (paths []string, _ error) {
	blobs, err := os.ReadDir(filepath.Join(s.Dir, "blobs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	tags, tagsErr := s.Tags()
	if err := errors.Join(err, tagsErr); err != nil {
		return nil, err
	}
	used := sets.New[string]()
	for _, tag := range tags {
		if err := s.mark(tag.Digest, used); err != nil {
			return nil, fmt.Errorf("the image %s: %w", tag.Name, err)
		}
	}
	for _, blob := range blobs {
		if !used.Has(blob.Name()) {
			paths = append(paths, s.blobPath(v1.Hash{Hex: blob.Name()}))
		}
	}
	return paths, nil
}

// mark adds a manifest, and all that it names.
func (s Store) mark(digest v1.Hash, used sets.Set[string]) error {
	used.Insert(digest.Hex)
	raw, err := os.ReadFile(s.blobPath(digest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // an index may name platforms that were not pushed
	}
	if err != nil {
		return err
	}
	m, err := parseManifest(raw)
	if m.Config != nil {
		used.Insert(m.Config.Digest.Hex)
	}
	for _, layer := range m.Layers {
		used.Insert(layer.Digest.Hex)
	}
	for _, child := range m.Manifests {
		err = errors.Join(err, s.mark(child.Digest, used))
	}
	return err
}
