package catalog

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/olm/bundle"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// The labels that make an image an index.
const (
	configsLabel  = "operators.operatorframework.io.index.configs.v1"
	databaseLabel = "operators.operatorframework.io.index.database.v1"
)

// A Reader reads bundles and indexes from images, directories and files.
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
		a, err := r.read(ctx, source, c)
		if err != nil {
			return nil, err
		}
		if a != nil {
			additions = append(additions, a)
		}
	}
	if err := c.Add(cmp.Or(mode, DefaultMode(len(additions) < len(sources))), additions...); err != nil {
		return nil, err
	}
	if len(c.Packages) == 0 {
		return nil, fmt.Errorf("there is no package in %s\n  name a bundle, or a catalog with an olm.package",
			strings.Join(sources, ", "))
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
	if _, err := fs.Stat(files, bundle.AnnotationsFile); err == nil {
		return r.readBundle(files, source, "")
	}
	if into == nil {
		return nil, fmt.Errorf("%s is not a bundle: it has no %s\n"+
			"  name a bundle's image, or the directory that holds its manifests/ and metadata/", source, bundle.AnnotationsFile)
	}
	if info.IsDir() {
		return nil, r.readDir(into, files, source, userfile.IsManifest)
	}
	if filepath.Ext(source) == ".db" {
		return nil, into.readDatabase(ctx, source, source)
	}
	return nil, r.readFile(into, os.DirFS(filepath.Dir(source)), filepath.Base(source), source)
}
