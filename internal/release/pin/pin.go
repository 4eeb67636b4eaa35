package pin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/internal/runtime"
)

// A Resolver pins releases for one management side.
type Resolver struct {
	// Architecture is the management side's.
	Architecture string
	// Registry holds the management side's own settings. A cluster's are added to them.
	Registry registry.Options
	// ClusterMirrors, if not nil, reads the mirrors that the management cluster has now.
	ClusterMirrors func(context.Context) (registry.Mirrors, error)
	// Store receives the binaries.
	Store *store.Store
	// Self is the running binary, which becomes the etcd of new clusters.
	Self v1beta1.Program

	// DefaultVersion, if not empty, replaces the newest as that of the built-in release where none is named.
	DefaultVersion string

	// Runtime says whether binaries are stored, or run from their images.
	Runtime runtime.Capabilities
	// Payloads, if not nil, also keeps payloads, for an operator whose store does not outlive it.
	Payloads *PayloadConfigMaps
	// Allowed, if not empty, lists all the releases that may be run.
	Allowed []string
	// AllowedEgress has the ranges that a spec may open to its control plane.
	AllowedEgress []netip.Prefix

	// downloads replaces the Kubernetes project's site in tests.
	downloads string
	// fetching has ten new clusters cause one download.
	fetching async.KeyedLock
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

// Release reads a release, checks that this management side can run it, and stores its binaries.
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
	if r.Runtime.Images {
		pinned.Programs, err = r.programsInImages(ctx, client, rel, rel.ControlPlane())
	} else if rel.Artifact == nil {
		pinned.Programs, err = r.builtinControlPlane(ctx, request, client, rel, progress)
	} else {
		pinned.Programs, err = r.imagePrograms(ctx, client, rel, r.controlPlane(rel), progress)
	}
	if err != nil {
		return pinned, err
	}
	if !r.Runtime.Images {
		apiServer := r.Store.Path(pinned.Program(v1beta1.KubeAPIServer))
		if err := distro.Of(pinned).CheckAPIServer(ctx, apiServer); err != nil {
			return pinned, err
		}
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
	pinned := v1beta1.PinnedRelease{
		Image:             rel.Pinned(),
		Version:           rel.Version,
		KubernetesVersion: rel.KubernetesVersion(),
		Architectures:     rel.Architectures,
		Capabilities:      manifests.Known(),
	}
	if err == nil {
		err = errors.Join(distro.OfRelease(rel).Pin(rel, manifests, &pinned), pinOLM(rel, manifests, &pinned))
	}
	return pinned, files, err
}

func (r *Resolver) client(ctx context.Context, request Request) (_ *registry.Client, err error) {
	own := registry.Options{Mirrors: r.mirrorsOf(request), TrustBundle: request.TrustBundle}
	management := registry.Options{}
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
		return []error{fmt.Errorf("the release is for %s, and the management side is %s\n"+
			"  use the release for %s, or a multi-architecture one",
			strings.Join(rel.Architectures, " and "), r.Architecture, r.Architecture)}
	}
	for _, name := range rel.ControlPlane() {
		_, err := rel.Provider(name)
		errs = append(errs, err)
		if err != nil && name == v1beta1.KubeAPIServer {
			return errs
		}
	}
	if version := rel.KubernetesVersion(); version != "" {
		errs = append(errs, checkKubernetesVersion(version))
	} else if r.Runtime.Images {
		errs = append(errs,
			errors.New("the release does not say which Kubernetes it holds, which Hangar cannot find out of pods\n"+
				"  give its API server's component the annotation io.openshift.build.versions: kubernetes=VERSION, "+
				"as `release build --program` does"))
	}
	return slices.DeleteFunc(append(errs, distro.OfRelease(rel).CheckRelease(rel)), func(err error) bool { return err == nil })
}

func checkKubernetesVersion(text string) error {
	if v, err := semver.ParseTolerant(text); err != nil || v.Major != 1 || int(v.Minor) < kubeversion.Minor(kubeversion.Oldest().Version) {
		return fmt.Errorf("the release holds Kubernetes %s, and Hangar needs %s or newer\n  choose a newer release",
			text, kubeversion.Oldest().Name())
	}
	return nil
}

// Keep returns a release that was pinned before, and whether the store still has all of it.
// Hangar's own binary stays as it was pinned, so that replacing the binary restarts no cluster,
// unless the cluster is to restart anyway or that copy is gone or lacks a command that plans need.
func (r *Resolver) Keep(pinned v1beta1.PinnedRelease, restart bool) (v1beta1.PinnedRelease, bool) {
	pinned = *pinned.DeepCopy()
	for i, p := range pinned.Programs {
		if p.Name == v1beta1.HangarProgram && (restart || !r.has(p) || p.Revision < r.Self.Revision) {
			pinned.Programs[i] = r.Self
		}
	}
	if strings.HasPrefix(pinned.Image, release.BuiltinPrefix) {
		pinned.Capabilities = addons.Capabilities() // its add-ons are the running binary's
	}
	hasPayload := pinned.Payload == "" || r.has(StoredPayload(pinned.Payload))
	return pinned, hasPayload && r.has(pinned.Programs...)
}

// has reports whether the store has some files, or the runtime needs none.
func (r *Resolver) has(files ...v1beta1.Program) bool {
	return r.Runtime.Images || r.Store.Has(files...)
}

// StoreSelf puts the running binary into the store. revision is that of its internal commands.
func (r *Resolver) StoreSelf(revision int32) (err error) {
	if r.Self, err = r.Store.AddFile(v1beta1.HangarProgram, "/proc/self/exe"); err != nil {
		return fmt.Errorf("storing hangar itself: %w", err)
	}
	r.Self.Version = version.Get().Version
	r.Self.Revision = revision
	return nil
}
