package pin

import (
	"cmp"
	"context"
	"encoding/json"
	"os/exec"
	"time"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

// DefaultRelease is for a cluster that names none.
func (r *Resolver) DefaultRelease() string {
	return release.BuiltinPrefix + cmp.Or(r.DefaultVersion, kubeversion.Newest())
}

// FindDefaultVersion returns the Kubernetes on PATH, or else the newest whose binaries this machine can get.
func (r *Resolver) FindDefaultVersion(ctx context.Context, progress Progress) string {
	if version := versionOnPath(ctx); version != "" {
		return version
	}
	stored := r.newestStored()
	if _, err := exec.LookPath("micromamba"); err == nil {
		return cmp.Or(r.newestOfCondaForge(ctx, progress), stored, kubeversion.Newest())
	}
	if stored == "" || stored == kubeversion.Newest() || r.canPull(ctx, kubeversion.Newest()) {
		return kubeversion.Newest()
	}
	return stored
}

// newestOf returns "" unless one of the versions can be run as a built-in release.
func newestOf(versions ...string) (newest string) {
	for _, text := range versions {
		source, err := release.ParseSource(release.BuiltinPrefix + text)
		if err != nil || checkKubernetesVersion(source.Builtin) != nil {
			continue
		}
		if newest == "" || semver.MustParse(source.Builtin).GT(semver.MustParse(newest)) {
			newest = source.Builtin
		}
	}
	return newest
}

func versionOnPath(ctx context.Context) string {
	path, err := exec.LookPath(v1beta1.KubeAPIServer)
	if err != nil {
		return ""
	}
	for _, name := range release.ControlPlanePrograms() {
		if _, err := exec.LookPath(name); err != nil {
			return ""
		}
	}
	version, _ := store.KubernetesVersion(ctx, path) // one that does not run has none
	return newestOf(version)
}

func (r *Resolver) newestStored() string {
	var versions []string
	want := wanted{programs: release.ControlPlanePrograms(), architecture: r.Architecture}
	for _, p := range r.Store.Remembered() {
		if r.recallBuiltin(want, p.Version) != nil {
			versions = append(versions, p.Version)
		}
	}
	return newestOf(versions...)
}

// lookupTimeout is how long a network that does not answer holds up a start.
const lookupTimeout = 30 * time.Second

// newestOfCondaForge returns "" if conda-forge cannot be reached. Asking takes seconds, so an answer holds for a day.
func (r *Resolver) newestOfCondaForge(ctx context.Context, progress Progress) string {
	type answer struct {
		Version string    `json:"version"`
		At      time.Time `json:"at"`
	}
	file := r.Store.Note("conda-forge")
	if last, err := statefile.Read[answer](file); err == nil && time.Since(last.At).Abs() < 24*time.Hour {
		return last.Version
	}
	progress("asking conda-forge for its newest Kubernetes")
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "micromamba", "search", "--json", "--override-channels", "--channel", "conda-forge", "kubernetes-server")
	cmd.WaitDelay = time.Second
	out, _ := cmd.Output() // a failure lists no package
	var found struct {
		Result struct{ Pkgs []struct{ Version string } }
	}
	_ = json.Unmarshal(out, &found)
	var newest string
	for _, p := range found.Result.Pkgs {
		// A minor that Hangar does not know is there for those who name it.
		if kubeversion.Minor(p.Version) <= kubeversion.Minor(kubeversion.Newest()) {
			newest = newestOf(newest, p.Version)
		}
	}
	if newest != "" {
		_ = statefile.Write(file, answer{newest, time.Now()}) // it is asked again
	}
	return newest
}

func (r *Resolver) canPull(ctx context.Context, version string) bool {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	client, rel, err := r.open(ctx, Request{Image: release.BuiltinPrefix + version}, release.Description)
	if err != nil {
		return false
	}
	defer client.Close()
	component, _ := rel.Component(v1beta1.KubeAPIServer)
	image, err := registry.ParseRef(component.Image)
	if err == nil {
		_, err = client.Get(ctx, image)
	}
	return err == nil
}
