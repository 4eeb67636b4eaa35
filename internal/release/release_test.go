package release_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
)

func newClient(t testing.TB) *registry.Client {
	client := Must(registry.NewClient(registry.Options{}))(t)
	t.Cleanup(client.Close)
	return client
}

func inLayout(t testing.TB, image v1.Image) registry.Ref {
	dir := t.TempDir()
	Check(t, Must(layout.Write(dir, empty.Index))(t).AppendImage(image))
	return registry.Ref{Layout: dir}
}

func read(t testing.TB, ref registry.Ref) (*release.Release, error) {
	return release.Read(t.Context(), newClient(t), release.Source{Image: ref}, runtime.GOARCH, release.Everything)
}

func TestWhatIsNotARelease(t *testing.T) {
	references := References("1.0.0", nil)
	for want, files := range map[string]Layer{
		"this image is not a release":            {"app": "x"},
		`it is a "ImageStream" of "v1"`:          {release.ReferencesFile: strings.Replace(references, "image.openshift.io/", "", 1)},
		"has no metadata.name":                   {release.ReferencesFile: References("", nil)},
		"release-metadata does not parse":        {release.ReferencesFile: references, release.MetadataFile: "{"},
		`is a link to "/etc/passwd", outside`:    {release.ReferencesFile: references, "release-manifests/a.yaml": "-> /etc/passwd"},
		`is a link to "../../../x", outside`:     {release.ReferencesFile: references, "manifests/a.yaml": "-> ../../../x"},
		`"release-manifests/../../x" in a layer`: {release.ReferencesFile: references, "release-manifests/../../x": "x"},
		"limit of 64 MiB":                        {release.ReferencesFile: references, "manifests/a": strings.Repeat("a", 1<<20), "manifests/b": strings.Repeat("b", 63<<20)},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := read(t, inLayout(t, Image(t, "amd64", files)))
			ErrorContains(t, err, want)
		})
	}
}

func FuzzRelease(f *testing.F) {
	references := References("1.0.0", map[string]string{"a": "s.io/a:1"})
	whole := Must(Must(Image(f, "amd64", Layer{release.ReferencesFile: references, "manifests/a": "-> b", "manifests/b": "x"}).Layers())(f)[0].Compressed())(f)
	archive := make([]byte, 4096)
	n, _ := whole.Read(archive)
	f.Add(archive[:n], references)
	f.Add([]byte{}, "kind: ImageStream\napiVersion: image.openshift.io/v1\nmetadata: {name: a}")
	f.Fuzz(func(t *testing.T, layer []byte, references string) {
		image := Must(mutate.AppendLayers(Image(t, "amd64", Layer{release.ReferencesFile: "\n" + references}), static.NewLayer(layer, types.OCIUncompressedLayer)))(t)
		r, err := read(t, inLayout(t, image))
		if err != nil {
			return
		}
		Must(json.Marshal(Must(r.Info("fuzzed"))(t)))(t)
		for name := range r.Files {
			if !filepath.IsLocal(release.ExtractedName(name)) {
				t.Errorf("%q would be extracted outside the folder", name)
			}
		}
	})
}

// foreignProgram is enough of an ELF file for another architecture, with the loader that /bin/true names.
func foreignProgram(t *testing.T, path, as string) {
	data := Must(os.ReadFile(path))(t)
	data[18], data[19] = 22, 0
	Check(t, os.MkdirAll(filepath.Dir(as), 0o700))
	Check(t, os.WriteFile(as, data, 0o700))
}

func TestBuild(t *testing.T) {
	dir, client := t.TempDir(), newClient(t)
	build := func(recipe release.Recipe) (registry.Ref, error) {
		recipe.Version, recipe.Repository = "2.0.0", registry.Ref{Host: "r.invalid", Repository: "release"}
		return release.Build(t.Context(), client, recipe, registry.Ref{Layout: t.TempDir()}, func(string) {})
	}
	operator := Must(mutate.Config(Image(t, runtime.GOARCH, Layer{
		"manifests/image-references": "kind: ImageStream\napiVersion: image.openshift.io/v1\nspec: {tags: [{name: tool, from: {name: 'p.io/tool:v1'}}]}",
		"manifests/01.yaml":          "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: 'p.io/tool:v1', b: 'p.io/tool:v10', c: 0.0.1-snapshot, d: 0.0.1-snapshot-app}}",
	}), v1.Config{Labels: map[string]string{"io.openshift.release.operator": "true", "io.openshift.build.versions": "app=3.0.0"}}))(t)
	native := []release.Program{{Name: "true", Path: "/bin/true"}}
	recipe := release.Recipe{Images: map[string]registry.Ref{"operator": inLayout(t, operator)}, Programs: map[string][]release.Program{"tool": native}}

	built := Must(build(recipe))(t)
	r := Must(read(t, built))(t)
	tool, _ := r.Component("tool")
	Contains(t, string(r.Files["release-manifests/0000_50_operator_01.yaml"]), "a: '"+tool.Image+"'", "p.io/tool:v10", "c: 2.0.0,", "d: 3.0.0}")
	if again := Must(build(recipe))(t); again.Digest != built.Digest {
		t.Errorf("first %s, then %s", built.Digest, again.Digest)
	}

	t.Run("another architecture needs its own loader and libraries", func(t *testing.T) {
		foreignProgram(t, "/bin/true", filepath.Join(dir, "true"))
		recipe := release.Recipe{Programs: map[string][]release.Program{"tool": append(native, release.Program{Name: "true", Path: filepath.Join(dir, "true")})}}
		_, err := build(recipe)
		ErrorContains(t, err, "--sysroot s390x=DIR")
		for _, pattern := range []string{"/lib*/ld-linux*", "/lib*/*/ld-linux*", "/lib*/libc.so.6", "/lib*/*/libc.so.6"} {
			for _, path := range Must(filepath.Glob(pattern))(t) {
				foreignProgram(t, path, filepath.Join(dir, "root", path))
			}
		}
		recipe.Sysroots = release.Sysroots{"s390x": filepath.Join(dir, "root")}
		r := Must(read(t, Must(build(recipe))(t)))(t)
		if !slices.Equal(r.Architectures, []string{runtime.GOARCH, "s390x"}) || r.Metadata.Metadata["release.openshift.io/architecture"] != "multi" {
			t.Errorf("architectures %v, metadata %v", r.Architectures, r.Metadata)
		}
	})
	t.Run("refusals", func(t *testing.T) {
		for want, recipe := range map[string]release.Recipe{
			"at least one component":       {},
			"is not a Linux executable":    {Programs: map[string][]release.Program{"a": {{Name: "a", Path: WriteFile(t, "a", "#!/bin/sh")}}}},
			"no architecture in common":    {Programs: recipe.Programs, Images: map[string]registry.Ref{"b": inLayout(t, Image(t, "s390x"))}},
			"is to be for [s390x]":         {Programs: recipe.Programs, Architectures: []string{"s390x"}},
			"bad.yaml:1: kind: is missing": {Programs: recipe.Programs, Manifests: map[string]string{"a": filepath.Dir(WriteFile(t, "bad.yaml", "apiVersion: v1"))}},
		} {
			_, err := build(recipe)
			ErrorContains(t, err, want)
		}
	})
}
