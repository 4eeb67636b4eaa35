package pin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// CheckRelease finds what would make Release fail, short of fetching and running the binaries. It
// also returns what could be pinned that far, or nil.
func (r *Resolver) CheckRelease(ctx context.Context, request Request, progress Progress) (*v1beta1.PinnedRelease, []error) {
	client, rel, err := r.open(ctx, request, release.Everything)
	if err != nil {
		return nil, []error{err}
	}
	defer client.Close()
	var programs []v1beta1.Program
	var components []string
	for _, name := range rel.ControlPlane() {
		if c, err := rel.Provider(name); err == nil {
			programs = append(programs, v1beta1.Program{Name: name})
			if !slices.Contains(components, c.Name) {
				components = append(components, c.Name)
			}
		}
	}
	progress(fmt.Sprintf("%s is %s, and has %s",
		rel.Version, distro.OfRelease(rel).Traits().Name, strings.Join(components, ", ")))
	if errs := r.canRun(rel); len(errs) > 0 {
		return nil, errs
	}
	var errs []error
	if rel.Artifact != nil || r.Runtime.Images || !r.builtinNeedsNoImage(ctx, rel) {
		errs = checkImages(ctx, client, rel, r.Architecture, "the management side", func(c release.Component) bool {
			return slices.Contains(components, c.Name)
		})
	}
	pinned, _, err := describe(rel)
	pinned.Programs = programs
	if err != nil {
		return nil, append([]error{err}, errs...)
	}
	return &pinned, errs
}

func (r *Resolver) builtinNeedsNoImage(ctx context.Context, rel *release.Release) bool {
	if _, err := exec.LookPath("micromamba"); err == nil || r.recallBuiltin(r.controlPlane(rel), rel.Version) != nil {
		return true
	}
	_, err := findPrograms(ctx, release.ControlPlanePrograms(), filepath.SplitList(os.Getenv("PATH")), rel.Version)
	return err == nil
}

// Describe reads a release as a cluster would, down to its description.
func (r *Resolver) Describe(ctx context.Context, request Request) (*release.Release, error) {
	client, rel, err := r.open(ctx, request, release.Description)
	if err == nil {
		client.Close()
	}
	return rel, err
}

// PoolRelease is what was found of a NodePool's release.
type PoolRelease struct {
	Release v1beta1.WorkerRelease
	// Architecture is about spec.arch. Images, which is empty if that is set, has an error for each that cannot be had.
	Architecture error
	Images       []error
}

// CheckPool reads a pool's release and, if the pool is to have machines, finds each image that they would pull.
// withBootImage also finds the disk image that the release names.
func (r *Resolver) CheckPool(
	ctx context.Context, request Request, pool *v1beta1.NodePoolSpec, withBootImage bool,
) (found PoolRelease) {
	depth := release.Description
	if withBootImage {
		depth = release.Everything // for the list of disks, which may lie in any layer
	}
	client, rel, err := r.open(ctx, request, depth)
	if err != nil {
		return PoolRelease{Images: []error{err}}
	}
	defer client.Close()
	if found.Release, err = workerRelease(rel, pool.Release.Image); err != nil {
		return PoolRelease{Images: []error{err}}
	}
	if withBootImage {
		if found.Release.BootImage, err = rel.BootImage(pool.Arch); err != nil {
			return PoolRelease{Images: []error{err}}
		}
		found.Release.AMIs, found.Release.ContainerDisk = rel.CloudImages(pool.Arch)
	}
	if err := distro.OfRelease(rel).CheckWorkerRelease(rel); err != nil && pool.HasMachines() {
		return PoolRelease{Images: []error{err}}
	}
	found.Architecture = CheckArchitecture(rel.Architectures, pool.Arch, r.Architecture)
	// The built-in release is known to have an image for each of its architectures.
	if pool.HasMachines() && found.Architecture == nil && rel.Artifact != nil {
		found.Images = checkImages(ctx, client, rel, pool.Arch, "the pool", func(c release.Component) bool {
			return !slices.Contains(rel.ControlPlane(), c.Name)
		})
	}
	return found
}

// CheckArchitecture holds a pool, its release and the management side to one architecture, unless the release has several.
func CheckArchitecture(ofRelease []string, ofPool, ofManagement string) error {
	has := func(arch string) bool { return len(ofRelease) == 0 || slices.Contains(ofRelease, arch) }
	if has(ofPool) && (len(ofRelease) > 1 || has(ofManagement) && ofPool == ofManagement) {
		return nil
	}
	named := strings.Join(ofRelease, " and ")
	if named == "" {
		named = "no named architecture"
	}
	return fmt.Errorf("the pool is %s, its release is for %s, and the management side is %s\n"+
		"  make all three the same, or use a multi-architecture release that has %s",
		ofPool, named, ofManagement, ofPool)
}

func checkImages(
	ctx context.Context, client *registry.Client, rel *release.Release, architecture, where string,
	wanted func(release.Component) bool,
) []error {
	const parallel = 16
	var checks errgroup.Group
	checks.SetLimit(parallel)
	errs := make([]error, len(rel.Components))
	for i, c := range rel.Components {
		if wanted(c) {
			checks.Go(func() error {
				errs[i] = async.Recover(ctx, func() error {
					_, err := componentImage(ctx, client, rel, c, architecture, where)
					return err
				})
				return nil
			})
		}
	}
	_ = checks.Wait()
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}
