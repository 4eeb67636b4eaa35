package catalog

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/ncruces/go-sqlite3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hangar-project/hangar/internal/olm/bundle"
	"github.com/hangar-project/hangar/test/framework"
)

func packed(t *testing.T, c *Catalog) string {
	t.Helper()
	return string(framework.Must(io.ReadAll(framework.Must(gzip.NewReader(bytes.NewReader(framework.Must(c.Pack())(t))))(t)))(t))
}

func TestBadBundles(t *testing.T) {
	good := framework.Bundle{Package: "a", Version: "1.0.0"}.Files()
	edit := func(file, old, now string) framework.Layer {
		return framework.Layer{file: strings.Replace(good[file], old, now, 1)}
	}
	for name, c := range map[string]struct {
		changes framework.Layer
		words   []string
	}{
		"no annotations":     {framework.Layer{bundle.AnnotationsFile: ""}, []string{"is not a bundle", bundle.AnnotationsFile}},
		"no CSV":             {framework.Layer{"manifests/csv.yaml": ""}, []string{"manifests: it has no ClusterServiceVersion"}},
		"an owned CRD lacks": {framework.Layer{"manifests/crd.yaml": ""}, []string{"owns the CRD widgets.a.example.com"}},
		"no package":         {edit(bundle.AnnotationsFile, "package.v1: a", "package.v1: ''"), []string{"names no package"}},
		"another media type": {edit(bundle.AnnotationsFile, "registry+v1", "helm"), []string{`media type is "helm"`}},
		"a bad version":      {edit("manifests/csv.yaml", "version: 1.0.0", "version: v1"), []string{"csv.yaml:8: spec.version", "1.2.3"}},
		"a wrong type":       {edit("manifests/csv.yaml", "skips: []", "skips: all"), []string{"csv.yaml:10: spec.skips"}},
		"a bad dependency":   {framework.Layer{"metadata/dependencies.yaml": "dependencies: [{type: olm.wish, value: {}}]"}, []string{"dependencies[0]", `"olm.wish"`}},
		"a bad range":        {framework.Layer{"metadata/dependencies.yaml": "dependencies: [{type: olm.package, value: {packageName: b, version: new}}]"}, []string{`needs b at "new"`}},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(good)
			maps.Copy(files, c.changes)
			maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
			_, err := reader(t).Bundle(t.Context(), files.Folder(t))
			framework.ErrorContains(t, err, c.words...)
		})
	}
}

func TestABundleAsPeopleSaveIt(t *testing.T) {
	good := framework.Bundle{Package: "a", Version: "1.0.0", Channels: "4.12"}.Files()
	want := graph(framework.Must(reader(t).Render(t.Context(), "", good.Folder(t)))(t), "a")
	framework.Contains(t, want, "default 4.12")
	for file, clean := range good {
		for form, saved := range framework.AsPeopleSaveIt(t, clean) {
			files := maps.Clone(good)
			files[file] = saved
			if got, err := reader(t).Render(t.Context(), "", files.Folder(t)); err != nil || graph(got, "a") != want {
				t.Errorf("%s, %s: %v", file, form, err)
			}
		}
	}
}

func TestBadCatalogs(t *testing.T) {
	const pkg, channel = "{schema: olm.package, name: a, defaultChannel: c}\n---\n", "{schema: olm.channel, package: a, name: c, entries: [{name: a.v1}]}\n---\n"
	const bundle = "{schema: olm.bundle, package: a, name: a.v1, image: i, properties: [{type: olm.package, value: {packageName: a, version: 1.0.0}}]}\n---\n"
	for want, content := range map[string]string{
		"there is no package in":                   "",
		"no document of the schema olm.package":    channel + bundle,
		`default channel "c" does not exist`:       pkg + bundle,
		"the package has no such bundle":           pkg + channel,
		"c.yaml:4: the catalog already has":        pkg + pkg,
		"the same version as a.v1":                 pkg + channel + bundle + strings.Replace(bundle, "a.v1", "a.v2", 1),
		"exactly one property olm.package":         pkg + channel + strings.Replace(bundle, "packageName: a", "packageName: b", 1),
		"neither an image nor objects":             pkg + channel + strings.Replace(bundle, "image: i,", "", 1),
		"c.yaml:2: it has no field schema":         "kind: Pod",
		"c.yaml:2: the olm.channel c names no pac": "{schema: olm.channel, name: c}",
	} {
		_, err := reader(t).Render(t.Context(), "", framework.Layer{"c.yaml": "---\n" + content}.Folder(t))
		framework.ErrorContains(t, err, want)
	}
	files := framework.Layer{
		"a/c.yaml": "---\n" + pkg + channel + bundle + "{schema: own.note, package: a, text: kept}", "a/objects/pod.yaml": "kind: Pod", "ci.yaml": "x: y", "README.md": "text",
		".indexignore": "# notes\n/*.yaml", "a/.indexignore": "**/*\n!c.yaml\n",
	}
	framework.Contains(t, packed(t, framework.Must(reader(t).Render(t.Context(), "", files.Folder(t)))(t)), `"text":"kept"`)
}

