package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// A Mode says how bundles that are added get their places in a channel. Their own edges are always kept.
type Mode string

const (
	// Semver adds the edges that it takes to order a channel by version.
	Semver Mode = "semver"
	// Replaces adds no upgrade that the bundles do not allow themselves.
	Replaces Mode = "replaces"
)

// DefaultMode is the one for bundles that are added to an index, or to nothing.
func DefaultMode(index bool) Mode {
	if index {
		return Replaces
	}
	return Semver
}

// Add puts bundles into their channels, whatever their order. The caller validates the outcome.
func (c *Catalog) Add(mode Mode, additions ...*Addition) error {
	additions = slices.SortedFunc(slices.Values(additions), func(a, b *Addition) int {
		return cmp.Or(a.Version().Compare(b.Version()), cmp.Compare(a.Name, b.Name))
	})
	touched := map[*Channel]bool{}
	newest := map[*Package]semver.Version{}
	for _, a := range additions {
		p := c.pkg(a.Package)
		if p.Bundles[a.Name] != nil {
			return fmt.Errorf("%s: the catalog already has %s\n"+
				"  give the bundle a new version, and its ClusterServiceVersion a new name", a.Source, a.Name)
		}
		if _, known := newest[p]; !known {
			newest[p] = p.newest()
		}
		if a.Version().GTE(newest[p]) {
			p.DefaultChannel = cmp.Or(a.defaultChannel, p.DefaultChannel)
		}
		p.Schema, p.Bundles[a.Name] = packageSchema, a.Bundle
		p.enter(a, touched)
	}
	// A bundle may name a default channel that only other bundles are in.
	for _, a := range slices.Backward(additions) {
		if p := c.Packages[a.Package]; p.Channels[p.DefaultChannel] == nil && len(a.Channels) > 0 {
			p.DefaultChannel = a.Channels[0]
		}
	}
	// File-based catalogs keep channels outside the bundle, so it need name none.
	for _, a := range additions {
		if p := c.Packages[a.Package]; len(a.Channels) == 0 {
			p.DefaultChannel = c.DefaultChannel(a.Package)
			a.Channels = []string{cmp.Or(a.defaultChannel, p.DefaultChannel)}
			p.enter(a, touched)
		}
	}
	for ch := range touched {
		c.Packages[ch.Package].link(ch, mode)
	}
	return nil
}

// DefaultChannel is the one for a bundle of a package that names none.
func (c *Catalog) DefaultChannel(pkg string) string {
	if p := c.Packages[pkg]; p != nil && p.DefaultChannel != "" {
		return p.DefaultChannel
	}
	return bundle.FallbackChannel
}

// enter lists a bundle in its channels.
func (p *Package) enter(a *Addition, touched map[*Channel]bool) {
	for _, name := range a.Channels {
		ch, entry := p.channel(name), a.entry
		entry.Skips = slices.Clone(entry.Skips)
		ch.Entries = append(ch.Entries, entry)
		touched[ch] = true
	}
}

func (p *Package) newest() (newest semver.Version) {
	for _, b := range p.Bundles {
		if v := b.Version(); v.GT(newest) {
			newest = v
		}
	}
	return newest
}

// link goes down from the newest entry, and gives an edge to each that has none leading from it.
// OLM finds a channel's head by names alone, so what a skipRange allows has to be spelled out too.
func (p *Package) link(ch *Channel, mode Mode) {
	if ch.check() == nil {
		return
	}
	versions := map[string]semver.Version{}
	skipped := map[string]bool{}
	for _, e := range ch.Entries {
		if b := p.Bundles[e.Name]; b != nil {
			versions[e.Name] = b.Version()
		}
		for _, name := range e.Skips {
			skipped[name] = true
		}
	}
	slices.SortStableFunc(ch.Entries, func(a, b Entry) int { return versions[a.Name].Compare(versions[b.Name]) })
	tail := &ch.Entries[len(ch.Entries)-1]
	for i := len(ch.Entries) - 2; i >= 0; i-- {
		switch e := &ch.Entries[i]; {
		case skipped[e.Name]:
		case tail.Replaces == e.Name:
			tail = e
		case mode == Replaces && !inRange(tail.SkipRange, versions[e.Name]):
		case tail.Replaces == "":
			tail.Replaces, tail = e.Name, e
		default:
			tail.Skips = append(tail.Skips, e.Name)
		}
	}
}

// Connect makes sure that a channel leads straight from an installed version to a bundle, which may take a
// new edge in semver mode. It reports whether it does.
func (c *Catalog) Connect(mode Mode, channel string, from string, version semver.Version, to *Bundle) bool {
	p := c.Packages[to.Package]
	ch := p.Channels[channel]
	e := ch.Entry(to.Name)
	switch {
	case slices.Contains(e.sources(), from) || inRange(e.SkipRange, version):
	case mode == Replaces || to.Version().LTE(version):
		return false
	case e.Replaces == "":
		e.Replaces = from
	default:
		e.Skips = append(e.Skips, from)
	}
	p.link(ch, mode)
	return true
}

// sources are the bundles that an entry names as ones to upgrade from.
func (e Entry) sources() []string {
	if e.Replaces == "" || slices.Contains(e.Skips, e.Replaces) {
		return e.Skips
	}
	return append([]string{e.Replaces}, e.Skips...)
}

// heads are the entries that nothing replaces or skips.
func (ch *Channel) heads() (heads []Entry) {
	named := map[string]bool{}
	for _, e := range ch.Entries {
		for _, name := range e.sources() {
			named[name] = true
		}
	}
	for _, e := range ch.Entries {
		if !named[e.Name] {
			heads = append(heads, e)
		}
	}
	return heads
}
