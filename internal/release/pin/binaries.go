package pin

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

// programVersion proves that this host can run a binary of a control plane, and says which version it is.
func programVersion(rel *release.Release) func(ctx context.Context, path string) (string, error) {
	return func(ctx context.Context, path string) (string, error) {
		if slices.Contains(release.ControlPlanePrograms(), filepath.Base(path)) {
			return store.KubernetesVersion(ctx, path)
		}
		ask := "--help"
		if slices.Contains(release.OLMPrograms(), filepath.Base(path)) {
			ask = "--version"
		}
		_, err := store.Try(ctx, path, ask)
		return rel.Version, err
	}
}

// programsInImages pins each binary's image where it was found. Nothing of it is fetched or run here: the operator has
// rights that no tenant's binary may have.
func (r *Resolver) programsInImages(
	ctx context.Context, client *registry.Client, rel *release.Release, names []string,
) (programs []v1beta1.Program, err error) {
	for _, name := range names {
		component, err := rel.Provider(name)
		if err != nil {
			return nil, err
		}
		image, err := componentImage(ctx, client, rel, component, r.Architecture, "the management side")
		if err != nil {
			return nil, err
		}
		version := rel.Version
		if slices.Contains(release.ControlPlanePrograms(), name) {
			version = rel.KubernetesVersion()
		}
		programs = append(programs, v1beta1.Program{
			Name:    name,
			Version: version,
			Image:   image.Location.WithDigest(image.Digest.String()).String(),
			Source:  "its image",
		})
	}
	return programs, nil
}

// wanted are some of a release's binaries, and where they will run.
type wanted struct {
	programs            []string
	architecture, where string
	// condaPackage has them all.
	condaPackage string
	// version checks a stored binary.
	version func(ctx context.Context, path string) (string, error)
}

func (r *Resolver) controlPlane(rel *release.Release) wanted {
	return wanted{
		programs:     rel.ControlPlane(),
		architecture: r.Architecture,
		where:        "the management side",
		condaPackage: "kubernetes-server",
		version:      programVersion(rel),
	}
}

// imagePrograms takes each binary out of its image, unless the store has it from there already.
func (r *Resolver) imagePrograms(
	ctx context.Context, client *registry.Client, rel *release.Release, want wanted, progress Progress,
) ([]v1beta1.Program, error) {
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
			p.Image = image.Pinned().String()
			p.Source = "its image"
			programs = append(programs, p)
		}
	}
	return programs, nil
}

// componentImage picks a component's image for the architecture of where it will run.
func componentImage(
	ctx context.Context, client *registry.Client, rel *release.Release, c release.Component,
	architecture, where string,
) (*registry.Image, error) {
	artifact, err := rel.Fetch(ctx, client, c)
	if err != nil {
		return nil, err
	}
	image, err := artifact.Image(ctx, architecture)
	if err != nil {
		return nil, fmt.Errorf("component %s: %w", c.Name, err)
	}
	if arch := image.Config.Architecture; arch != "" && arch != architecture {
		return nil, fmt.Errorf("component %s is for %s, and %s is %s\n  build the release from images for %s",
			c.Name, arch, where, architecture, architecture)
	}
	return image, nil
}
