package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/blang/semver/v4"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
)

// Equal compares type and value.
func (p Property) Equal(q Property) bool { return p.Type == q.Type && bytes.Equal(p.Value, q.Value) }

// APIsOf lists what a ClusterServiceVersion provides and needs.
func APIsOf(csv *operatorsv1alpha1.ClusterServiceVersion) (all []Property) {
	add := func(kind string, crds []operatorsv1alpha1.CRDDescription, services []operatorsv1alpha1.APIServiceDescription) {
		for _, crd := range crds {
			_, group, _ := strings.Cut(crd.Name, ".")
			all = append(all, NewProperty(kind, API{group, crd.Kind, crd.Version}))
		}
		for _, service := range services {
			all = append(all, NewProperty(kind, API{service.Group, service.Kind, service.Version}))
		}
	}
	add(APIProperty, csv.Spec.CustomResourceDefinitions.Owned, csv.Spec.APIServiceDefinitions.Owned)
	add(RequiredAPIProperty, csv.Spec.CustomResourceDefinitions.Required, csv.Spec.APIServiceDefinitions.Required)
	return all
}

// A Property is something that a bundle is, has or needs.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// The types of property that Hangar reads.
const (
	PackageProperty         = "olm.package"
	APIProperty             = "olm.gvk"
	RequiredPackageProperty = "olm.package.required"
	RequiredAPIProperty     = "olm.gvk.required"
	ObjectProperty          = "olm.bundle.object"
	MetadataProperty        = "olm.csv.metadata"
)

// An API is a kind that an operator provides or needs.
type API struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

func (a API) String() string { return a.Kind + " (" + a.Group + "/" + a.Version + ")" }

// PackageVersion is the value of a PackageProperty.
type PackageVersion struct {
	Name    string `json:"packageName"`
	Version string `json:"version"`
}

// PackageRange is the value of a RequiredPackageProperty.
type PackageRange struct {
	Name  string `json:"packageName"`
	Range string `json:"versionRange"`
}

// ObjectData is the value of an ObjectProperty.
type ObjectData struct {
	Data []byte `json:"data"`
}

// NewProperty is for values of this package's own types, which always encode.
func NewProperty(kind string, value any) Property {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return Property{kind, bytes.TrimSpace(text.Bytes())}
}

// Values decodes the properties of one type. It skips those that are malformed, which CheckProperties reports.
func Values[T any](properties []Property, kind string) (all []T) {
	for _, p := range properties {
		var value T
		if p.Type == kind && json.Unmarshal(p.Value, &value) == nil {
			all = append(all, value)
		}
	}
	return all
}

// FromDependency turns an entry of dependencies.yaml, or of an SQLite index, into the property that means the same.
func FromDependency(dependency Property) (Property, error) {
	switch dependency.Type {
	case PackageProperty:
		var p PackageVersion
		err := json.Unmarshal(dependency.Value, &p)
		return NewProperty(RequiredPackageProperty, PackageRange{p.Name, p.Version}), err
	case APIProperty:
		var api API
		err := json.Unmarshal(dependency.Value, &api)
		return NewProperty(RequiredAPIProperty, api), err
	case "olm.label":
		return Property{"olm.label.required", dependency.Value}, nil
	case "olm.constraint":
		return dependency, nil
	}
	return dependency, fmt.Errorf("%q is no type of dependency", dependency.Type)
}

// CheckProperties checks those of a bundle that belongs to the package pkg.
func CheckProperties(pkg string, properties []Property) error {
	for _, p := range properties {
		var into any
		switch p.Type {
		case "":
			return errors.New("a property has no type")
		case APIProperty, RequiredAPIProperty:
			into = &API{}
		case RequiredPackageProperty:
			into = &PackageRange{}
		default:
			continue
		}
		if err := json.Unmarshal(p.Value, into); err != nil {
			return fmt.Errorf("a property %s is malformed: %w", p.Type, err)
		}
	}
	for _, need := range Values[PackageRange](properties, RequiredPackageProperty) {
		if _, err := semver.ParseRange(need.Range); err != nil {
			return fmt.Errorf("it needs %s at %q, which is not a range of versions", need.Name, need.Range)
		}
	}
	own := Values[PackageVersion](properties, PackageProperty)
	if len(own) != 1 || own[0].Name != pkg {
		return fmt.Errorf("it needs exactly one property %s, which names %s", PackageProperty, pkg)
	}
	if _, err := semver.Parse(own[0].Version); err != nil {
		return fmt.Errorf("its version %q is not of the form 1.2.3", own[0].Version)
	}
	return nil
}
