package catalog

import (
	"bytes"
	"encoding/json"

	"github.com/hangar-project/hangar/internal/olm/bundle"
	"github.com/hangar-project/hangar/internal/olm/catalog/api"
)

// message is a bundle as OLM is told of it. It names an image only if OLM has to unpack that.
func (p channelEntry) message() *api.Bundle {
	b := p.bundle()
	c := b.content()
	m := &api.Bundle{
		CsvName:      b.Name,
		PackageName:  b.Package,
		ChannelName:  p.channel.Name,
		Version:      b.Version().String(),
		Replaces:     p.Replaces,
		Skips:        p.Skips,
		SkipRange:    p.SkipRange,
		Deprecation:  p.pkg.deprecated(bundleSchema, b.Name),
		CsvJson:      c.csv,
		Object:       c.objects,
		ProvidedApis: b.apis(bundle.APIProperty),
		RequiredApis: b.apis(bundle.RequiredAPIProperty),
	}
	if !c.inline() && b.Image != "" {
		m.BundlePath, m.Object = b.Image, nil
		if m.CsvJson == "" {
			m.CsvJson = b.csvFromMetadata()
		}
		if m.CsvJson != "" {
			m.Object = []string{m.CsvJson}
		}
	}
	for _, property := range b.Properties {
		var value bytes.Buffer
		if property.Type != bundle.ObjectProperty && property.Type != bundle.MetadataProperty &&
			json.Compact(&value, property.Value) == nil {
			m.Properties = append(m.Properties, &api.Property{Type: property.Type, Value: value.String()})
		}
	}
	for _, need := range b.Needs() {
		dependency := bundle.NewProperty(bundle.APIProperty, need.api)
		if need.pkg.Name != "" {
			dependency = bundle.NewProperty(bundle.PackageProperty, bundle.PackageVersion{
				Name: need.pkg.Name, Version: need.pkg.Range,
			})
		}
		m.Dependencies = append(m.Dependencies, &api.Dependency{Type: dependency.Type, Value: string(dependency.Value)})
	}
	return m
}

func (b *Bundle) apis(kind string) (all []*api.GroupVersionKind) {
	for _, a := range bundle.Values[bundle.API](b.Properties, kind) {
		all = append(all, &api.GroupVersionKind{Group: a.Group, Version: a.Version, Kind: a.Kind})
	}
	return all
}

func (p *Package) deprecated(schema, name string) *api.Deprecation {
	for _, d := range p.deprecations {
		if d.Reference.Schema == schema && d.Reference.Name == name {
			return &api.Deprecation{Message: d.Message}
		}
	}
	return nil
}
