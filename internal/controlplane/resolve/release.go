package resolve

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

// A Resolver pins releases for one management side.
type Resolver struct {
	// Architecture is the management side's.
	Architecture string
	// Registry holds the management side's own settings. A cluster's are added to them.
	Registry registry.Options
	// ClusterMirrors, if not nil, reads the mirrors that the management cluster has now.
	ClusterMirrors func(context.Context) (registry.Mirrors, error)
	// Store receives the programs.
	Store *store.Store
	// Self is the running binary, which becomes the etcd of new clusters.
	Self v1beta1.Program

	// Pods says that control planes run from images, and Shelf is where their payloads are then kept.
	Pods  bool
	Shelf *Shelf
	// Allowed, if not empty, lists all the releases that may be run.
	Allowed []string
	// AllowedEgress has the ranges that a spec may open to its control plane.
	AllowedEgress []netip.Prefix

	// downloads replaces the Kubernetes project's site in tests.
	downloads string
	builtin   turns
}

// Progress is told, in a few words, what is being done.
type Progress func(message string)

// A Request is all that the pinning of a release depends on.
type Request struct {
	Image       string
	PullSecret  []byte
	TrustBundle []byte
	Mirrors     registry.Mirrors
}

// NewRequest asks for a cluster's release, with its credentials and mirrors.
func NewRequest(hc *v1beta1.HostedCluster, in Inputs) Request {
	return Request{Image: hc.Spec.Release.Image, PullSecret: in.PullSecret, TrustBundle: in.TrustBundle, Mirrors: Mirrors(&hc.Spec.ClusterSettings)}
}

// oldestKubernetes is the oldest minor that the plan's flags are tested with.
const oldestKubernetes = 32

// Release reads a release, checks that this management side can run it, and stores its programs.
func (r *Resolver) Release(ctx context.Context, request Request, progress Progress) (v1beta1.PinnedRelease, error) {
	var pinned v1beta1.PinnedRelease
	client, rel, err := r.open(ctx, request, release.Everything)
	if err != nil {
		return pinned, err
	}
	defer client.Close()
	if err := errors.Join(r.canRun(rel)...); err != nil {
		return pinned, err
	}
	pinned, files, err := describe(rel)
	if err != nil {
		return pinned, err
	}
	if r.Pods {
		pinned.Programs, err = r.podPrograms(ctx, client, rel, rel.ControlPlane())
	} else if rel.Artifact == nil {
		pinned.Programs, err = r.builtinControlPlane(ctx, client, rel, progress)
	} else {
		pinned.Programs, err = r.imagePrograms(ctx, client, rel, r.controlPlane(rel), progress)
	}
	if err != nil {
		return pinned, err
	}
	if err := r.checkAPIServer(ctx, pinned); err != nil {
		return pinned, err
	}
	if pinned.Payload, err = r.keepPayload(ctx, files); err != nil {
		return pinned, err
	}
	pinned.KubernetesVersion = pinned.Program(v1beta1.KubeAPIServer).Version
	if r.Self.Name != "" {
		pinned.Programs = append(pinned.Programs, r.Self)
	}
	return pinned, checkKubernetesVersion(pinned.KubernetesVersion)
}

// describe pins all that a release's own image says.
func describe(rel *release.Release) (v1beta1.PinnedRelease, manifests.Files, error) {
	files, manifests, err := readPayload(rel)
	pinned := v1beta1.PinnedRelease{Image: rel.Pinned(), Version: rel.Version, KubernetesVersion: rel.KubernetesVersion(), Architectures: rel.Architectures, Capabilities: manifests.Known()}
	if err == nil {
		err = errors.Join(pinOpenShift(rel, manifests, &pinned), pinOLM(rel, manifests, &pinned))
	}
	return pinned, files, err
}

// pinImages notes those of some components that the release has.
func pinImages(rel *release.Release, pinned *v1beta1.PinnedRelease, names ...string) {
	for _, name := range names {
		if c, ok := rel.Component(name); ok {
			if pinned.Images == nil {
				pinned.Images = map[string]string{}
			}
			pinned.Images[name] = c.Image
		}
	}
}

func (r *Resolver) client(ctx context.Context, request Request) (_ *registry.Client, err error) {
	own, management := registry.Options{Mirrors: request.Mirrors, TrustBundle: request.TrustBundle}, registry.Options{}
	if request.PullSecret != nil {
		if own.Credentials, err = registry.ParseCredentials(request.PullSecret); err != nil {
			return nil, fmt.Errorf("the pull secret: %w", err)
		}
	}
	if r.ClusterMirrors != nil {
		if management.Mirrors, err = r.ClusterMirrors(ctx); err != nil {
			return nil, err
		}
	}
	return registry.NewClient(r.Registry.With(management).With(own))
}

