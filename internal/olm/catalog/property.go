package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
)

// A Property is something that a bundle is, has or needs.
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

const (
	isPackage    = "olm.package"
	providesAPI  = "olm.gvk"
	needsPackage = "olm.package.required"
	needsAPI     = "olm.gvk.required"
	hasObject    = "olm.bundle.object"
	hasMetadata  = "olm.csv.metadata"
)

// An API is a kind that an operator provides or needs.
type API struct {
	Group   string `json:"group"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
}

func (a API) String() string { return a.Kind + " (" + a.Group + "/" + a.Version + ")" }

type packageVersion struct {
	Name    string `json:"packageName"`
	Version string `json:"version"`
}

type packageRange struct {
	Name  string `json:"packageName"`
	Range string `json:"versionRange"`
}

type objectData struct {
	Data []byte `json:"data"`
}

// property is for values of this package's own types, which always encode.
func property(kind string, value any) Property {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return Property{kind, bytes.TrimSpace(text.Bytes())}
}

// values leaves out those that do not decode, which Validate reports.
func values[T any](properties []Property, kind string) (all []T) {
	for _, p := range properties {
		var value T
		if p.Type == kind && json.Unmarshal(p.Value, &value) == nil {
			all = append(all, value)
		}
	}
	return all
}

// asNeed turns an entry of dependencies.yaml, or of an SQLite index, into the property that means the same.
func asNeed(dependency Property) (Property, error) {
	switch dependency.Type {
	case isPackage:
		var p packageVersion
		err := json.Unmarshal(dependency.Value, &p)
		return property(needsPackage, packageRange{p.Name, p.Version}), err
	case providesAPI:
		var api API
		err := json.Unmarshal(dependency.Value, &api)
		return property(needsAPI, api), err
	case "olm.label":
		return Property{"olm.label.required", dependency.Value}, nil
	case "olm.constraint":
		return dependency, nil
	}
	return dependency, fmt.Errorf("%q is no type of dependency", dependency.Type)
}

// Version is zero for a bundle that has none.
func (b *Bundle) Version() (version semver.Version) {
	for _, p := range values[packageVersion](b.Properties, isPackage) {
		version, _ = semver.Parse(p.Version)
	}
	return version
}

// Identity names the package that a bundle says it belongs to, or "".
func (b *Bundle) Identity() (name string) {
	for _, p := range values[packageVersion](b.Properties, isPackage) {
		name = p.Name
	}
	return name
}

func (b *Bundle) provides(api API) bool {
	return slices.Contains(values[API](b.Properties, providesAPI), api)
}

func (b *Bundle) checkProperties() error {
	for _, p := range b.Properties {
		var into any
		switch p.Type {
		case "":
			return errors.New("a property has no type")
		case providesAPI, needsAPI:
			into = &API{}
		case needsPackage:
			into = &packageRange{}
		default:
			continue
		}
		if err := json.Unmarshal(p.Value, into); err != nil {
			return fmt.Errorf("a property %s is malformed: %w", p.Type, err)
		}
	}
	for _, need := range values[packageRange](b.Properties, needsPackage) {
		if _, err := semver.ParseRange(need.Range); err != nil {
			return fmt.Errorf("it needs %s at %q, which is not a range of versions", need.Name, need.Range)
		}
	}
	own := values[packageVersion](b.Properties, isPackage)
	if len(own) != 1 || own[0].Name != b.Package {
		return fmt.Errorf("it needs exactly one property %s, which names %s", isPackage, b.Package)
	} else if _, err := semver.Parse(own[0].Version); err != nil {
		return fmt.Errorf("its version %q is not of the form 1.2.3", own[0].Version)
	}
	return nil
}
