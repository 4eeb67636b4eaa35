// Package bundle reads an operator's bundle, in the format registry+v1.
package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// A Bundle is one version of an operator, as its authors published it.
type Bundle struct {
	// Source is the image or directory that it was read from. Image is where a cluster can pull it, if anywhere.
	Source, Image string
	Name, Package string
	// Channels may be empty.
	Channels       []string
	DefaultChannel string
	CSV            *operatorsv1alpha1.ClusterServiceVersion
	// Properties end with one for each of its objects.
	Properties    []Property
	RelatedImages []RelatedImage
}

// Read reports all that is wrong with a bundle at once. warn is told of what it skips.
func Read(files fs.FS, source, image string, warn func(...problem.Problem)) (*Bundle, error) {
	r := &reader{Bundle: &Bundle{Source: source, Image: image}, files: files, warn: warn}
	objects := r.readManifests(r.readAnnotations())
	if r.problems != nil {
		return nil, r.problems
	}
	r.describe(objects)
	r.readMetadata()
	slices.SortFunc(r.Properties, func(a, b Property) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), bytes.Compare(a.Value, b.Value))
	})
	r.Properties = slices.CompactFunc(r.Properties, Property.Equal)
	for _, object := range objects {
		r.Properties = append(r.Properties, NewProperty(ObjectProperty, ObjectData{Data: object.JSON}))
	}
	if err := CheckProperties(r.Package, r.Properties); err != nil {
		r.fail("", err.Error(), "fix its metadata")
	}
	return r.Bundle, r.problems.Err()
}

// FallbackChannel is for a bundle that names none, of a package that has none.
const FallbackChannel = "stable"

// Names in a bundle. KeyPrefix begins its annotations, and its image's labels.
const (
	AnnotationsFile = "metadata/annotations.yaml"
	KeyPrefix       = "operators.operatorframework.io.bundle."
	CSVKind         = operatorsv1alpha1.ClusterServiceVersionKind
	CRDKind         = "CustomResourceDefinition"
)

// A reader collects all that is wrong with one bundle. What opm passes over is only a warning, since
// whoever installs a bundle cannot edit it.
type reader struct {
	*Bundle
	files    fs.FS
	warn     func(...problem.Problem)
	problems problem.List
}

func (r *reader) fail(file, cause, fix string) {
	r.problems = append(r.problems, problem.Problem{File: path.Join(r.Source, file), Cause: cause, Fix: fix})
}

// skip warns of problems, and says what becomes of them.
func (r *reader) skip(outcome string, problems ...problem.Problem) {
	for _, p := range problems {
		p.Cause += "; " + outcome
		r.warn(p)
	}
}

// documents returns none for a file that is not there.
func (r *reader) documents(name string) ([]userfile.Document, problem.List) {
	file, err := r.files.Open(name)
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = userfile.ReadFrom(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.List{{File: path.Join(r.Source, name), Cause: err.Error()}}
	}
	documents, warnings, problems := userfile.Published(path.Join(r.Source, name), text)
	r.warn(warnings...)
	return documents, problems
}

// filesIn lists a directory's files, whatever their endings. A directory that is not there has none.
func (r *reader) filesIn(dir string) (names []string) {
	entries, _ := fs.ReadDir(r.files, dir)
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}

// decode passes over fields that it does not know, as OLM does.
func (r *reader) decode(d userfile.Document, into any) bool {
	err := json.Unmarshal(d.JSON, into)
	if fail, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		r.problems = append(r.problems, d.Problem(fail.Field, "a value of the type "+fail.Value+" does not belong here", "")...)
	} else if err != nil {
		r.problems = append(r.problems, d.Problem("", err.Error(), "")...)
	}
	return err == nil
}

// readAnnotations returns the directory of the manifests.
func (r *reader) readAnnotations() string {
	var file struct {
		Annotations map[string]json.RawMessage `json:"annotations"`
	}
	documents, problems := r.documents(AnnotationsFile)
	r.problems = append(r.problems, problems...)
	for _, d := range documents {
		r.decode(d, &file)
	}
	// A channel such as 4.12 may be written without quotes.
	value := func(key string) string {
		var text string
		if raw := file.Annotations[KeyPrefix+key]; json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		return strings.TrimSpace(text)
	}
	r.Package, r.DefaultChannel = value("package.v1"), value("channel.default.v1")
	for name := range strings.SplitSeq(value("channels.v1"), ",") {
		name = strings.TrimSpace(name)
		if name != "" && !slices.Contains(r.Channels, name) {
			r.Channels = append(r.Channels, name)
		}
	}
	switch kind := value("mediatype.v1"); {
	case r.problems != nil:
	case kind != "" && kind != "registry+v1":
		r.fail(AnnotationsFile, fmt.Sprintf("the bundle's media type is %q", kind), "OLM installs only registry+v1")
	case r.Package == "":
		r.fail(AnnotationsFile, "it names no package", "set "+KeyPrefix+"package.v1")
	case r.Channels == nil:
		r.skip("it goes into its package's default channel, or else "+FallbackChannel,
			problem.Problem{File: path.Join(r.Source, AnnotationsFile), Cause: "it names no channel"})
	}
	return path.Clean(strings.TrimPrefix(cmp.Or(value("manifests.v1"), "manifests"), "/"))
}