// open reads a release. The caller closes the client.
func (r *Resolver) open(ctx context.Context, request Request, depth release.Depth) (*registry.Client, *release.Release, error) {
	source, err := release.ParseSource(request.Image)
	if err != nil {
		return nil, nil, err
	}
	if err := r.admit(source); err != nil {
		return nil, nil, err
	}
	client, err := r.client(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	rel, err := release.Read(ctx, client, source, r.Architecture, depth)
	if err != nil {
		client.Close()
	}
	return client, rel, err
}

// canRun lists what can be seen to be wrong before any component is fetched.
func (r *Resolver) canRun(rel *release.Release) (errs []error) {
	if len(rel.Architectures) > 0 && !slices.Contains(rel.Architectures, r.Architecture) {
		return []error{fmt.Errorf("the release is for %s, and the management side is %s\n  use the release for %s, or a multi-architecture one",
			strings.Join(rel.Architectures, " and "), r.Architecture, r.Architecture)}
	}
	for _, name := range rel.ControlPlane() {
		_, err := rel.Provider(name)
		if errs = append(errs, err); err != nil && name == v1beta1.KubeAPIServer {
			return errs
		}
	}
	if version := rel.KubernetesVersion(); version != "" {
		errs = append(errs, checkKubernetesVersion(version))
	} else if r.Pods {
		errs = append(errs, errors.New("the release does not say which Kubernetes it holds, which Hangar cannot find out of pods\n  give its API server's component the annotation io.openshift.build.versions: kubernetes=VERSION, as `release build --program` does"))
	}
	return slices.DeleteFunc(append(errs, checkOpenShift(rel)), func(err error) bool { return err == nil })
}

func checkKubernetesVersion(text string) error {
	if v, err := semver.ParseTolerant(text); err != nil || v.Major != 1 || v.Minor < oldestKubernetes {
		return fmt.Errorf("the release holds Kubernetes %s, and Hangar needs 1.%d or newer\n  choose a newer release", text, oldestKubernetes)
	}
	return nil
}

// wanted are some of a release's programs, and where they will run.
type wanted struct {
	programs            []string
	architecture, where string
	// condaPackage has them all.
	condaPackage string
	// version checks a stored program.
	version func(ctx context.Context, path string) (string, error)
}

func (r *Resolver) controlPlane(rel *release.Release) wanted {
	return wanted{rel.ControlPlane(), r.Architecture, "the management side", "kubernetes-server", programVersion(rel)}
}

// imagePrograms takes each program out of its image, unless the store has it from there already.
func (r *Resolver) imagePrograms(ctx context.Context, client *registry.Client, rel *release.Release, want wanted, progress Progress) ([]v1beta1.Program, error) {
	var programs []v1beta1.Program
	for todo := slices.Clone(want.programs); len(todo) > 0; {
		component, err := rel.Provider(todo[0])
		if err != nil {
			return nil, err
		}
		image, err := componentImage(ctx, client, rel, component, want.architecture, want.where)
		if err != nil {
			return nil, err
		}
		key := func(name string) string { return image.Digest.String() + "/" + name }
		var names, missing []string
		todo = slices.DeleteFunc(todo, func(name string) bool {
			provider, _ := rel.Provider(name)
			if provider.Name == component.Name {
				names = append(names, name)
				if _, ok := r.Store.Recall(key(name)); !ok {
					missing = append(missing, name)
				}
			}
			return provider.Name == component.Name
		})
		if len(missing) > 0 {
			progress(fmt.Sprintf("pulling %s (%d MB) from %s", component.Name, image.Size()/1e6, image.Location.Name()))
			extracted, err := release.ExtractPrograms(ctx, image, missing, r.Store)
			if err != nil {
				return nil, fmt.Errorf("component %s: %w", component.Name, err)
			}
			for _, p := range extracted {
				if p.Version, err = want.version(ctx, r.Store.Path(p)); err != nil {
					return nil, fmt.Errorf("%s in component %s: %w", p.Path, component.Name, err)
				}
				if err := r.Store.Remember(key(p.Name), p); err != nil {
					return nil, err
				}
			}
		}
		for _, name := range names {
			p, _ := r.Store.Recall(key(name))
			p.Image, p.Source = image.Pinned().String(), "its image"
			programs = append(programs, p)
		}
	}
	return programs, nil
}

// componentImage picks a component's image for the architecture of where it will run.
func componentImage(ctx context.Context, client *registry.Client, rel *release.Release, c release.Component, architecture, where string) (*registry.Image, error) {
	artifact, err := rel.Fetch(ctx, client, c)
	if err != nil {
		return nil, err
	}
	image, err := artifact.Image(ctx, architecture)
	if err != nil {
		return nil, fmt.Errorf("component %s: %w", c.Name, err)
	}
	if arch := image.Config.Architecture; arch != "" && arch != architecture {
		return nil, fmt.Errorf("component %s is for %s, and %s is %s\n  build the release from images for %s", c.Name, arch, where, architecture, architecture)
	}
	return image, nil
}

// Keep returns a release that was pinned before, and whether the store still has all of it.
// Hangar's own program stays as it was pinned, so that replacing the binary restarts no cluster,
// unless the cluster is to restart anyway or that copy is gone or lacks a command that plans need.
func (r *Resolver) Keep(pinned v1beta1.PinnedRelease, restart bool) (v1beta1.PinnedRelease, bool) {
	pinned = *pinned.DeepCopy()
	for i, p := range pinned.Programs {
		if p.Name == v1beta1.HangarProgram && (restart || !r.Pods && !r.Store.Has(p) || p.Revision < r.Self.Revision) {
			pinned.Programs[i] = r.Self
		}
	}
	if strings.HasPrefix(pinned.Image, release.BuiltinPrefix) && pinned.Payload == "" {
		return pinned, false // pinned by a Hangar that had no add-ons
	}
	return pinned, r.Pods || r.Store.Has(pinned.Programs...) && (pinned.Payload == "" || r.Store.Has(storedPayload(pinned.Payload)))
}

// StoreSelf puts the running binary into the store. revision is that of its internal commands.
func (r *Resolver) StoreSelf(revision int32) (err error) {
	if r.Self, err = r.Store.AddFile(v1beta1.HangarProgram, "/proc/self/exe"); err != nil {
		return fmt.Errorf("storing hangar itself: %w", err)
	}
	r.Self.Version, r.Self.Revision = version.Get().Version, revision
	return nil
}
