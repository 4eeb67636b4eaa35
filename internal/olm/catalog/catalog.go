// Package catalog reads, joins, checks and serves catalogs of operators. It knows nothing of clusters.
package catalog

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// A Catalog is packages by name.
type Catalog struct {
	Packages map[string]*Package
	// others are documents of schemas that Hangar does not know. They are written out as they came.
	others []other
}

type other struct {
	of       string
	document json.RawMessage
}

// New returns an empty catalog.
func New() *Catalog { return &Catalog{Packages: map[string]*Package{}} }

// A Package is all versions of one operator.
type Package struct {
	Schema         string            `json:"schema"`
	Name           string            `json:"name"`
	DefaultChannel string            `json:"defaultChannel"`
	Icon           json.RawMessage   `json:"icon,omitempty"`
	Description    string            `json:"description,omitempty"`
	Properties     []bundle.Property `json:"properties,omitempty"`

	Channels     map[string]*Channel `json:"-"`
	Bundles      map[string]*Bundle  `json:"-"`
	deprecations []deprecation
}

// A Channel is a graph of upgrades.
type Channel struct {
	Schema     string            `json:"schema"`
	Name       string            `json:"name"`
	Package    string            `json:"package"`
	Entries    []Entry           `json:"entries"`
	Properties []bundle.Property `json:"properties,omitempty"`
}

// An Entry is a bundle's place in a channel: what it can be upgraded from.
type Entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

// A Bundle is one version of an operator.
type Bundle struct {
	Schema        string                `json:"schema"`
	Name          string                `json:"name"`
	Package       string                `json:"package"`
	Image         string                `json:"image"`
	Properties    []bundle.Property     `json:"properties"`
	RelatedImages []bundle.RelatedImage `json:"relatedImages,omitempty"`
}

type deprecation struct {
	Reference struct {
		Schema string `json:"schema"`
		Name   string `json:"name,omitempty"`
	} `json:"reference"`
	Message string `json:"message"`
}

type deprecations struct {
	Schema  string        `json:"schema"`
	Package string        `json:"package"`
	Entries []deprecation `json:"entries"`
}

const (
	packageSchema      = "olm.package"
	channelSchema      = "olm.channel"
	bundleSchema       = "olm.bundle"
	deprecationsSchema = "olm.deprecations"
)

// pkg makes room for a package, whose own document may come after those of its parts.
func (c *Catalog) pkg(name string) *Package {
	if c.Packages[name] == nil {
		c.Packages[name] = &Package{Name: name, Channels: map[string]*Channel{}, Bundles: map[string]*Bundle{}}
	}
	return c.Packages[name]
}

func (p *Package) channel(name string) *Channel {
	if p.Channels[name] == nil {
		p.Channels[name] = &Channel{Schema: channelSchema, Name: name, Package: p.Name}
	}
	return p.Channels[name]
}

// Entry returns nil for a bundle that the channel does not have.
func (ch *Channel) Entry(name string) *Entry {
	if i := slices.IndexFunc(ch.Entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return &ch.Entries[i]
	}
	return nil
}

func byName[T any](all map[string]T) []T {
	values := make([]T, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		values = append(values, all[name])
	}
	return values
}
