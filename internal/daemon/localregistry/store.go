// Package localregistry keeps the images of a cluster's local nodes, and serves them as a registry.
package localregistry

import (
	"bytes"
	"crypto/sha256"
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

// A Store is one cluster's images. A blob that another cluster has too is a link to the same file, so it is stored once
// and goes with the last of them.
type Store struct {
	Dir string
	// Peers is a pattern below Root that matches every cluster's Dir.
	Root, Peers string
}

// A Tag is the name of an image.
type Tag struct {
	// Name is whole, as in docker.io/library/app:1.
	Name   string  `json:"name"`
	Digest v1.Hash `json:"digest"`
	// Size is that of its layers as they are stored. It is 0 for an index.
	Size int64 `json:"size"`
	// Loaded says that every node is to have it. One that was pushed is pulled by the pods that want it.
	Loaded bool `json:"loaded,omitempty"`
}

func (s Store) tags() statefile.Table[Tag] {
	return statefile.Table[Tag]{Dir: filepath.Join(s.Dir, "tags"), Durability: statefile.Durable}
}

func tagID(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }

// Tags lists them by name.
func (s Store) Tags() ([]Tag, error) {
	ids, err := s.tags().IDs()
	tags := []Tag{}
	for _, id := range ids {
		tag, readErr := s.tags().Get(id)
		if tag != nil {
			tags = append(tags, *tag)
		}
		err = errors.Join(err, readErr)
	}
	slices.SortFunc(tags, func(a, b Tag) int { return strings.Compare(a.Name, b.Name) })
	return tags, err
}

func (s Store) blobPath(digest v1.Hash) string { return filepath.Join(s.Dir, "blobs", digest.Hex) }

// Has reports whether the store has a blob, or can take it from another cluster's.
func (s Store) Has(digest v1.Hash) bool {
	if _, err := os.Stat(s.blobPath(digest)); err == nil {
		return true
	}
	if os.MkdirAll(filepath.Dir(s.blobPath(digest)), 0o700) != nil {
		return false
	}
	copies, _ := fs.Glob(os.DirFS(s.Root), s.Peers+"/blobs/"+digest.Hex)
	return slices.ContainsFunc(copies, func(peer string) bool {
		return os.Link(filepath.Join(s.Root, peer), s.blobPath(digest)) == nil
	})
}

// errDigest says that some content is not what its digest names.
var errDigest = errors.New("the content does not have its digest")

// AddBlob stores a blob, and does not open it if the store has it.
func (s Store) AddBlob(digest v1.Hash, open func() (io.ReadCloser, error)) error {
	if s.Has(digest) {
		return nil
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	upload, err := s.beginUpload()
	if err != nil {
		return err
	}
	defer os.Remove(s.uploadPath(upload))
	if _, err := s.appendUpload(upload, content); err != nil {
		return err
	}
	return s.finishUpload(upload, digest)
}

// A manifest has what the store needs of an image's or an index's.
type manifest struct {
	MediaType types.MediaType `json:"mediaType"`
	Config    *v1.Descriptor  `json:"config"`
	Layers    []v1.Descriptor `json:"layers"`
	Manifests []v1.Descriptor `json:"manifests"`
}

func parseManifest(raw []byte) (m manifest, _ error) {
	if err := json.Unmarshal(raw, &m); err != nil {
		return m, fmt.Errorf("the manifest is not JSON: %w", err)
	}
	switch {
	case m.MediaType != "":
	case m.Config == nil:
		m.MediaType = types.OCIImageIndex
	default:
		m.MediaType = types.OCIManifestSchema1
	}
	return m, nil
}

// AddManifest stores a manifest whose blobs the store has. With an empty name it gets no tag.
func (s Store) AddManifest(name string, raw []byte, loaded bool) (Tag, error) {
	digest, _, _ := v1.SHA256(bytes.NewReader(raw)) // reading memory cannot fail
	tag := Tag{Name: name, Digest: digest, Loaded: loaded}
	m, err := parseManifest(raw)
	if err != nil {
		return tag, err
	}
	for _, layer := range m.Layers {
		if layer.MediaType.IsDistributable() && !s.Has(layer.Digest) {
			return tag, fmt.Errorf("the layer %s is missing", layer.Digest)
		}
		tag.Size += layer.Size
	}
	err = s.AddBlob(digest, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(raw)), nil })
	if err != nil || name == "" {
		return tag, err
	}
	return tag, s.tags().Put(tagID(name), tag)
}

// AddImage stores an image with its blobs.
func (s Store) AddImage(name string, image v1.Image, loaded bool) (Tag, error) {
	layers, layersErr := image.Layers()
	config, configErr := image.RawConfigFile()
	configDigest, digestErr := image.ConfigName()
	raw, manifestErr := image.RawManifest()
	if err := errors.Join(layersErr, configErr, digestErr, manifestErr); err != nil {
		return Tag{}, err
	}
	for _, layer := range layers {
		digest, err := layer.Digest()
		if err == nil {
			err = s.AddBlob(digest, layer.Compressed)
		}
		if err != nil {
			return Tag{}, err
		}
	}
	err := s.AddBlob(configDigest, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(config)), nil })
	if err != nil {
		return Tag{}, err
	}
	return s.AddManifest(name, raw, loaded)
}