func (r *reader) readManifests(dir string) (objects []userfile.Document) {
	var csvFile string
	for _, name := range r.filesIn(dir) {
		documents, problems := r.documents(name)
		r.skip("it is left out", problems...)
		for _, d := range documents {
			switch {
			case d.Kind == "":
				r.skip("it is left out", d.Problem("kind", "is missing", "")...)
				continue
			case d.Kind == CSVKind && csvFile != "":
				r.skip("it is left out", d.Problem("", "the bundle has a ClusterServiceVersion already, in "+csvFile, "")...)
				continue
			case d.Kind == CSVKind:
				r.CSV = &operatorsv1alpha1.ClusterServiceVersion{}
				csvFile = path.Base(name)
				r.readCSV(d)
			default:
				for _, p := range d.RequireIdentity() {
					p.Fix = ""
					r.skip("OLM gets the object as it is", p)
				}
			}
			objects = append(objects, d)
		}
	}
	if csvFile == "" && r.problems == nil {
		r.fail(dir, "it has no ClusterServiceVersion that can be read", "add one: it says what OLM is to run")
	}
	return objects
}

func (r *reader) readCSV(d userfile.Document) {
	var plain struct {
		Spec struct {
			Version string `json:"version"`
		} `json:"spec"`
	}
	if d.Name == "" {
		r.problems = append(r.problems,
			d.Problem("metadata.name", "is missing, or is not text", "name it as in PACKAGE.v1.2.3")...)
		return
	}
	if !r.decode(d, &plain) {
		return
	}
	if _, err := semver.Parse(plain.Spec.Version); err != nil {
		r.problems = append(r.problems,
			d.Problem("spec.version", fmt.Sprintf("%q is not a version", plain.Spec.Version), "write it as 1.2.3")...)
		return
	}
	r.decode(d, r.CSV)
}

// describe works out the bundle's name, APIs and images from its objects.
func (r *reader) describe(objects []userfile.Document) {
	spec := r.CSV.Spec
	r.Name = r.CSV.Name
	r.Properties = append(APIsOf(r.CSV), NewProperty(PackageProperty, PackageVersion{r.Package, spec.Version.String()}))
	defined := map[string]bool{}
	for _, d := range objects {
		var crd definition
		if d.Kind == CRDKind && r.decode(d, &crd) {
			defined[d.Name] = true
			r.Properties = append(r.Properties, crd.provides()...)
		}
	}
	for _, owned := range spec.CustomResourceDefinitions.Owned {
		if !defined[owned.Name] {
			r.fail("", r.Name+" owns the CRD "+owned.Name+", which is not among the bundle's manifests", "add it")
		}
	}
	related := func(name, image string) {
		if image != "" && !slices.ContainsFunc(r.RelatedImages, func(i RelatedImage) bool { return i.Image == image }) {
			r.RelatedImages = append(r.RelatedImages, RelatedImage{name, image})
		}
	}
	related("", r.Image)
	for _, i := range spec.RelatedImages {
		related(i.Name, i.Image)
	}
	for _, d := range spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		for _, c := range slices.Concat(d.Spec.Template.Spec.InitContainers, d.Spec.Template.Spec.Containers) {
			related("", c.Image)
		}
	}
}

// definition is what a CRD of either API version says of the kinds that it serves.
type definition struct {
	Spec struct {
		Group, Version string
		Names          struct{ Kind string }
		Versions       []struct{ Name string }
	}
}

func (d definition) provides() (all []Property) {
	for _, v := range append(d.Spec.Versions, struct{ Name string }{d.Spec.Version}) {
		if v.Name != "" {
			all = append(all, NewProperty(APIProperty, API{d.Spec.Group, d.Spec.Names.Kind, v.Name}))
		}
	}
	return all
}

// readMetadata adds the dependencies and properties that the authors declared.
func (r *reader) readMetadata() {
	var declared []Property
	if text := r.CSV.Annotations["olm.properties"]; text != "" && json.Unmarshal([]byte(text), &declared) != nil {
		declared = nil
		r.skip("it is ignored", problem.Problem{
			File: r.Source, Cause: "the annotation olm.properties of " + r.Name + " is not a JSON list of properties",
		})
	}
	for _, name := range r.filesIn("metadata") {
		if name == AnnotationsFile {
			continue
		}
		documents, problems := r.documents(name)
		r.skip("it is ignored", problems...)
		for _, d := range documents {
			declared = append(declared, r.readDeclared(d)...)
		}
	}
	r.Properties = append(r.Properties,
		slices.DeleteFunc(declared, func(p Property) bool { return p.Type == PackageProperty })...)
}

// readDeclared returns the properties and dependencies in one document under metadata/.
func (r *reader) readDeclared(d userfile.Document) []Property {
	var file struct{ Dependencies, Properties []Property }
	if json.Unmarshal(d.JSON, &file) != nil {
		r.skip("it is ignored", d.Problem("", "it is no list of dependencies or properties", "")...)
		return nil
	}
	declared := file.Properties
	for i, dependency := range file.Dependencies {
		need, err := FromDependency(dependency)
		if err != nil {
			r.problems = append(r.problems,
				d.Problem(fmt.Sprintf("dependencies[%d]", i),
					err.Error(), "use olm.package, olm.gvk, olm.label or olm.constraint")...)
		}
		declared = append(declared, need)
	}
	return declared
}

// A RelatedImage is one that a mirror of the operator has to have.
type RelatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}
