package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/store"
)

// Unused are some files of a home that can be deleted.
type Unused struct {
	What  string
	Paths []string
}

// Size is in bytes.
func (u Unused) Size() (size int64) {
	for _, path := range u.Paths {
		if info, err := os.Lstat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

// Remove deletes them.
func (u Unused) Remove() (err error) {
	for _, path := range u.Paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// FindUnused looks through a home. api is its management API.
func FindUnused(ctx context.Context, h home.Home, api client.Reader) ([]Unused, error) {
	unused, err := unusedBinaries(ctx, h, api)
	if err != nil {
		return nil, err
	}
	clusters, err := localnode.Clusters(h)
	if err != nil {
		return nil, err
	}
	images := Unused{What: "the untagged images of local nodes"}
	for _, cluster := range clusters {
		paths, err := cluster.Images().Untagged()
		if err != nil {
			return nil, err
		}
		images.Paths = append(images.Paths, paths...)
	}
	cached := Unused{What: "the cache of registries' layers"}
	_ = filepath.WalkDir(h.Cache(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			cached.Paths = append(cached.Paths, path)
		}
		return nil
	})
	return slices.DeleteFunc(append(unused, images, cached), func(u Unused) bool { return len(u.Paths) == 0 }), nil
}

func unusedBinaries(ctx context.Context, h home.Home, api client.Reader) (unused []Unused, _ error) {
	resolver := &pin.Resolver{Architecture: runtime.GOARCH, Store: store.At(h.Store())}
	// What is stored from now on is not looked at.
	stored, err := resolver.Store.List()
	if err != nil {
		return nil, err
	}
	used, err := usedBinaries(ctx, h, api, resolver)
	if err != nil {
		return nil, err
	}
	for _, p := range stored {
		path := resolver.Store.Path(p)
		// Local nodes have links of their own.
		if !slices.ContainsFunc(used, func(other string) bool { return isSameFile(path, other) }) {
			unused = append(unused, Unused{What: fmt.Sprintf("the binary %s %.12s", p.Name, p.SHA256), Paths: []string{path}})
		}
	}
	return unused, nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// usedBinaries returns paths. It fails rather than miss one, which may be the only copy that can open a cluster's data.
func usedBinaries(ctx context.Context, h home.Home, api client.Reader, resolver *pin.Resolver) ([]string, error) {
	var planes v1beta1.HostedControlPlaneList
	var pools v1beta1.NodePoolList
	paths, processesErr := supervisor.Programs(h)
	settings, settingsErr := ReadSettings(h)
	releases, standbysErr := standby.Releases(h)
	nodes, nodesErr := localnode.Clusters(h)
	if err := errors.Join(processesErr, settingsErr, standbysErr, nodesErr, api.List(ctx, &planes), api.List(ctx, &pools)); err != nil {
		return nil, err
	}
	releases = append(releases, settings.Release)
	unknown := sets.New(tenantPlanes(h)...)
	var programs []v1beta1.Program
	for _, plane := range planes.Items {
		unknown.Delete(plane.Spec.Hangar.ID)
		releases = append(releases, plane.Spec.Hangar.Release)
		programs = append(programs, plane.Spec.Hangar.ControllerPrograms()...)
		if running := plane.Status.Hangar.Running; running != nil {
			releases = append(releases, running.Release)
		} else if plane.Spec.Hangar.Initialized {
			unknown.Insert(plane.Spec.Hangar.ID)
		}
		programs = append(programs, pin.StoredPayload(plane.Status.Hangar.Payload.SHA256))
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("it is not known what the cluster in %s runs, so nothing was deleted\n"+
			"  wait until each cluster has been created, restored or destroyed", h.Plane(sets.List(unknown)[0]))
	}
	for _, release := range releases {
		programs = append(append(programs, release.Programs...), pin.StoredPayload(release.Payload))
	}
	for _, pool := range pools.Items {
		programs = append(programs, resolver.StoredForWorkers(pool.Status.Hangar.Release, pool.Spec.Arch)...)
	}
	for _, p := range programs {
		paths = append(paths, resolver.Store.Path(p))
	}
	for _, cluster := range nodes {
		links, _ := os.ReadDir(cluster.Programs()) // a link keeps its content in any case
		for _, link := range links {
			paths = append(paths, filepath.Join(cluster.Programs(), link.Name()))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), nil
}
