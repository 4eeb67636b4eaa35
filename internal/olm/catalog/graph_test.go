package catalog

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/olm/bundle"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/test/framework"
)

func reader(t *testing.T) Reader {
	client := framework.Must(registry.NewClient(registry.Options{}))(t)
	t.Cleanup(client.Close)
	return Reader{Registry: client, Progress: func(string) {}}
}

// graph is a package's channels in a line: each entry with <replaces and ~skips, by their versions.
func graph(c *Catalog, pkg string) string {
	short := func(name string) string { return name[strings.LastIndex(name, ".v")+2:] }
	p := c.Packages[pkg]
	line := "default " + p.DefaultChannel
	for _, ch := range byName(p.Channels) {
		line += "; " + ch.Name + ":"
		for _, e := range ch.Entries {
			if line += " " + short(e.Name); e.Replaces != "" {
				line += "<" + short(e.Replaces)
			}
			for _, name := range e.Skips {
				line += "~" + short(name)
			}
		}
	}
	return line
}

func TestRealChainsKeepTheirAuthorsEdgesInAnyOrder(t *testing.T) {
	const old = "~1.4.2~1.4.1~1.4.0~1.3.2~1.3.1~1.3.0~1.2.5~1.2.4~1.2.3~1.2.2~1.2.1~1.2.0"
	for pkg, want := range map[string]string{
		"cloud-native-postgresql":                   "default stable; stable: 1.4.0 1.5.0<1.4.0 1.5.1<1.5.0 1.6.0<1.5.1",
		"community-windows-machine-config-operator": "default preview; alpha: 1.0.0<0.1.0; preview: 2.0.0 2.0.1<2.0.0 2.0.2<2.0.1",
		"crane-operator":                            "default release-v1.4; release-v1.4: 1.4.3" + old + " 1.4.4~1.4.3" + old + " 1.4.5~1.4.4~1.4.3" + old,
		"keda":                                      "default alpha; alpha: 2.1.0<2.0.0 2.2.0<2.1.0 2.3.0<2.2.0",
		"memcached-operator":                        "default alpha; alpha: 0.0.1",
		"node-healthcheck-operator":                 "default alpha; alpha: 0.0.1 0.0.2<0.0.1",
		"poison-pill-operator":                      "default alpha; alpha: 0.1.0",
	} {
		t.Run(pkg, func(t *testing.T) {
			var bundles []*Addition
			for _, dir := range framework.Data(t, "bundles/"+pkg+"/*") {
				bundles = append(bundles, framework.Must(reader(t).Bundle(t.Context(), dir))(t))
			}
			for order := range orders(bundles) {
				for _, mode := range []Mode{Semver, Replaces} {
					c := New()
					framework.Check(t, c.Add(mode, order...))
					if pkg == "node-healthcheck-operator" && mode == Replaces {
						framework.ErrorContains(t, c.Validate(), "several heads", "--mode semver") // its authors gave it no edge
						continue
					}
					if framework.Check(t, c.Validate()); graph(c, pkg) != want {
						t.Fatalf("%s: got %s", mode, graph(c, pkg))
					}
					for _, b := range bundles {
						if got := c.Packages[pkg].Channels[b.Channels[0]].Entry(b.Name).SkipRange; got != b.CSV.Annotations["olm.skipRange"] {
							t.Fatalf("%s has the skipRange %q", b.Name, got)
						}
					}
				}
			}
		})
	}
}

func orders[T any](items []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		if len(items) == 0 {
			yield(nil)
		}
		for i, last := range items {
			for rest := range orders(slices.Concat(items[:i], items[i+1:])) {
				if !yield(append(rest, last)) {
					return
				}
			}
		}
	}
}

