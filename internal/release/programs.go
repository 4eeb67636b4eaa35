package release

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

const kubernetesKey = "kubernetes"

// ControlPlanePrograms are the binaries that every release must have.
func ControlPlanePrograms() []string {
	return []string{v1beta1.KubeAPIServer, v1beta1.KubeControllerManager, v1beta1.KubeScheduler}
}

// OpenShiftPrograms are those that OpenShift adds, each in a component of its name.
func OpenShiftPrograms() []string {
	return []string{
		v1beta1.OpenShiftAPIServer, v1beta1.ClusterPolicyController, v1beta1.OpenShiftControllerManager,
		v1beta1.OAuthAPIServer, v1beta1.OAuthServer,
	}
}

// Components that are known by OpenShift's names.
const (
	// Hyperkube holds all of Kubernetes' binaries.
	Hyperkube = "hyperkube"
	// MachineConfig holds the binaries that render a worker's configuration.
	MachineConfig = "machine-config-operator"
	// Workers run these.
	RegistryImage    = "operator-registry"
	BuilderImage     = "docker-builder"
	DeployerImage    = "deployer"
	TokenMinterImage = "hypershift"
	TunnelAgentImage = "apiserver-network-proxy"
)

// ControlPlane lists the binaries that this release's control plane needs. OpenShift may do without its
// OAuth server and the API behind that, but not without one of the two.
func (r *Release) ControlPlane() []string {
	programs := ControlPlanePrograms()
	if r.IsOpenShift() {
		programs = append(programs, OpenShiftPrograms()...)
	}
	if _, ok := r.Component(v1beta1.OLM); ok {
		programs = append(programs, OLMPrograms()...)
	}
	if _, ok := r.Component(v1beta1.RouteControllerManager); ok && r.IsOpenShift() {
		programs = append(programs, v1beta1.RouteControllerManager)
	}
	if r.hasPackageServer() {
		programs = append(programs, v1beta1.PackageServer)
	}
	isOAuth := func(name string) bool { return name == v1beta1.OAuthAPIServer || name == v1beta1.OAuthServer }
	if !slices.ContainsFunc(r.Components, func(c Component) bool { return isOAuth(c.Name) }) {
		return slices.DeleteFunc(programs, isOAuth)
	}
	return programs
}

// Provider returns the component that holds a binary: the one of its name, or one that holds several.
func (r *Release) Provider(program string) (Component, error) {
	if strings.HasPrefix(program, "machine-config-") {
		program = MachineConfig
	} else if slices.Contains(OLMPrograms(), program) || program == v1beta1.PackageServer {
		program = v1beta1.OLM
	}
	if c, ok := r.Component(program); ok {
		return c, nil
	} else if !strings.HasPrefix(program, "kube") {
		return c, fmt.Errorf("release %s is OpenShift, and has no component %q\n"+
			"  use a whole release, or add it with `hangar release build`", r.Version, program)
	} else if c, ok := r.Component(Hyperkube); ok {
		return c, nil
	}
	return Component{}, fmt.Errorf("release %s has no component %q and no %q\n  use a release that holds Kubernetes",
		r.Version, program, Hyperkube)
}

// KubernetesVersion is what the release says of its API server, or "".
func (r *Release) KubernetesVersion() string {
	c, _ := r.Provider(v1beta1.KubeAPIServer)
	return c.KubernetesVersion()
}

// KubernetesVersion is what the release says of the component, or "".
func (c Component) KubernetesVersion() string {
	return strings.TrimPrefix(c.Versions[kubernetesKey], "v")
}

// ExtractPrograms finds binaries in an image as a shell there would, and puts them into the store.
func ExtractPrograms(ctx context.Context, image *registry.Image, names []string, into *store.Store) ([]v1beta1.Program, error) {
	files := tree{files: map[string]bool{}, links: map[string]string{}}
	stored := map[string]v1beta1.Program{}
	add := func(name string, h *tar.Header, content io.Reader) (err error) {
		if h.Size > store.MaxProgramSize {
			return fmt.Errorf("/%s is larger than the limit of 2 GiB for one binary", h.Name)
		}
		stored[h.Name+" "+name], err = into.Add(name, content)
		return err
	}
	dirs := searchPath(image)
	// Nearly always the binary lies where it is looked for, and this one pass is enough.
	err := image.Walk(ctx, func(h *tar.Header, content io.Reader) error {
		files.note(h)
		if h.Typeflag == tar.TypeReg && slices.Contains(names, path.Base(h.Name)) &&
			slices.Contains(dirs, "/"+path.Dir(h.Name)) {
			return add(path.Base(h.Name), h, content)
		}
		return nil
	}, nil)
	if err != nil {
		return nil, err
	}
	var programs []v1beta1.Program
	for _, name := range names {
		at, file := files.lookPath(dirs, name)
		if at == "" {
			return nil, fmt.Errorf("%s has no binary %s in %s", image.Ref, name, strings.Join(dirs, ", "))
		}
		have := func() bool {
			_, ok := stored[file+" "+name]
			return ok
		}
		if !have() {
			err := image.Walk(ctx, func(h *tar.Header, content io.Reader) error {
				if h.Name != file {
					return nil
				}
				return add(name, h, content)
			}, have)
			if err != nil {
				return nil, err
			}
		}
		p := stored[file+" "+name]
		p.Path = at
		programs = append(programs, p)
	}
	return programs, nil
}

func searchPath(image *registry.Image) []string {
	var dirs []string
	for _, variable := range image.Config.Config.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			dirs = strings.Split(value, ":")
		}
	}
	// The last is for images that have nothing but their binary.
	for _, usual := range []string{"/usr/local/bin", "/usr/bin", "/bin", "/"} {
		if !slices.Contains(dirs, usual) {
			dirs = append(dirs, usual)
		}
	}
	return dirs
}

// A tree is the names in an image, enough to follow its links without leaving it.
type tree struct {
	files map[string]bool
	links map[string]string
}

func (t tree) note(h *tar.Header) {
	if target, isLink := linkTarget(h); isLink {
		t.links[h.Name] = target
	} else if h.Typeflag == tar.TypeReg {
		t.files[h.Name] = true
	}
}

// lookPath returns the path that names a binary, and the file that this leads to.
func (t tree) lookPath(dirs []string, name string) (at, file string) {
	for _, dir := range dirs {
		at = path.Join("/", dir, name)
		file = t.follow(at[1:])
		if t.files[file] {
			return at, file
		}
	}
	return "", ""
}

func (t tree) follow(name string) string {
	const maxLinks = 40
	done, rest := "", strings.Split(name, "/")
	for followed := 0; len(rest) > 0 && followed < maxLinks; {
		done, rest = path.Join(done, rest[0]), rest[1:]
		if target, ok := t.links[done]; ok {
			done = ""
			rest = append(strings.Split(target, "/"), rest...)
			followed++
		}
	}
	return done
}
