package imageload

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/registry"
)

func isCompressed(file string) bool {
	return strings.HasSuffix(file, ".gz") || strings.HasSuffix(file, ".tgz")
}

func opener(file string) tarball.Opener {
	return func() (io.ReadCloser, error) {
		f, err := os.Open(file)
		if err != nil || !isCompressed(file) {
			return f, err
		}
		content, err := gzip.NewReader(f)
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		return struct {
			io.Reader
			io.Closer
		}{content, f}, nil
	}
}

// fromArchive reads Docker's format or, if the archive is not in that, an OCI layout.
func (l Loader) fromArchive(ctx context.Context, file, as string) (names []string, _ error) {
	open := opener(file)
	images, err := tarball.LoadManifest(open)
	if err != nil {
		return l.fromLayoutArchive(ctx, open, as)
	}
	if len(images) == 1 && as != "" {
		full, err := l.addFromArchive(open, nil, as)
		return []string{full}, err
	}
	if as != "" {
		return nil, fmt.Errorf("it has %d images, and --as names one\n  leave the flag out", len(images))
	}
	for _, image := range images {
		for _, text := range image.RepoTags {
			tag, err := name.NewTag(text)
			if err != nil {
				return nil, err
			}
			full, err := l.addFromArchive(open, &tag, text)
			if err != nil {
				return nil, err
			}
			names = append(names, full)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("it names no image\n  give it a name with --as, such as myapp:dev")
	}
	return names, nil
}

func (l Loader) addFromArchive(open tarball.Opener, tag *name.Tag, as string) (string, error) {
	full, err := FullName(as)
	if err != nil {
		return "", err
	}
	image, err := tarball.Image(open, tag)
	if err != nil {
		return "", err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return "", err
	}
	if err := checkArchitecture(config.Architecture); err != nil {
		return "", err
	}
	_, err = l.Store.AddImage(full, image, true)
	return full, err
}

func (l Loader) fromLayoutArchive(ctx context.Context, open tarball.Opener, as string) ([]string, error) {
	scratch, err := l.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	err = unpack(open, scratch)
	if err == nil && !isLayout(scratch) {
		err = errors.New("it has no manifest.json and no oci-layout")
	}
	if err != nil {
		return nil, fmt.Errorf("it is not an archive of an image: %w\n  make one with `docker save` or `podman save`", err)
	}
	return l.fromRegistry(ctx, registry.LayoutPrefix+scratch, as)
}

// unpack writes an archive's plain files into a directory, and nothing outside it.
func unpack(open tarball.Opener, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := errors.Join(statefile.CheckSpare(dir, header.Size), root.MkdirAll(path.Dir(header.Name), 0o700)); err != nil {
			return err
		}
		file, err := root.Create(header.Name)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
}