func TestAdd(t *testing.T) {
	type B = framework.Bundle
	for name, c := range map[string]struct {
		mode    Mode
		bundles []B
		want    string
	}{
		"semver orders by version, not by text":       {Semver, []B{{Version: "1.10.0"}, {Version: "1.9.0"}}, "stable: 1.9.0 1.10.0<1.9.0"},
		"semver bridges a bundle that is missing":     {Semver, []B{{Version: "1.0.0"}, {Version: "3.0.0", Replaces: "2.0.0"}}, "stable: 1.0.0 3.0.0<2.0.0~1.0.0"},
		"semver skips what an edge passes over":       {Semver, []B{{Version: "1.0.0"}, {Version: "2.0.0"}, {Version: "3.0.0", Replaces: "1.0.0"}}, "3.0.0<1.0.0~2.0.0"},
		"replaces bridges nothing":                    {Replaces, []B{{Version: "1.0.0"}, {Version: "3.0.0", Replaces: "2.0.0"}}, "several heads"},
		"a skipRange counts only for what it covers":  {Replaces, []B{{Version: "1.0.0"}, {Version: "3.0.0", SkipRange: ">=2.0.0 <3.0.0"}}, "several heads"},
		"the newest bundle names the default channel": {Semver, []B{{Version: "2.0.0", Channels: "fast,stable"}, {Version: "1.0.0"}}, "default fast; fast: 2.0.0; stable: 1.0.0 2.0.0<1.0.0"},
		"a circle has no head":                        {Replaces, []B{{Version: "1.0.0", Replaces: "2.0.0"}, {Version: "2.0.0", Replaces: "1.0.0"}}, "in a circle"},
		"a circle below the head":                     {Replaces, []B{{Version: "1.0.0", Replaces: "2.0.0"}, {Version: "2.0.0", Replaces: "1.0.0"}, {Version: "3.0.0", Replaces: "2.0.0"}}, "leads back to it"},
		"what only a skipped bundle replaces":         {Replaces, []B{{Version: "1.0.0"}, {Version: "2.0.0", Replaces: "1.0.0"}, {Version: "3.0.0", Skips: []string{"2.0.0"}}}, "no upgrade leads to its head from a.v1.0.0"},
		"a malformed skipRange is ignored":            {Replaces, []B{{Version: "1.0.0", SkipRange: "old ones"}}, "default stable; stable: 1.0.0"},
		"one bundle twice":                            {Semver, []B{{Version: "1.0.0"}, {Version: "1.0.0"}}, "already has a.v1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			var dirs []string
			for _, b := range c.bundles {
				b.Package = "a"
				dirs = append(dirs, b.Folder(t))
			}
			if got, err := reader(t).Render(t.Context(), c.mode, dirs...); err != nil {
				framework.ErrorContains(t, err, c.want)
			} else {
				framework.Contains(t, graph(got, "a"), c.want)
			}
		})
	}
}

func TestSemverAlwaysGivesAValidGraphThatKeepsEveryEdge(t *testing.T) {
	framework.Property(t, func(t *rapid.T) {
		name := func(n int) string { return fmt.Sprint("a.v", n) }
		var bundles []*Addition
		versions := rapid.SliceOfNDistinct(rapid.IntRange(1, 12), 1, 8, rapid.ID).Draw(t, "versions")
		for _, n := range versions {
			older, e := rapid.Map(rapid.IntRange(0, n-1), name), Entry{Name: name(n)}
			if e.Skips = rapid.SliceOfN(older, 0, 2).Draw(t, "skips"); rapid.Bool().Draw(t, "replaces any") {
				e.Replaces = older.Draw(t, "replaces")
			}
			bundles = append(bundles, &Addition{Channels: []string{"c"}, entry: e, Bundle: &Bundle{
				Name: e.Name, Package: "a", Image: "i", Properties: []bundle.Property{bundle.NewProperty(bundle.PackageProperty, bundle.PackageVersion{Name: "a", Version: fmt.Sprint(n, ".0.0")})},
			}})
		}
		c := New()
		if err := errors.Join(c.Add(Semver, bundles...), c.Validate()); err != nil {
			t.Fatal(err)
		}
		ch := c.Packages["a"].Channels["c"]
		if head := ch.heads()[0].Name; head != name(slices.Max(versions)) {
			t.Fatalf("the head is %s", head)
		}
		for _, b := range bundles {
			for _, from := range b.entry.sources() {
				if !slices.Contains(ch.Entry(b.Name).sources(), from) {
					t.Fatalf("%s lost its edge from %s", b.Name, from)
				}
			}
		}
		// An upgrade can start from any older version.
		newest, from := c.Packages["a"].Bundles[name(slices.Max(versions))], rapid.IntRange(0, slices.Max(versions)-1).Draw(t, "installed")
		if !c.Connect(Semver, "c", name(from), semver.Version{Major: uint64(from)}, newest) || c.Validate() != nil || !slices.Contains(ch.Entry(newest.Name).sources(), name(from)) {
			t.Fatalf("no upgrade from %d: %v", from, c.Validate())
		}
	})
}

func TestAroundKeepsWhatAPackageCanDrawOn(t *testing.T) {
	var dirs []string
	for pkg, needs := range map[string]string{"a": "b", "b": "c", "c": "", "d": "a"} {
		dirs = append(dirs, framework.Bundle{Package: pkg, Version: "1.0.0", Needs: needs}.Folder(t))
	}
	kept := slices.Sorted(maps.Keys(framework.Must(reader(t).Render(t.Context(), "", dirs...))(t).Around("a").Packages))
	if !slices.Equal(kept, []string{"a", "b", "c"}) {
		t.Errorf("kept %v", kept)
	}
}
