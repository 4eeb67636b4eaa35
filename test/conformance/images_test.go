package conformance

import (
	"archive/tar"
	"bytes"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	. "github.com/hangar-project/hangar/test/framework"
)

// A standIn is what an image of the suite has on top of the base.
type standIn struct {
	// files are by their path in the image. A value is a file of the built suite, or "-> " and a link's target.
	files  map[string]string
	config v1.Config
}

// standIns are by the last part of the image's name.
func standIns(coreDNS, osRelease string) map[string]standIn {
	agnhost := map[string]string{
		"agnhost": "agnhost", "agnhost-2": "-> agnhost", "coredns": coreDNS,
		"localhost.crt": "localhost.crt", "localhost.key": "localhost.key",
	}
	pictures := func(name string) standIn {
		return standIn{
			map[string]string{
				"agnhost": "agnhost", "etc/os-release": osRelease,
				"data.json": name + "/html/data.json", name + ".jpg": name + "/html/" + name + ".jpg",
			},
			v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"test-webserver"}},
		}
	}
	shell := v1.Config{Cmd: []string{"sh"}}
	return map[string]standIn{
		"agnhost": {agnhost, v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}}},
		// One spec wants busybox's own message of /bin/sh. Others want the sh on PATH to keep all variables, as bash does.
		"busybox":           {map[string]string{"bin/sh": "-> busybox", "usr/local/bin/sh": "-> /bin/bash"}, shell},
		"etcd":              {map[string]string{"usr/local/bin/etcd": "etcd"}, shell},
		"glibc-dns-testing": {map[string]string{"coredns": coreDNS}, shell},
		"kitten":            pictures("kitten"),
		"nautilus":          pictures("nautilus"),
		"nginx":             {nil, v1.Config{Cmd: []string{"nginx"}}},
		"nonewprivs":        {map[string]string{setuid: "nonewprivs"}, v1.Config{Cmd: []string{"nnp"}}},
		"nonroot":           {nil, v1.Config{Cmd: []string{"sh"}, User: "1234"}},
		"pause":             {map[string]string{"pause": "pause"}, v1.Config{Entrypoint: []string{"/pause"}, User: "65535:65535"}},
		// It is newer than the real one, and would take up the policies of specs that run beside it.
		"sample-apiserver": {map[string]string{"sample-apiserver": "sample-apiserver"}, v1.Config{Entrypoint: []string{
			"/sample-apiserver", "--disable-admission-plugins=MutatingAdmissionPolicy,ValidatingAdmissionPolicy",
		}}},
	}
}

const setuid = "usr/local/bin/nnp"

// images has each image that conformance specs use, by its whole name: the real one if it was fetched, or else a stand-in.
func (r run) images(t *testing.T) map[string]v1.Image {
	base := Must(tarball.LayerFromFile(r.built("base.tar"), tarball.WithCompressedCaching, tarball.WithCompressionLevel(1)))(t)
	// One spec mounts an image as a volume, and knows it by the name of its base.
	osRelease := WriteFile(t, "os-release", `NAME="A stand-in for Alpine Linux"`)
	recipes, made := standIns(Program(t, "coredns"), osRelease), map[string]v1.Image{}
	images := map[string]v1.Image{}
	for _, name := range Must(r.imageNames(t.Context()))(t) {
		if real, err := tarball.ImageFromPath(r.realImage(name), nil); err == nil && os.Getenv("HANGAR_TEST_IMAGES") != noRegistry {
			images[name] = real
			continue
		}
		t.Log("a stand-in takes the place of", name)
		kind := kindOf(name)
		recipe := recipes[kind]
		if made[kind] == nil {
			recipe.config.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
			image := Must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
				OS: "linux", Architecture: runtime.GOARCH, Config: recipe.config, RootFS: v1.RootFS{Type: "layers"},
			}))(t)
			made[kind] = Must(mutate.AppendLayers(image, base, r.layer(t, recipe.files)))(t)
		}
		images[name] = made[kind]
	}
	return images
}

func (r run) layer(t *testing.T, files map[string]string) v1.Layer {
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if target, isLink := strings.CutPrefix(files[name], "-> "); isLink {
			Check(t, archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		data := Must(os.ReadFile(r.built(files[name])))(t)
		header := &tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}
		if name == setuid {
			header.Mode |= 0o6000
		}
		Check(t, archive.WriteHeader(header))
		Must(archive.Write(data))(t)
	}
	Check(t, archive.Close())
	return static.NewLayer(content.Bytes(), types.DockerUncompressedLayer)
}
