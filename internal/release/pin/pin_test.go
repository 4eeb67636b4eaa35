package pin_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// program stands in for one that is only ever asked its version.
func program(version string) string { return "#!/bin/sh\necho Kubernetes v" + version + "\n" }

func programsIn(dir, content string) Layer {
	layer := Layer{}
	for _, name := range release.ControlPlanePrograms() {
		layer[dir+name] = content
	}
	return layer
}

// inLayout writes a release and its components into an OCI layout, and returns its reference.
func inLayout(t *testing.T, architecture string, components map[string]v1.Image, more ...Layer) string {
	dir := t.TempDir()
	l, names := Must(layout.Write(dir, empty.Index))(t), map[string]string{}
	for name, image := range components {
		Check(t, l.AppendImage(image))
		names[name] = "127.0.0.1:1/never-asked@" + Must(image.Digest())(t).String()
	}
	Check(t, l.AppendImage(Image(t, architecture, append(more, Layer{release.ReferencesFile: References("1.0.0", names)})...), layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "one"})))
	return "oci:" + dir + ":one"
}

func newResolver(t *testing.T) *pin.Resolver {
	return &pin.Resolver{Architecture: runtime.GOARCH, Store: store.At(t.TempDir())}
}

func quiet(string) {}

func TestProgramsAreFoundAsAShellInTheImageWould(t *testing.T) {
	good, stale := program("1.34.1"), program("1.33.0")
	for name, tc := range map[string]struct {
		layers []Layer
		path   string
	}{
		"where OpenShift has them":        {[]Layer{programsIn("usr/bin/", good)}, "/usr/bin/kube-apiserver"},
		"under names with ./":             {[]Layer{programsIn("./usr/local/bin/", good)}, "/usr/local/bin/kube-apiserver"},
		"in the newest layer":             {[]Layer{programsIn("usr/bin/", stale), programsIn("usr/bin/", good)}, "/usr/bin/kube-apiserver"},
		"not where they were deleted":     {[]Layer{programsIn("usr/local/bin/", stale), programsIn("bin/", good), {"usr/.wh.local": ""}}, "/bin/kube-apiserver"},
		"not under an emptied folder":     {[]Layer{programsIn("usr/bin/", stale), programsIn("bin/", good), {"usr/bin/.wh..wh..opq": ""}}, "/bin/kube-apiserver"},
		"through links, inside the image": {[]Layer{{"opt/all": good, "usr/bin": "-> ../../../sbin"}, programsIn("sbin/", "-> /opt/all")}, "/usr/bin/kube-apiserver"},
		"through hard links":              {[]Layer{{"opt/all": good}, programsIn("usr/bin/", "=> opt/all")}, "/usr/bin/kube-apiserver"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newResolver(t)
			image := inLayout(t, runtime.GOARCH, map[string]v1.Image{"hyperkube": Image(t, runtime.GOARCH, tc.layers...)})
			pinned := Must(r.Release(t.Context(), pin.Request{Image: image}, quiet))(t)
			p := pinned.Program(v1beta1.KubeAPIServer)
			if pinned.KubernetesVersion != "1.34.1" || p.Path != tc.path || !strings.Contains(pinned.Image, "@sha256:") || !r.Store.Has(pinned.Programs...) {
				t.Errorf("pinned %+v", pinned)
			}
			Must(r.Release(t.Context(), pin.Request{Image: image}, func(step string) { t.Errorf("the second time: %s", step) }))(t)
		})
	}
}

