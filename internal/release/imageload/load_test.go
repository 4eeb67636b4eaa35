package imageload

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/hangar-project/hangar/internal/daemon/localregistry"
	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestSources(t *testing.T) {
	t.Chdir(t.TempDir())
	image := Image(t, runtime.GOARCH, Layer{"a": "1"})
	save := func(file string, image v1.Image, names ...string) {
		images := map[name.Tag]v1.Image{}
		for _, text := range names {
			images[Must(name.NewTag(text))(t)] = image
		}
		Check(t, tarball.MultiWriteToFile(file, images))
	}
	save("app.tar", image, "app:dev")
	save("two.tar", image, "registry.invalid/team/app:1", "team/app:2")
	save("foreign.tar", Image(t, "s390x"), "app:dev")
	Check(t, Must(layout.Write("layout", empty.Index))(t).AppendImage(image))
	pack := Command(t, "sh", "-ec", "gzip -k app.tar; tar -C layout -cf layout.tar .; head -c 700 app.tar >cut.tar; : >empty.tar")
	pack.Dir = ""
	Run(t, pack).OK(t)
	remote := StartQuickRegistry(t) + "/app:1"
	Push(t, remote, image)
	// This stands in for an engine that has one image.
	engines := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\ncase \"$*\" in 'image inspect built') ;; 'save built') /bin/cat %q ;; *) exit 1 ;; esac\n",
		Must(filepath.Abs("app.tar"))(t))
	Check(t, os.WriteFile(filepath.Join(engines, "podman"), []byte(script), 0o755))
	t.Setenv("PATH", engines)

	const app = "docker.io/library/app:dev"
	for what, tc := range map[string]struct {
		source, as string
		want       []string
		failure    string
	}{
		"Docker's archive":        {source: "app.tar", want: []string{app}},
		"a compressed one":        {source: "./app.tar.gz", want: []string{app}},
		"one with two names":      {source: "two.tar", want: []string{"docker.io/team/app:2", "registry.invalid/team/app:1"}},
		"under Podman's name":     {source: "app.tar", as: "localhost/app", want: []string{"localhost/app:latest"}},
		"a layout":                {source: "layout", as: "app:dev", want: []string{app}},
		"a layout's archive":      {source: "layout.tar", as: "app:dev", want: []string{app}},
		"a registry":              {source: remote, want: []string{remote}},
		"an engine":               {source: "built", want: []string{"docker.io/library/built:latest"}},
		"a layout has no name":    {source: "layout", failure: "--as"},
		"a digest is no name":     {source: "app.tar", as: "app@sha256:0", failure: "not a name with a tag"},
		"a mistyped path":         {source: "ap.tar", failure: "check the path"},
		"an unknown short name":   {source: "app:other", failure: "neither Docker nor Podman"},
		"an archive that was cut": {source: "cut.tar", failure: "not an archive of an image"},
		"an empty file":           {source: "empty.tar", failure: "not an archive of an image"},
		"another architecture":    {source: "foreign.tar", failure: "--platform linux/" + runtime.GOARCH},
	} {
		t.Run(what, func(t *testing.T) {
			store := localregistry.Store{Dir: t.TempDir(), Root: t.TempDir(), Peers: "*"}
			loader := Loader{Store: store, Registry: Must(registry.NewClient(registry.Options{}))(t)}
			defer loader.Registry.Close()
			names, err := loader.Load(t.Context(), tc.source, tc.as)
			if tc.failure != "" {
				ErrorContains(t, err, tc.failure)
				names = nil
			} else {
				Check(t, err)
			}
			var stored []string
			for _, tag := range Must(store.Tags())(t) {
				stored = append(stored, tag.Name)
			}
			if slices.Sort(names); !slices.Equal(names, tc.want) || !slices.Equal(stored, tc.want) {
				t.Errorf("it says %q, and stored %q", names, stored)
			}
		})
	}
}
