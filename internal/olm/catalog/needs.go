package catalog

import (
	"encoding/json"
	"slices"

	"github.com/blang/semver/v4"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// A Need is an API or a package that a bundle cannot do without.
type Need struct {
	api bundle.API
	pkg bundle.PackageRange
}

func (n Need) String() string {
	if n.pkg.Name != "" {
		return "the package " + n.pkg.Name + " " + n.pkg.Range
	}
	return "the API " + n.api.String()
}

// Needs leaves out labels and constraints, which only OLM's resolver validates.
func (b *Bundle) Needs() (needs []Need) {
	for _, api := range bundle.Values[bundle.API](b.Properties, bundle.RequiredAPIProperty) {
		needs = append(needs, Need{api: api})
	}
	for _, pkg := range bundle.Values[bundle.PackageRange](b.Properties, bundle.RequiredPackageProperty) {
		needs = append(needs, Need{pkg: pkg})
	}
	return needs
}

// Meets reports whether installing the bundle would satisfy a need.
func (b *Bundle) Meets(n Need) bool {
	if n.pkg.Name == "" {
		return b.provides(n.api)
	}
	return b.Package == n.pkg.Name && inRange(n.pkg.Range, b.Version())
}

func inRange(text string, version semver.Version) bool {
	has, err := semver.ParseRange(text)
	return err == nil && has(version)
}

// Meets reports whether any bundle of the catalog does.
func (c *Catalog) Meets(n Need) bool { return len(c.meeting(n)) > 0 }

func (c *Catalog) meeting(n Need) (packages []string) {
	for name, p := range c.Packages {
		for _, b := range p.Bundles {
			if b.Meets(n) {
				packages = append(packages, name)
				break
			}
		}
	}
	return packages
}

// Around returns the part of the catalog that installing a package can draw on.
func (c *Catalog) Around(name string) *Catalog {
	part := New()
	seen := map[Need]bool{}
	for todo := []string{name}; len(todo) > 0; todo = todo[1:] {
		p := c.Packages[todo[0]]
		if p == nil || part.Packages[p.Name] != nil {
			continue
		}
		part.Packages[p.Name] = p
		for _, b := range p.Bundles {
			if slices.ContainsFunc(b.Properties, func(p bundle.Property) bool {
				return p.Type == "olm.constraint" || p.Type == "olm.label.required"
			}) {
				return c // any package may be what meets it
			}
			for _, need := range b.Needs() {
				if !seen[need] {
					seen[need] = true
					todo = append(todo, c.meeting(need)...)
				}
			}
		}
	}
	return part
}

// Installed describes an operator that a cluster has, as OLM's resolver sees it.
func Installed(csv *operatorsv1alpha1.ClusterServiceVersion) *Bundle {
	var recorded struct {
		Properties []bundle.Property `json:"properties"`
	}
	// One that was applied by hand has none.
	_ = json.Unmarshal([]byte(csv.Annotations["operatorframework.io/properties"]), &recorded)
	b := &Bundle{Name: csv.Name, Properties: append(recorded.Properties, bundle.APIsOf(csv)...)}
	b.Package = b.Identity()
	return b
}