func TestWrongReleases(t *testing.T) {
	hyperkube := func(layer Layer) map[string]v1.Image {
		return map[string]v1.Image{"hyperkube": Image(t, runtime.GOARCH, layer)}
	}
	foreign := Must(os.ReadFile("/bin/true"))(t)
	foreign[18], foreign[19] = 22, 0 // the ELF header's machine
	// With a binary's content, the release also has the CRDs.
	openShift := func(components map[string]v1.Image, without, content string) string {
		for _, name := range release.OpenShiftPrograms() {
			components[name] = Image(t, runtime.GOARCH, Layer{"usr/bin/" + name: content})
		}
		if delete(components, without); content == "" {
			return inLayout(t, runtime.GOARCH, components)
		}
		return inLayout(t, runtime.GOARCH, components, OpenShiftDefinitions())
	}
	for want, image := range map[string]string{
		"the release is for s390x, and the management side is " + runtime.GOARCH:   inLayout(t, "s390x", nil),
		`has no component "kube-apiserver"`:                                        inLayout(t, runtime.GOARCH, nil),
		"component hyperkube is for s390x":                                         inLayout(t, runtime.GOARCH, map[string]v1.Image{"hyperkube": Image(t, "s390x")}),
		"has no binary kube-apiserver":                                             inLayout(t, runtime.GOARCH, hyperkube(programsIn("usr/bin/", "-> kube-apiserver"))),
		"it is built for s390x":                                                    inLayout(t, runtime.GOARCH, hyperkube(programsIn("usr/bin/", string(foreign)))),
		"this host cannot run it":                                                  inLayout(t, runtime.GOARCH, hyperkube(programsIn("usr/bin/", "#!/bin/sh\nexit 127"))),
		"not a Kubernetes binary":                                                  inLayout(t, runtime.GOARCH, hyperkube(programsIn("usr/bin/", "#!/bin/sh\necho hello"))),
		"needs 1.32 or newer":                                                      inLayout(t, runtime.GOARCH, hyperkube(programsIn("usr/bin/", program("1.25.0")))),
		"leaves the image":                                                         inLayout(t, runtime.GOARCH, hyperkube(Layer{"../../etc/passwd": "x"})),
		`has no component "oauth-apiserver"`:                                       openShift(hyperkube(nil), "oauth-apiserver", ""),
		`has no component "cluster-policy-controller"`:                             openShift(hyperkube(nil), "cluster-policy-controller", ""),
		"upstream kube-apiserver in component kube-apiserver":                      openShift(map[string]v1.Image{"hyperkube": Image(t, runtime.GOARCH), "kube-apiserver": Image(t, runtime.GOARCH)}, "", ""),
		"lacks CRDs that OpenShift's control plane needs: rolebindingrestrictions": openShift(hyperkube(nil), "", ""),
		"/usr/bin/openshift-apiserver in component openshift-apiserver: it is built for s390x": openShift(hyperkube(programsIn("usr/bin/", program("1.34.0"))), "", string(foreign)),
		"the layout's tags are [one]":    inLayout(t, runtime.GOARCH, nil) + "-more",
		"not a whole Kubernetes version": "builtin:1.34",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := newResolver(t).Release(t.Context(), pin.Request{Image: image}, quiet)
			ErrorContains(t, err, want)
		})
	}
}

func TestBuiltinReleaseTakesTheFirstSourceWithExactlyItsVersion(t *testing.T) {
	folder := func(version string) string {
		dir := t.TempDir()
		for name, content := range programsIn("", program(version)) {
			Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
		}
		return dir
	}
	t.Setenv("PATH", folder("1.34.30")+":"+folder("1.34.3"))
	mirror, r := StartQuickRegistry(t), newResolver(t)
	r.Registry.Mirrors = registry.Mirrors{{Source: "registry.k8s.io", Mirrors: []string{mirror}, ByTag: true, NeverContactSource: true}}
	source := func(version string) string {
		return Must(r.Release(t.Context(), pin.Request{Image: "builtin:" + version}, quiet))(t).Program(v1beta1.KubeScheduler).Source
	}
	if got := source("1.34.3"); got != "PATH" {
		t.Errorf("took it from %s", got)
	}
	_, err := r.Release(t.Context(), pin.Request{Image: "builtin:1.33.9"}, quiet)
	ErrorContains(t, err, "found Kubernetes 1.33.9 nowhere", "kube-apiserver is 1.34.3", "micromamba is not installed", mirror+"/kube-apiserver: not found")

	for _, name := range release.ControlPlanePrograms() {
		Push(t, mirror+"/"+name+":v1.33.9", Image(t, runtime.GOARCH, Layer{"usr/local/bin/" + name: program("1.33.9")}))
	}
	Contains(t, source("1.33.9"), "images")
	t.Setenv("PATH", "")
	source("1.34.3")
}
