package registry

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
)

// A Draft makes images, with no container engine, in a temporary layout from which they are copied.
// Nothing but their content enters their digests: no time, owner or order of arguments.
type Draft struct {
	client *Client
	layout *layout
}

// NewDraft returns a Draft, which its caller closes.
func (c *Client) NewDraft() (*Draft, error) {
	dir, err := os.MkdirTemp("", "hangar-draft-")
	return &Draft{client: c, layout: &layout{dir: dir}}, err
}

// Close deletes the draft's images.
func (d *Draft) Close() error { return os.RemoveAll(d.layout.dir) }

// A File is one entry of a layer. A name that ends in a slash makes a directory.
type File struct {
	Data []byte
	// Program is the path of an executable to take in place of Data.
	Program string
}

// Image makes a Linux image of one layer.
func (d *Draft) Image(ctx context.Context, architecture string, config v1.Config, files map[string]File) (*Artifact, error) {
	layer, diffID, err := d.layer(files)
	if err != nil {
		return nil, err
	}
	configuration, err := d.put(types.OCIConfigJSON, v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		Created:      v1.Time{Time: time.Unix(0, 0).UTC()},
		Config:       config,
		RootFS:       v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{diffID}},
	})
	if err != nil {
		return nil, err
	}
	return d.manifest(ctx, types.OCIManifestSchema1, v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        configuration,
		Layers:        []v1.Descriptor{layer},
	})
}

// Join makes an index of this draft's images, by architecture. A single image stands for itself.
func (d *Draft) Join(ctx context.Context, images map[string]*Artifact) (*Artifact, error) {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, architecture := range slices.Sorted(maps.Keys(images)) {
		if len(images) == 1 {
			return images[architecture], nil
		}
		entry := images[architecture].Descriptor()
		entry.Platform = &v1.Platform{OS: "linux", Architecture: architecture}
		index.Manifests = append(index.Manifests, entry)
	}
	return d.manifest(ctx, types.OCIImageIndex, index)
}

func (d *Draft) manifest(ctx context.Context, mediaType types.MediaType, value any) (*Artifact, error) {
	stored, err := d.put(mediaType, value)
	if err != nil {
		return nil, err
	}
	return d.client.Get(ctx, Ref{Layout: d.layout.dir, Digest: stored.Digest.String()})
}

func (d *Draft) put(mediaType types.MediaType, value any) (v1.Descriptor, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return v1.Descriptor{}, err
	}
	stored := v1.Descriptor{MediaType: mediaType, Digest: Digest(data), Size: int64(len(data))}
	return stored, d.layout.save(d.layout.blobPath(stored.Digest), bytes.NewReader(data))
}

func (d *Draft) layer(files map[string]File) (layer v1.Descriptor, diffID v1.Hash, err error) {
	f, err := os.CreateTemp(d.layout.dir, "layer-")
	if err != nil {
		return layer, diffID, err
	}
	defer f.Close()
	compressedSum := sha256.New()
	plainSum := sha256.New()
	compressor := gzip.NewWriter(io.MultiWriter(f, compressedSum))
	archive := tar.NewWriter(io.MultiWriter(compressor, plainSum))
	files = maps.Clone(files)
	for _, name := range slices.Collect(maps.Keys(files)) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			files[dir+"/"] = File{}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := addEntry(archive, name, files[name]); err != nil {
			return layer, diffID, err
		}
	}
	if err := errors.Join(archive.Close(), compressor.Close()); err != nil {
		return layer, diffID, err
	}
	layer = v1.Descriptor{
		MediaType: types.OCILayer, Digest: v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(compressedSum.Sum(nil))},
	}
	layer.Size, err = f.Seek(0, io.SeekCurrent)
	blob := d.layout.blobPath(layer.Digest)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(blob), 0o700)
	}
	if err != nil {
		return layer, v1.Hash{}, err
	}
	return layer, v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(plainSum.Sum(nil))}, os.Rename(f.Name(), blob)
}

func addEntry(archive *tar.Writer, name string, file File) error {
	header := &tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(file.Data))}
	var content io.Reader = bytes.NewReader(file.Data)
	switch {
	case name == "tmp/":
		header.Typeflag, header.Mode = tar.TypeDir, 0o1777
	case strings.HasSuffix(name, "/"):
		header.Typeflag, header.Mode = tar.TypeDir, 0o755
	case file.Program != "":
		f, err := os.Open(file.Program)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		header.Mode = 0o755
		header.Size = info.Size()
		content = f
	}
	if err := archive.WriteHeader(header); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	_, err := io.Copy(archive, content)
	return err
}
