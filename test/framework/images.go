package framework

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// An Artifact is an image or an index.
type Artifact interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}

// A Layer maps paths to contents. A content that begins with "-> " makes a symbolic link, and one
// that begins with "=> " a hard link.
type Layer map[string]string

// Image builds an image from layers, oldest first, with none of Hangar's own code.
func Image(t testing.TB, architecture string, layers ...Layer) v1.Image {
	t.Helper()
	image := Must(mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1), &v1.ConfigFile{OS: "linux", Architecture: architecture}))(t)
	for _, files := range layers {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			content, header := files[name], &tar.Header{Name: name, Mode: 0o755, Typeflag: tar.TypeReg}
			if target, ok := strings.CutPrefix(content, "-> "); ok {
				content, header.Typeflag, header.Linkname = "", tar.TypeSymlink, target
			} else if target, ok := strings.CutPrefix(content, "=> "); ok {
				content, header.Typeflag, header.Linkname = "", tar.TypeLink, target
			}
			header.Size = int64(len(content))
			Check(t, w.WriteHeader(header))
			Must(w.Write([]byte(content)))(t)
		}
		Check(t, w.Close())
		image = Must(mutate.AppendLayers(image, static.NewLayer(archive.Bytes(), types.OCIUncompressedLayer)))(t)
	}
	return mutate.ConfigMediaType(image, types.OCIConfigJSON)
}

// Index joins images, each under its own architecture.
func Index(t testing.TB, mediaType types.MediaType, images ...v1.Image) v1.ImageIndex {
	t.Helper()
	index := mutate.IndexMediaType(empty.Index, mediaType)
	for _, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: Must(image.ConfigFile())(t).Platform()}})
	}
	return index
}

// References is an image-references file. Components maps names to images.
func References(version string, components map[string]string) string {
	var tags []string
	for _, name := range slices.Sorted(maps.Keys(components)) {
		tags = append(tags, fmt.Sprintf(`{"name":%q,"from":{"kind":"DockerImage","name":%q}}`, name, components[name]))
	}
	return fmt.Sprintf(`{"kind":"ImageStream","apiVersion":"image.openshift.io/v1","metadata":{"name":%q},"spec":{"tags":[%s]}}`, version, strings.Join(tags, ","))
}

// ReleaseFromFolder makes an image whose /release-manifests has a directory's files.
func ReleaseFromFolder(t testing.TB, dir string) v1.Image {
	t.Helper()
	layer := Layer{}
	for _, entry := range Must(os.ReadDir(dir))(t) {
		layer["release-manifests/"+entry.Name()] = string(Must(os.ReadFile(filepath.Join(dir, entry.Name())))(t))
	}
	return Image(t, runtime.GOARCH, layer)
}

// Hyperkube is a layer with one version's servers where OpenShift has them.
func Hyperkube(t testing.TB, version string) Layer {
	t.Helper()
	layer := Layer{}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		layer["usr/bin/"+name] = string(Must(os.ReadFile(filepath.Join(KubernetesDir(t, version), name)))(t))
	}
	return layer
}
