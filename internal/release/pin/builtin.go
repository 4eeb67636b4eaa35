package pin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

// A source is one place that may have upstream's binaries.
type source struct {
	name string
	get  func() ([]v1beta1.Program, error)
}

// ownMirrors is the source of what a cluster's own mirrors served under a tag. No other cluster is given that.
const ownMirrors = "the cluster's mirrors"

// imageSource names where a request gets upstream's images.
func (r *Resolver) imageSource(request Request) string {
	if slices.ContainsFunc(r.mirrorsOf(request), func(rule registry.MirrorRule) bool { return rule.ByTag }) {
		return ownMirrors
	}
	return "the Kubernetes project's images"
}

// mirrorsOf leaves out the rules for tags where releases are restricted, since those could put any binary under an
// allowed name.
func (r *Resolver) mirrorsOf(request Request) registry.Mirrors {
	rules := slices.Clone(request.Mirrors)
	for i := range rules {
		rules[i].ByTag = rules[i].ByTag && len(r.Allowed) == 0
	}
	return rules
}

func (r *Resolver) builtinControlPlane(
	ctx context.Context, request Request, client *registry.Client, rel *release.Release, progress Progress,
) ([]v1beta1.Program, error) {
	want := r.controlPlane(rel)
	images := source{r.imageSource(request), func() ([]v1beta1.Program, error) {
		return r.imagePrograms(ctx, client, rel, want, progress)
	}}
	programs, err := r.upstreamPrograms(ctx, want, rel.Version, progress, images)
	for i := range programs {
		if p := &programs[i]; p.Image == "" {
			component, _ := rel.Component(p.Name)
			p.Image = component.Image
			p.Path = "/usr/local/bin/" + p.Name
		}
	}
	return programs, err
}

// upstreamPrograms takes upstream Kubernetes, at exactly that version, from the first source that has it.
func (r *Resolver) upstreamPrograms(
	ctx context.Context, want wanted, version string, progress Progress, last ...source,
) ([]v1beta1.Program, error) {
	done, err := r.fetching.Lock(ctx, want.condaPackage+version)
	if err != nil {
		return nil, err
	}
	defer done()
	if programs := r.recallBuiltin(want, version); programs != nil {
		progress(fmt.Sprintf("Kubernetes %s is in the store", version))
		return programs, nil
	}
	sources := last
	if want.architecture == r.Architecture {
		sources = append([]source{
			{"PATH", func() ([]v1beta1.Program, error) {
				return r.fromDirs(ctx, want, filepath.SplitList(os.Getenv("PATH")), version)
			}},
			{"conda-forge", func() ([]v1beta1.Program, error) { return r.fromCondaForge(ctx, want, version, progress) }},
		}, last...)
	}
	failures := ""
	for _, source := range sources {
		programs, err := source.get()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			failures += fmt.Sprintf("\n  %s: %s", source.name, strings.ReplaceAll(err.Error(), "\n  ", "; "))
			continue
		}
		for i := range programs {
			programs[i].Source = source.name
			if source.name == ownMirrors {
				continue
			}
			if err := r.Store.Remember(r.builtinKey(want, version, programs[i].Name), programs[i]); err != nil {
				return nil, err
			}
		}
		progress(fmt.Sprintf("took Kubernetes %s from %s", version, source.name))
		return programs, nil
	}
	return nil, fmt.Errorf("found Kubernetes %s nowhere%s\n  check the version, or put %s on PATH",
		version, failures, strings.Join(want.programs, ", "))
}

func (r *Resolver) builtinKey(want wanted, version, program string) string {
	if want.architecture != r.Architecture {
		program += "/" + want.architecture
	}
	return release.BuiltinPrefix + version + "/" + program
}

// recallBuiltin returns nil unless the store has every binary.
func (r *Resolver) recallBuiltin(want wanted, version string) (programs []v1beta1.Program) {
	for _, name := range want.programs {
		p, ok := r.Store.Recall(r.builtinKey(want, version, name))
		if !ok {
			return nil
		}
		programs = append(programs, p)
	}
	return programs
}

// fromDirs stores the binaries only if every one is there at that version.
func (r *Resolver) fromDirs(ctx context.Context, want wanted, dirs []string, version string) ([]v1beta1.Program, error) {
	paths, err := findPrograms(ctx, want.programs, dirs, version)
	if err != nil {
		return nil, err
	}
	var programs []v1beta1.Program
	for _, path := range paths {
		p, err := r.Store.AddFile(filepath.Base(path), path)
		if err != nil {
			return nil, err
		}
		// A wrapper script, or a binary that leans on its neighbours, may not run from the store.
		if p.Version, err = store.KubernetesVersion(ctx, r.Store.Path(p)); err != nil {
			return nil, fmt.Errorf("a copy of %s: %w", path, err)
		}
		programs = append(programs, p)
	}
	return programs, nil
}

func findPrograms(ctx context.Context, names, dirs []string, version string) (paths []string, err error) {
	for _, name := range names {
		path, err := findProgram(ctx, dirs, name, version)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func findProgram(ctx context.Context, dirs []string, name, version string) (string, error) {
	failure := errors.New("no " + name)
	for _, dir := range dirs {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		if found, err := store.KubernetesVersion(ctx, path); err != nil {
			failure = fmt.Errorf("%s: %w", path, err)
		} else if found != version {
			failure = fmt.Errorf("%s is %s", path, found)
		} else {
			return path, nil
		}
	}
	return "", failure
}

func (r *Resolver) fromCondaForge(
	ctx context.Context, want wanted, version string, progress Progress,
) (programs []v1beta1.Program, err error) {
	progress(fmt.Sprintf("fetching Kubernetes %s from conda-forge", version))
	err = r.withCondaPackage(ctx, want.condaPackage+"=="+version, func(bin string) (err error) {
		programs, err = r.fromDirs(ctx, want, []string{bin}, version)
		return err
	})
	return programs, err
}
