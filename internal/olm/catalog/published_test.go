package catalog

import (
	"maps"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/olm/bundle"
	"github.com/hangar-project/hangar/test/framework"
)

// render returns the catalog and what was said on the way.
func render(t *testing.T, sources ...string) (*Catalog, string) {
	t.Helper()
	r, said := reader(t), ""
	r.Progress = func(message string) { said += message + "\n" }
	return framework.Must(r.Render(t.Context(), Semver, sources...))(t), said
}

func TestABundleIsReadAsOPMReadsIt(t *testing.T) {
	const csv = "manifests/csv.yaml"
	good := framework.Bundle{Package: "a", Version: "1.0.0"}.Files()
	clean, _ := render(t, good.Folder(t))
	objects := len(clean.Packages["a"].Bundles["a.v1.0.0"].content().objects)
	for name, tc := range map[string]struct {
		file, content, warning string
		added                  int
	}{
		"the last of two keys counts":   {csv, strings.Replace(good[csv], "version: 1.0.0", "version: 0.1.0\n  version: 1.0.0", 1), `the key "version" is repeated`, 0},
		"an object needs no apiVersion": {"manifests/x.yaml", "{kind: ClusterRole, metadata: {name: x}}", "x.yaml:1: apiVersion: is missing", 1},
		"one with no kind is left out":  {"manifests/x.yaml", "resources: [csv.yaml]", "x.yaml:1: kind: is missing; it is left out", 0},
		"so is broken YAML":             {"manifests/x.yaml", "a: b\n c: d", "x.yaml:2: not YAML", 0},
		"so is a second CSV":            {"manifests/old.yaml", strings.ReplaceAll(good[csv], "1.0.0", "0.1.0"), "already, in csv.yaml", 0},
		"a file needs no ending":        {"manifests/x", "{apiVersion: v1, kind: Service, metadata: {name: x}}", "", 1},
		"stray metadata is ignored":     {"metadata/notes.txt", "some words", "notes.txt:1: it is no list", 0},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(good)
			files[tc.file] = tc.content
			c, said := render(t, files.Folder(t))
			framework.Contains(t, said, tc.warning)
			b := c.Packages["a"].Bundles["a.v1.0.0"]
			if got := len(b.content().objects); got != objects+tc.added || b.Version().String() != "1.0.0" || !b.Inline() {
				t.Errorf("version %s has %d objects, want %d", b.Version(), got, objects+tc.added)
			}
		})
	}
}

const indexOfA = `---
{schema: olm.package, name: a, defaultChannel: fast}
---
{schema: olm.channel, package: a, name: fast, entries: [{name: a.v0.1.0}]}
---
{schema: olm.bundle, package: a, name: a.v0.1.0, image: i, properties: [{type: olm.package, value: {packageName: a, version: 0.1.0}}]}
`

func TestAnIndexIsReadAsOPMReadsIt(t *testing.T) {
	text := strings.Replace(indexOfA, "{name: a.v0.1.0}", "{name: x, name: a.v0.1.0, skipRange: <v0.1.0}", 1)
	c, said := render(t, framework.Layer{"c.yaml": text}.Folder(t))
	framework.Contains(t, said, `c.yaml:4: the key "name" is repeated`, `the skipRange "<v0.1.0"`)
	if e := c.Packages["a"].Channels["fast"].Entries[0]; e.Name != "a.v0.1.0" || e.SkipRange != "" {
		t.Errorf("got %+v", e)
	}
}

func TestABundleWithNoChannel(t *testing.T) {
	files := framework.Bundle{Package: "a", Version: "1.0.0"}.Files()
	files[bundle.AnnotationsFile] = "annotations:\n  " + bundle.KeyPrefix + "package.v1: a\n"
	for name, tc := range map[string]struct {
		beside []string
		want   string
	}{
		"alone, it gets stable":       {nil, "default stable; stable: 1.0.0"},
		"it gets its index's default": {[]string{framework.Layer{"c.yaml": indexOfA}.Folder(t)}, "default fast; fast: 0.1.0 1.0.0<0.1.0"},
		"it joins a later bundle":     {[]string{framework.Bundle{Package: "a", Version: "2.0.0", Channels: "beta"}.Folder(t)}, "default beta; beta: 1.0.0 2.0.0<1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			c, said := render(t, append(tc.beside, files.Folder(t))...)
			framework.Contains(t, said, "it names no channel")
			if got := graph(c, "a"); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestPublishedBundles(t *testing.T) {
	for dir, want := range map[string]string{
		"repeated-key": "the last counts", "no-api-version": "apiVersion: is missing", "skip-range-with-v": `"<v2.9.0"`, "no-channel": "no channel",
	} {
		c, said := render(t, framework.Data(t, "cases/bundles/"+dir)...)
		framework.Contains(t, said, "warning: ", want)
		framework.Contains(t, graph(c, "widget"), "stable: 2.9.0")
	}
}
