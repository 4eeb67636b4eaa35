package catalog

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/olm/bundle"
	"github.com/hangar-project/hangar/internal/release/registry"
)

func (r Reader) readImage(ctx context.Context, source string, into *Catalog) (*Addition, error) {
	ref, err := registry.ParseRef(source)
	if err != nil {
		return nil, fmt.Errorf("there is no file or directory %s, and it names no image: %w", source, err)
	}
	r.Progress("pulling " + source)
	artifact, err := r.Registry.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	// Manifests are the same for every architecture.
	architecture := goruntime.GOARCH
	if offered, _ := artifact.Architectures(ctx); len(offered) > 0 && !slices.Contains(offered, architecture) {
		architecture = offered[0]
	}
	image, err := artifact.Image(ctx, architecture)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "hangar-catalog-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	label := func(key string) string { return strings.Trim(path.Clean("/"+image.Config.Config.Labels[key]), "/") }
	index := cmp.Or(label(configsLabel), label(databaseLabel))
	if index != "" && into == nil {
		return nil, fmt.Errorf("%s is an index, not a bundle\n  name a bundle, and give the index with --index-image", source)
	}
	if index != "" {
		if err := unpack(ctx, image, dir, index); err != nil {
			return nil, err
		}
		if _, err := os.Stat(filepath.Join(dir, index)); err != nil {
			return nil, fmt.Errorf("%s has nothing at /%s, where its label says that the catalog is\n  build the index again",
				source, index)
		}
		if label(configsLabel) != "" {
			// opm reads each file of an index, whatever its ending.
			visible := func(name string) bool { return userfile.IsManifest(name) || !strings.HasPrefix(path.Base(name), ".") }
			return nil, r.readDir(into, os.DirFS(filepath.Join(dir, index)), source+"/"+index, visible)
		}
		return nil, into.readDatabase(ctx, filepath.Join(dir, index), source)
	}
	if err := unpack(ctx, image, dir, "metadata", cmp.Or(label(bundle.KeyPrefix+"manifests.v1"), "manifests")); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, bundle.AnnotationsFile)); err != nil {
		return nil, fmt.Errorf("%s is not a bundle: it has no /%s, nor the label of an index\n"+
			"  name the image that holds the operator's manifests, not the one that runs it", source, bundle.AnnotationsFile)
	}
	if ref.Layout != "" {
		return r.readBundle(os.DirFS(dir), source, "") // no cluster could pull it
	}
	return r.readBundle(os.DirFS(dir), source, source)
}

// unpack copies the plain files at or below some paths.
func unpack(ctx context.Context, image *registry.Image, dir string, paths ...string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var size int64
	return image.Walk(ctx, func(h *tar.Header, content io.Reader) error {
		if h.Typeflag != tar.TypeReg || !slices.ContainsFunc(paths, func(p string) bool {
			return strings.HasPrefix(h.Name+"/", p+"/")
		}) {
			return nil
		}
		size += h.Size
		if size > maxUnpacked {
			return errors.New("its catalog is larger than the limit of 4 GiB")
		}
		if err := root.MkdirAll(path.Dir(h.Name), 0o700); err != nil {
			return err
		}
		file, err := root.Create(h.Name)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}, nil)
}

// maxUnpacked bounds what is taken out of one image.
const maxUnpacked = 4 << 30
