package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// Decode adds the documents of a stream of JSON or YAML.
func (c *Catalog) Decode(r io.Reader) error {
	decoder := utilyaml.NewYAMLOrJSONDecoder(r, 4096)
	for n := 1; ; n++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && len(document) > 0 && string(document) != "null" {
			err = c.addDocument(document)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
}

func (c *Catalog) addDocument(document json.RawMessage) error {
	// Most of a catalog is bundles, which this decodes in one pass.
	b := &Bundle{}
	if err := json.Unmarshal(document, b); err != nil {
		return fmt.Errorf("it is not part of a catalog: %w", err)
	}
	known := b.Schema == packageSchema || b.Schema == channelSchema || b.Schema == bundleSchema
	twice := func() error {
		return fmt.Errorf("the catalog already has the %s %s\n  keep one of them", b.Schema, b.Name)
	}
	switch {
	case b.Schema == "":
		return errors.New("it has no field schema, so it is not part of a catalog\n" +
			"  move the file, or name it in a .indexignore")
	case known && b.Name == "":
		return fmt.Errorf("the %s has no name", b.Schema)
	case b.Schema == packageSchema:
		if c.pkg(b.Name).Schema != "" {
			return twice()
		}
		return json.Unmarshal(document, c.pkg(b.Name))
	case !known && b.Schema != deprecationsSchema:
		c.others = append(c.others, other{b.Package, document})
	case b.Package == "":
		return fmt.Errorf("the %s %s names no package", b.Schema, b.Name)
	case b.Schema == channelSchema:
		if c.pkg(b.Package).Channels[b.Name] != nil {
			return twice()
		}
		return json.Unmarshal(document, c.pkg(b.Package).channel(b.Name))
	case b.Schema == bundleSchema:
		if c.pkg(b.Package).Bundles[b.Name] != nil {
			return twice()
		}
		c.pkg(b.Package).Bundles[b.Name] = b
	default:
		var d deprecations
		err := json.Unmarshal(document, &d)
		c.pkg(b.Package).deprecations = append(c.pkg(b.Package).deprecations, d.Entries...)
		return err
	}
	return nil
}

// Documents yields the catalog as a file-based one has it, in a fixed order.
func (c *Catalog) Documents() iter.Seq[any] {
	var all []any
	for _, p := range byName(c.Packages) {
		all = append(all, p)
		for _, ch := range byName(p.Channels) {
			all = append(all, ch)
		}
		for _, b := range byName(p.Bundles) {
			all = append(all, b)
		}
		if p.deprecations != nil {
			all = append(all, deprecations{deprecationsSchema, p.Name, p.deprecations})
		}
	}
	for _, o := range slices.SortedFunc(slices.Values(c.others), func(a, b other) int {
		return cmp.Or(cmp.Compare(a.of, b.of), bytes.Compare(a.document, b.document))
	}) {
		all = append(all, o.document)
	}
	return slices.Values(all)
}

// readDir adds each wanted file below a directory that no .indexignore excludes.
func (r Reader) readDir(c *Catalog, files fs.FS, label string, wanted func(name string) bool) error {
	var ignored ignoreRules
	found := false
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", label, err)
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir():
			ignored.read(files, name)
		case wanted(name) && !ignored.exclude(name):
			found = true
			return r.readFile(c, files, name, path.Join(label, name))
		}
		return nil
	})
	if err == nil && !found {
		return fmt.Errorf("%s is no bundle and no catalog: it has no %s, and no YAML or JSON file",
			label, bundle.AnnotationsFile)
	}
	return err
}

// maxWithLineNumbers is the size up to which a file is read as people save them, and errors have lines. Larger ones are
// streamed.
const maxWithLineNumbers = 4 << 20

func (r Reader) readFile(c *Catalog, files fs.FS, name, label string) error {
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	if info, err := file.Stat(); err == nil && info.Size() <= maxWithLineNumbers {
		text, err := userfile.ReadFrom(file)
		if err != nil {
			return fmt.Errorf("%s: %w", label, err)
		}
		if !utilyaml.IsJSONBuffer(text) {
			documents, warnings, problems := userfile.Published(label, text)
			r.warn(warnings...)
			for _, d := range documents {
				if err := c.addDocument(d.JSON); err != nil {
					cause, fix, _ := strings.Cut(err.Error(), "\n  ")
					problems = append(problems, d.Problem("", cause, fix)...)
				}
			}
			return problems.Err()
		}
		content = bytes.NewReader(text)
	}
	if err := c.Decode(content); err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	return nil
}
