package framework

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// A Bundle is a small operator of the tests' own. Each field but the first two is optional.
type Bundle struct {
	Package, Version string
	// Channels defaults to stable. The first is the default one.
	Channels            string
	Replaces, SkipRange string
	Skips               []string
	// Needs names a package whose API it requires.
	Needs string
	// Mode is its one install mode, by default AllNamespaces.
	Mode string
	// Image is what its Deployment runs. Without one that has no replica, and so needs no worker.
	Image string
	// Padding is the size of a description in its CRD that cannot be compressed.
	Padding int
	// MinKubernetes, if it is out of reach, keeps it from ever succeeding.
	MinKubernetes string
}

// Name is that of its ClusterServiceVersion.
func (b Bundle) Name() string { return b.Package + ".v" + b.Version }

// CRD is the name of the one that it owns.
func (b Bundle) CRD() string { return "widgets." + b.Package + ".example.com" }

// Files are its manifests and metadata.
func (b Bundle) Files() Layer {
	named := func(version string) string {
		if version == "" {
			return ""
		}
		return Bundle{Package: b.Package, Version: version}.Name()
	}
	var skips []string
	for _, version := range b.Skips {
		skips = append(skips, named(version))
	}
	required, replicas := "", 0
	if b.Needs != "" {
		required = "{name: " + Bundle{Package: b.Needs}.CRD() + ", kind: Widget, version: v1}"
	}
	if b.Image != "" {
		replicas = 1
	}
	noise := make([]byte, b.Padding*3/4)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(b.Name()))).Read(noise)
	channels := cmp.Or(b.Channels, "stable")
	return Layer{
		"metadata/annotations.yaml": fmt.Sprintf(`annotations:
  operators.operatorframework.io.bundle.mediatype.v1: registry+v1
  operators.operatorframework.io.bundle.package.v1: %s
  operators.operatorframework.io.bundle.channels.v1: %s
  operators.operatorframework.io.bundle.channel.default.v1: %s
`, b.Package, channels, strings.Split(channels, ",")[0]),
		"manifests/crd.yaml": fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: %q}}}]
`, b.CRD(), b.Package, base64.StdEncoding.EncodeToString(noise)),
		"manifests/csv.yaml": fmt.Sprintf(`apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: %[1]s
  annotations: {olm.skipRange: %[2]q}
spec:
  displayName: %[3]s
  version: %[4]s
  replaces: %[5]q
  skips: [%[6]s]
  minKubeVersion: %[7]s
  installModes: [{type: %[8]s, supported: true}]
  customresourcedefinitions: {owned: [{name: %[9]s, kind: Widget, version: v1}], required: [%[10]s]}
  install:
    strategy: deployment
    spec:
      permissions: [{serviceAccountName: %[3]s, rules: [{apiGroups: [%[3]s.example.com], resources: [widgets], verbs: [list]}]}]
      deployments:
      - name: %[3]s
        spec:
          replicas: %[11]d
          selector: {matchLabels: {app: %[3]s}}
          template:
            metadata: {labels: {app: %[3]s, version: %[4]q}}
            spec:
              serviceAccountName: %[3]s
              containers: [{name: operator, image: %[12]q}]
`, b.Name(), b.SkipRange, b.Package, b.Version, named(b.Replaces), strings.Join(skips, ", "), cmp.Or(b.MinKubernetes, "1.30.0"), cmp.Or(b.Mode, "AllNamespaces"),
			b.CRD(), required, replicas, cmp.Or(b.Image, "apps.invalid/none:1")),
	}
}

// Folder writes the bundle into a new one.
func (b Bundle) Folder(t testing.TB) string { return b.Files().Folder(t) }

// Folder writes a layer's plain files into a new one.
func (l Layer) Folder(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range l {
		Check(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o700))
		Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// FolderLayer is the inverse of Folder.
func FolderLayer(t testing.TB, dir string) Layer {
	t.Helper()
	layer := Layer{}
	Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			layer[name] = string(Must(os.ReadFile(filepath.Join(dir, name)))(t))
		}
		return err
	}))
	return layer
}

// IndexImage has one file, and a label that says what it is: "configs" or "database".
func IndexImage(t testing.TB, kind, content string) v1.Image {
	t.Helper()
	at, file := "/configs", "configs/catalog.json"
	if kind == "database" {
		at, file = "/database/index.db", "database/index.db"
	}
	labels := map[string]string{"operators.operatorframework.io.index." + kind + ".v1": at}
	return Must(mutate.Config(Image(t, "amd64", Layer{file: content, "etc/other.yaml": "no: catalog"}), v1.Config{Labels: labels}))(t)
}
