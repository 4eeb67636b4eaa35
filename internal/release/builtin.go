package release

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/release/registry"
)

const (
	// BuiltinPrefix starts the name of a built-in release: upstream Kubernetes at the version that follows.
	BuiltinPrefix = "builtin:"

	// Kubelet is the name of that binary, and of its component.
	Kubelet = "kubelet"

	// UpstreamRegistry has the images of the built-in release.
	UpstreamRegistry = "registry.k8s.io"
)

// A Source is where a release comes from: exactly one of the fields is set.
type Source struct {
	Builtin string
	Image   registry.Ref
}

var builtinVersion = regexp.MustCompile(`^1\.(0|[1-9]\d{0,2})\.(0|[1-9]\d{0,2})$`)

// ParseSource reads builtin:VERSION, oci:DIR[:TAG] or a registry image.
func ParseSource(text string) (Source, error) {
	version, isBuiltin := strings.CutPrefix(text, BuiltinPrefix)
	if !isBuiltin {
		ref, err := registry.ParseRef(text)
		return Source{Image: ref}, err
	}
	version = strings.TrimPrefix(version, "v")
	if !builtinVersion.MatchString(version) {
		return Source{}, fmt.Errorf("%q is not a whole Kubernetes version\n  write it as in %s", version, kubeversion.Newest())
	}
	return Source{Builtin: version}, nil
}

func (s Source) String() string {
	if s.Builtin != "" {
		return BuiltinPrefix + s.Builtin
	}
	return s.Image.String()
}

// builtin describes upstream Kubernetes by the project's own images, without asking a registry.
func builtin(version string) *Release {
	r := &Release{Version: version, Files: map[string][]byte{}, Architectures: architectures()}
	for _, name := range append(ControlPlanePrograms(), "kube-proxy") {
		r.Components = append(r.Components, UpstreamComponent(name, version))
	}
	for _, name := range slices.Sorted(maps.Keys(addons.Images(version))) {
		r.Components = append(r.Components, Component{Name: name, Image: UpstreamRegistry + "/" + addons.Images(version)[name]})
	}
	for name, data := range addons.Files() {
		r.Files[ManifestsDir+"/"+name] = data
	}
	return r
}

// UpstreamComponent is one of Kubernetes' own binaries. The project publishes no image of the kubelet, so that one is
// found only where Mirror has put it.
func UpstreamComponent(name, version string) Component {
	return Component{
		Name:     name,
		Image:    fmt.Sprintf("%s/%s:v%s", UpstreamRegistry, name, version),
		Versions: map[string]string{kubernetesKey: version},
	}
}
