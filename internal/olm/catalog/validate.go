package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// Validate reports all that would keep OLM from using the catalog.
func (c *Catalog) Validate() error {
	var found problem.List
	for _, p := range byName(c.Packages) {
		p.validate(&found)
	}
	return found.Err()
}

func (p *Package) validate(found *problem.List) {
	at := "package " + p.Name
	if p.Schema == "" {
		found.Add(at, "it has channels or bundles, and no document of the schema "+packageSchema,
			"add one, with its name and defaultChannel")
	} else if p.Channels[p.DefaultChannel] == nil {
		found.Add(at, fmt.Sprintf("its default channel %q does not exist", p.DefaultChannel),
			"name one of: "+strings.Join(slices.Sorted(maps.Keys(p.Channels)), ", "))
	}
	listed := map[string]bool{}
	for _, ch := range byName(p.Channels) {
		at := at + ", channel " + ch.Name
		for _, e := range ch.Entries {
			listed[e.Name] = true
			if p.Bundles[e.Name] == nil {
				found.Add(at, "it lists "+e.Name+", and the package has no such bundle", "add the bundle, or remove the entry")
			}
		}
		if err := ch.check(); err != nil {
			found.Add(at, err.Error(), "")
		}
	}
	versions := map[string]string{}
	for _, b := range byName(p.Bundles) {
		at := at + ", bundle " + b.Name
		version := b.Version().String()
		if err := bundle.CheckProperties(b.Package, b.Properties); err != nil {
			found.Add(at, err.Error(), "fix the bundle")
		} else if twin := versions[version]; twin != "" {
			found.Add(at, "it has the same version as "+twin+", "+version, "give each bundle a version of its own")
		} else if !listed[b.Name] {
			found.Add(at, "it is in no channel", "list it in one, or remove it")
		} else if b.Image == "" && !slices.ContainsFunc(b.Properties, func(p bundle.Property) bool {
			return p.Type == bundle.ObjectProperty
		}) {
			found.Add(at, "it has neither an image nor objects", "name its image")
		}
		versions[version] = b.Name
	}
}

// dropMalformedRange leaves out a skipRange that OLM would pass over, and returns a warning of that.
func (e *Entry) dropMalformedRange(source string) problem.List {
	if _, err := semver.ParseRange(e.SkipRange); err == nil || e.SkipRange == "" {
		return nil
	}
	cause := fmt.Sprintf("the skipRange %q of %s is not a range of versions such as >=1.0.0 <1.2.0; "+
		"it is ignored, as OLM ignores it", e.SkipRange, e.Name)
	e.SkipRange = ""
	return problem.List{{File: source, Cause: cause}}
}

func (c *Catalog) dropMalformedRanges(source string) (warnings problem.List) {
	for _, p := range byName(c.Packages) {
		for _, ch := range byName(p.Channels) {
			for i := range ch.Entries {
				warnings = append(warnings, ch.Entries[i].dropMalformedRange(source)...)
			}
		}
	}
	return warnings
}

// check requires one head, from which replaces leads to each entry that is not skipped.
func (ch *Channel) check() error {
	const join = "\n  give the newer bundle spec.replaces, spec.skips or olm.skipRange for the older, or use --mode semver"
	entries := map[string]Entry{}
	skipped := map[string]bool{}
	for _, e := range ch.Entries {
		if _, twice := entries[e.Name]; twice {
			return fmt.Errorf("it lists %s twice\n  remove one", e.Name)
		}
		entries[e.Name] = e
		for _, name := range e.Skips {
			skipped[name] = true
		}
	}
	var heads []string
	for _, e := range ch.heads() {
		heads = append(heads, e.Name)
	}
	switch {
	case len(entries) == 0:
		return errors.New("it has no entry\n  add one, or remove the channel")
	case len(heads) == 0:
		return errors.New("it has no head: its entries replace or skip each other in a circle\n" +
			"  let only newer bundles name older ones")
	case len(heads) > 1:
		return errors.New("it has several heads, with no upgrade between them: " + strings.Join(heads, ", ") + join)
	}
	chain := map[string]bool{}
	for name := heads[0]; name != "" && !skipped[name]; name = entries[name].Replaces {
		if chain[name] {
			return fmt.Errorf("following replaces from %s leads back to it\n  let only newer bundles name older ones", name)
		}
		chain[name] = true
	}
	var stranded []string
	for _, e := range ch.Entries {
		if !chain[e.Name] && !skipped[e.Name] {
			stranded = append(stranded, e.Name)
		}
	}
	if stranded != nil {
		return errors.New("no upgrade leads to its head from " + strings.Join(stranded, ", ") + join)
	}
	return nil
}
