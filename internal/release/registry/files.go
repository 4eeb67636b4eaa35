package registry

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A Visitor is shown one entry of an image. The header's name is clean and has no leading slash.
type Visitor func(header *tar.Header, content io.Reader) error

// maxEntries bounds the memory that walking one image takes.
const maxEntries = 1_000_000

// Walk shows each entry of the image's file system once, newest layer first. If enough is not nil
// and returns true after a layer, the older ones are not fetched.
func (i *Image) Walk(ctx context.Context, visit Visitor, enough func() bool) error {
	// hidden holds what newer layers have replaced or deleted. A true value hides all below it too.
	hidden := map[string]bool{}
	emptied := map[string]bool{}
	for _, layer := range slices.Backward(i.parsed.Layers) {
		seen := map[string]bool{}
		opaque := []string(nil)
		err := i.readLayer(ctx, layer, func(h *tar.Header, content io.Reader) error {
			if len(seen)+len(hidden)+len(opaque) > maxEntries {
				return fmt.Errorf("it has more than the limit of %d files", maxEntries)
			}
			dir := path.Dir(h.Name)
			base := path.Base(h.Name)
			if base == ".wh..wh..opq" {
				opaque = append(opaque, dir)
				return nil
			}
			if deleted, ok := strings.CutPrefix(base, ".wh."); ok {
				seen[path.Join(dir, deleted)] = true
				return nil
			}
			if _, replaced := hidden[h.Name]; replaced {
				return nil
			}
			for parent := dir; ; parent = path.Dir(parent) {
				if hidden[parent] || emptied[parent] {
					return nil
				}
				if parent == "." {
					break
				}
			}
			seen[h.Name] = h.Typeflag != tar.TypeDir
			return visit(h, content)
		})
		if err != nil || enough != nil && enough() {
			return err
		}
		for name, whole := range seen {
			hidden[name] = hidden[name] || whole
		}
		for _, dir := range opaque {
			emptied[dir] = true
		}
	}
	return nil
}

func (i *Image) readLayer(ctx context.Context, layer v1.Descriptor, visit Visitor) error {
	blob, err := i.blob(ctx, layer)
	if err != nil {
		return err
	}
	defer blob.Close()
	err = readArchive(ctx, blob, visit)
	// The digest is checked at the blob's end, and a mismatch explains any other error.
	if _, drainErr := io.Copy(io.Discard, blob); drainErr != nil {
		return i.failed(drainErr)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", i.Ref, err)
	}
	return nil
}

func readArchive(ctx context.Context, blob io.Reader, visit Visitor) error {
	plain, err := decompress(bufio.NewReaderSize(blob, 64<<10))
	if err != nil {
		return err
	}
	defer plain.Close()
	for archive := tar.NewReader(plain); ctx.Err() == nil; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("a layer is not a tar archive: %w", err)
		}
		name := path.Clean(strings.TrimLeft(h.Name, "/"))
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the path %q in a layer leaves the image", h.Name)
		}
		h.Name = name
		if name != "." {
			if err := visit(h, archive); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	magic, _ := r.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(r)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}