func TestRealCatalogsComeThroughWhole(t *testing.T) {
	for _, dir := range framework.Data(t, "bundles/catalogs/*") {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			got, want := map[string]any{}, map[string]any{}
			collect := func(text string, into map[string]any) {
				for documents := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
					var d map[string]any
					if documents.Decode(&d) != nil {
						return
					} else if d != nil {
						into[fmt.Sprint(d["schema"], d["package"], d["name"])] = d
					}
				}
			}
			for _, text := range framework.FolderLayer(t, dir) {
				collect(text, want)
			}
			collect(packed(t, framework.Must(Unpack(framework.Must(framework.Must(reader(t).Render(t.Context(), "", dir))(t).Pack())(t)))(t)), got)
			if diff := gocmp.Diff(want, got); diff != "" || len(got) < 3 {
				t.Error(diff)
			}
		})
	}
}

// sqliteIndex has the columns of opm's that Hangar reads: 1.0.0, then 3.0.0, which also skips 2.0.0 and a name with no bundle.
const sqliteIndex = `
	CREATE TABLE package (name, default_channel);
	CREATE TABLE operatorbundle (name, bundlepath, skiprange, bundle);
	CREATE TABLE channel_entry (entry_id, channel_name, package_name, operatorbundle_name, replaces, depth);
	CREATE TABLE properties (operatorbundle_name, type, value);
	CREATE TABLE dependencies (operatorbundle_name, type, value);
	CREATE TABLE related_image (operatorbundle_name, image);
	INSERT INTO package VALUES ('a', 'stable');
	INSERT INTO operatorbundle VALUES ('a.v1.0.0', 'i.invalid/a:1', NULL, NULL), ('a.v2.0.0', 'i.invalid/a:2', '', NULL),
		('a.v3.0.0', 'i.invalid/a:3', '<3.0.0', '{"kind":"ClusterServiceVersion"}{"kind":"Service"}');
	INSERT INTO channel_entry VALUES (1, 'stable', 'a', 'a.v3.0.0', 6, 0), (2, 'stable', 'a', 'a.v2.0.0', NULL, 1), (3, 'stable', 'a', 'a.v3.0.0', 2, 1),
		(4, 'stable', 'a', 'a.v2.5.0', NULL, 2), (5, 'stable', 'a', 'a.v3.0.0', 4, 2), (6, 'stable', 'a', 'a.v1.0.0', NULL, 3);
	INSERT INTO properties SELECT name, 'olm.package', json_object('packageName', 'a', 'version', substr(name, 4)) FROM operatorbundle;
	INSERT INTO dependencies VALUES ('a.v3.0.0', 'olm.package', '{"packageName":"b","version":">1.0.0"}');`

func TestImages(t *testing.T) {
	host, file := framework.StartQuickRegistry(t), filepath.Join(t.TempDir(), "index.db")
	db := framework.Must(sqlite3.Open(file))(t)
	framework.Check(t, errors.Join(db.Exec(sqliteIndex), db.Close()))
	old := framework.Push(t, host+"/old:1", framework.IndexImage(t, "database", string(framework.Must(os.ReadFile(file))(t))))
	bundle := func(b framework.Bundle) string {
		return framework.Push(t, host+"/a:"+b.Version, framework.Image(t, "s390x", b.Files()))
	}
	v4, v5 := bundle(framework.Bundle{Package: "a", Version: "4.0.0", Replaces: "3.0.0"}), bundle(framework.Bundle{Package: "a", Version: "5.0.0"})

	c := framework.Must(reader(t).Render(t.Context(), "", v4, old))(t)
	framework.Contains(t, graph(c, "a"), "stable: 1.0.0 2.0.0 3.0.0<1.0.0~2.0.0~2.5.0 4.0.0<3.0.0")
	framework.Contains(t, packed(t, c), `"skipRange":"<3.0.0"`, `{"packageName":"b","versionRange":">1.0.0"}`, `"image":"`+v4)
	if got := c.Packages["a"].Bundles["a.v3.0.0"].content().objects; len(got) != 2 {
		t.Errorf("the objects are %q", got)
	}
	index := framework.Push(t, host+"/index:1", framework.IndexImage(t, "configs", packed(t, c)))
	_, err := reader(t).Render(t.Context(), "", index, v5)
	framework.ErrorContains(t, err, "several heads")
	framework.Contains(t, graph(framework.Must(reader(t).Render(t.Context(), Semver, index, v5))(t), "a"), "5.0.0<4.0.0")

	_, err = reader(t).Bundle(t.Context(), index)
	framework.ErrorContains(t, err, "is an index", "--index-image")
	_, err = reader(t).Index(t.Context(), v4)
	framework.ErrorContains(t, err, "is a bundle, not an index")
	_, err = reader(t).Bundle(t.Context(), framework.Push(t, host+"/app:1", framework.Image(t, "amd64", framework.Layer{"bin/app": "x"})))
	framework.ErrorContains(t, err, "is not a bundle", "not the one that runs it")
	_, err = reader(t).Index(t.Context(), framework.Push(t, host+"/bad:1", framework.IndexImage(t, "database", "no database, though long enough to have a header")))
	framework.ErrorContains(t, err, "SQLite index cannot be read")
}

func TestAPackedCatalogIsHeldToItsStatedSize(t *testing.T) {
	data := framework.Must(framework.Must(reader(t).Render(t.Context(), "", framework.Bundle{Package: "a", Version: "1.0.0"}.Folder(t)))(t).Pack())(t)
	binary.LittleEndian.PutUint32(data[len(data)-4:], 200)
	_, err := Unpack(data)
	framework.ErrorContains(t, err, "unexpected EOF")
}
