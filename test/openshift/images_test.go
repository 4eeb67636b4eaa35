package openshift

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// pushImages serves each directory NAME:TAG of the images' directory on top of base.tar, under the name that the
// payload's manifests have for it. The file "entrypoint" has its command, and "user" its user.
func (w *world) pushImages(t *testing.T) {
	dir := OpenShiftImages(t)
	base := Must(tarball.LayerFromFile(filepath.Join(dir, "base.tar"), tarball.WithCompressedCaching, tarball.WithCompressionLevel(1)))(t)
	for _, root := range Must(filepath.Glob(filepath.Join(dir, "*:*")))(t) {
		files := Layer{}
		Check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name] = string(Must(os.ReadFile(filepath.Join(root, name)))(t))
			}
			return err
		}))
		own := Must(Image(t, runtime.GOARCH, files).Layers())(t)
		image := Must(mutate.AppendLayers(Image(t, runtime.GOARCH), base, own[0]))(t)
		w.mirror.Push(t, "openshift/"+filepath.Base(root), Must(mutate.Config(image, v1.Config{
			Entrypoint: strings.Fields(files["entrypoint"]),
			User:       strings.TrimSpace(files["user"]),
			Env:        []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		}))(t))
	}
}

// mirrors leads the registries that those names are in to the lab's, and to no other.
func (w *world) mirrors() string {
	text := "---\napiVersion: config.openshift.io/v1\nkind: ImageTagMirrorSet\nmetadata: {name: openshift}\nspec:\n  imageTagMirrors:\n"
	for source, path := range map[string]string{
		"quay.io": "", "docker.io": "", "registry.redhat.io": "", "registry.ci.openshift.org": "", "registry.svc.ci.openshift.org": "/openshift",
	} {
		text += "  - {source: " + source + ", mirrors: ['" + w.mirror.Host + path + "'], mirrorSourcePolicy: NeverContactSource}\n"
	}
	return text
}
