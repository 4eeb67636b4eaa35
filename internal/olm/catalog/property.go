package catalog

import (
	"slices"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// Version is zero for a bundle that has none.
func (b *Bundle) Version() (version semver.Version) {
	for _, p := range bundle.Values[bundle.PackageVersion](b.Properties, bundle.PackageProperty) {
		version, _ = semver.Parse(p.Version)
	}
	return version
}

// Identity names the package that a bundle says it belongs to, or "".
func (b *Bundle) Identity() (name string) {
	for _, p := range bundle.Values[bundle.PackageVersion](b.Properties, bundle.PackageProperty) {
		name = p.Name
	}
	return name
}

func (b *Bundle) provides(api bundle.API) bool {
	return slices.Contains(bundle.Values[bundle.API](b.Properties, bundle.APIProperty), api)
}
