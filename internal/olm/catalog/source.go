package catalog

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// The labels that make an image an index.
const (
	configsLabel  = "operators.operatorframework.io.index.configs.v1"
	databaseLabel = "operators.operatorframework.io.index.database.v1"
)

// maxUnpacked bounds what is taken out of one image.
const maxUnpacked = 4 << 30

// A Reader reads bundles and indexes from images, folders and files.
type Reader struct {
	Registry *registry.Client
	// Progress is told of each pull, and of warnings, which begin with "warning: ".
	Progress func(string)
}

// Render joins indexes and bundles into one valid catalog. An empty mode is the default one.
func (r Reader) Render(ctx context.Context, mode Mode, sources ...string) (*Catalog, error) {
	c := New()
	var additions []*Addition
	for _, source := range sources {
		if a, err := r.read(ctx, source, c); err != nil {
			return nil, err
		} else if a != nil {
			additions = append(additions, a)
		}
	}
	if err := c.Add(cmp.Or(mode, DefaultMode(len(additions) < len(sources))), additions...); err != nil {
		return nil, err
	} else if len(c.Packages) == 0 {
		return nil, fmt.Errorf("there is no package in %s\n  name a bundle, or a catalog with an olm.package", strings.Join(sources, ", "))
	}
	return c, c.Validate()
}

// Bundle reads a source that has to be one.
func (r Reader) Bundle(ctx context.Context, source string) (*Addition, error) {
	return r.read(ctx, source, nil)
}

// Index reads a source that has to be one.
func (r Reader) Index(ctx context.Context, source string) (*Catalog, error) {
	c := New()
	a, err := r.read(ctx, source, c)
	if a != nil {
		return nil, fmt.Errorf("%s is a bundle, not an index\n  name an image with the label %s", source, configsLabel)
	}
	return c, err
}

// read returns a bundle, or adds an index to a catalog. With no catalog it refuses an index.
func (r Reader) read(ctx context.Context, source string, into *Catalog) (*Addition, error) {
	a, err := r.readSource(ctx, source, into)
	if err == nil && a == nil {
		r.warn(into.dropMalformedRanges(source)...)
	}
	return a, err
}

func (r Reader) warn(warnings ...problem.Problem) {
	for _, warning := range warnings {
		r.Progress("warning: " + warning.Error())
	}
}

func (r Reader) readSource(ctx context.Context, source string, into *Catalog) (*Addition, error) {
	info, err := os.Stat(source)
	if err != nil {
		return r.readImage(ctx, source, into)
	}
	files := os.DirFS(source)
	if _, err := fs.Stat(files, annotationsFile); err == nil {
		return r.readBundle(files, source, "")
	} else if into == nil {
		return nil, fmt.Errorf("%s is not a bundle: it has no %s\n  name a bundle's image, or the folder that holds its manifests/ and metadata/", source, annotationsFile)
	} else if info.IsDir() {
		return nil, r.readFolder(into, files, source, userfile.IsManifest)
	} else if filepath.Ext(source) == ".db" {
		return nil, into.readDatabase(ctx, source, source)
	}
	return nil, r.readFile(into, os.DirFS(filepath.Dir(source)), filepath.Base(source), source)
}

func (r Reader) readImage(ctx context.Context, source string, into *Catalog) (*Addition, error) {
	ref, err := registry.ParseRef(source)
	if err != nil {
		return nil, fmt.Errorf("there is no file or folder %s, and it names no image: %w", source, err)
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
	} else if index != "" {
		if err := unpack(ctx, image, dir, index); err != nil {
			return nil, err
		} else if _, err := os.Stat(filepath.Join(dir, index)); err != nil {
			return nil, fmt.Errorf("%s has nothing at /%s, where its label says that the catalog is\n  build the index again", source, index)
		} else if label(configsLabel) != "" {
			// opm reads each file of an index, whatever its ending.
			visible := func(name string) bool { return userfile.IsManifest(name) || !strings.HasPrefix(path.Base(name), ".") }
			return nil, r.readFolder(into, os.DirFS(filepath.Join(dir, index)), source+"/"+index, visible)
		}
		return nil, into.readDatabase(ctx, filepath.Join(dir, index), source)
	}
	if err := unpack(ctx, image, dir, "metadata", cmp.Or(label(bundleKey+"manifests.v1"), "manifests")); err != nil {
		return nil, err
	} else if _, err := os.Stat(filepath.Join(dir, annotationsFile)); err != nil {
		return nil, fmt.Errorf("%s is not a bundle: it has no /%s, nor the label of an index\n  name the image that holds the operator's manifests, not the one that runs it", source, annotationsFile)
	} else if ref.Layout != "" {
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
		if h.Typeflag != tar.TypeReg || !slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(h.Name+"/", p+"/") }) {
			return nil
		} else if size += h.Size; size > maxUnpacked {
			return errors.New("its catalog is larger than the limit of 4 GiB")
		} else if err := root.MkdirAll(path.Dir(h.Name), 0o700); err != nil {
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
