// Package manifests loads, selects and orders a release's manifests, by the rules of OpenShift's
// cluster-version-operator. It talks to no cluster.
package manifests

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release"
)

// HostedProfile is the cluster profile of a hosted control plane, on every platform.
const HostedProfile = "ibm-cloud-managed"

const createOnlyAnnotation = "release.openshift.io/create-only"

// Files are a release's manifests by path, with the templates filled in.
type Files map[string][]byte

// Render takes the manifests out of a release. Only /manifests holds templates: alert rules in
// /release-manifests have {{ }} of their own.
func Render(r *release.Release, profile string) (Files, error) {
	values := struct {
		ReleaseImage, ClusterProfile string
		Images                       map[string]string
	}{r.Pinned(), profile, map[string]string{}}
	for _, c := range r.Components {
		values.Images[c.Name] = c.Image
	}
	files := Files{}
	var problems problem.List
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
			continue
		}
		text, err := userfile.Text(r.Files[name])
		if err == nil && path.Dir(name) == release.ManifestsDir {
			text, err = fill(name, text, values)
		}
		files[name] = text
		if err != nil {
			problems = append(problems, problem.Problem{File: "/" + name, Cause: err.Error()})
		}
	}
	return files, problems.Err()
}

func fill(name string, text []byte, values any) ([]byte, error) {
	t, err := template.New(path.Base(name)).Parse(string(text))
	if err != nil {
		return nil, err
	}
	filled := boundedBuffer{}
	err = t.Execute(&filled, values)
	return filled.data, err
}

type boundedBuffer struct{ data []byte }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > userfile.MaxSize {
		return 0, errors.New("it expands to more than the limit of 32 MiB")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// Pack compresses the files for keeping.
func (f Files) Pack() ([]byte, error) { return statefile.Pack(f) }

// Unpack is the inverse of Pack.
func Unpack(packed []byte) (Files, error) { return statefile.Unpack[Files](packed) }

// A Manifest is one object of a payload.
type Manifest struct {
	File string
	*unstructured.Unstructured
	// OwnsStatus has its status applied too. No release's manifest does.
	OwnsStatus bool
}

// An ID tells one object from another, whatever its API version.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// DefinitionID is that of the CRD with a name.
func DefinitionID(name string) ID {
	return ID{Group: apiextensionsv1.GroupName, Kind: "CustomResourceDefinition", Name: name}
}

// ID identifies the manifest's object.
func (m Manifest) ID() ID {
	return ID{
		Group:     m.GroupVersionKind().Group,
		Kind:      m.GetKind(),
		Namespace: m.GetNamespace(),
		Name:      m.GetName(),
	}
}

func (id ID) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// Deletes reports whether the manifest only names an object that an update removes.
func (m Manifest) Deletes() bool { return m.GetAnnotations()[release.DeleteAnnotation] == "true" }

// Validate says why a manifest cannot be applied. That fails it alone, and only if it is selected.
func (m Manifest) Validate() error {
	if m.GetAPIVersion() == "" {
		return errors.New("it has no apiVersion")
	}
	if value, set := m.GetAnnotations()[release.DeleteAnnotation]; set && value != "true" {
		return fmt.Errorf(`its annotation %s is %q, and may only be "true"`, release.DeleteAnnotation, value)
	}
	return nil
}

// CreateOnly reports whether the object is made when absent, and otherwise left alone.
func (m Manifest) CreateOnly() bool { return IsCreateOnly(m) }

// AmendsAnnotation marks a manifest that only adds fields to an object. Its value says whose that is.
const AmendsAnnotation = "hangar.dev/amends"

// The objects that a manifest can amend: one of the release's Deployments, or anything that an operator makes.
const (
	OfRelease  = "release"
	OfOperator = "operator"
)

// Amends returns one of those two, or "".
func (m Manifest) Amends() string { return m.GetAnnotations()[AmendsAnnotation] }

// IsCreateOnly reports whether an object is, or was made from, such a manifest.
func IsCreateOnly(object metav1.Object) bool {
	return strings.EqualFold(object.GetAnnotations()[createOnlyAnnotation], "true")
}

// Manifests are in the order of their files: /manifests, then /release-manifests.
type Manifests []Manifest

// Kinds lists those that their CRDs define.
func (all Manifests) Kinds() (kinds []schema.GroupKind) {
	for _, m := range all {
		if m.ID() == DefinitionID(m.GetName()) && !m.Deletes() {
			group, _, _ := unstructured.NestedString(m.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(m.Object, "spec", "names", "kind")
			kinds = append(kinds, schema.GroupKind{Group: group, Kind: kind})
		}
	}
	return kinds
}

// Parse refuses what the cluster-version-operator cannot load, and then the whole payload.
func (f Files) Parse() (Manifests, error) {
	var all Manifests
	var problems problem.List
	for _, name := range slices.Sorted(maps.Keys(f)) {
		documents, _, wrong := userfile.Published("/"+name, f[name])
		problems = append(problems, wrong...)
		seen := map[ID]bool{}
		for _, d := range documents {
			if missing := d.RequireKindAndName(); missing != nil {
				problems = append(problems, missing...)
				continue
			}
			m := Manifest{File: name, Unstructured: &unstructured.Unstructured{}}
			if err := m.UnmarshalJSON(d.JSON); err != nil {
				problems = append(problems, d.Problem("", err.Error(), "")...)
				continue
			}
			if seen[m.ID()] {
				cause := m.ID().String() + " is in this file twice"
				problems = append(problems, d.Problem("metadata.name", cause, "remove one")...)
			}
			seen[m.ID()] = true
			all = append(all, m)
		}
	}
	return all, problems.Err()
}
