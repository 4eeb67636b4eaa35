package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

// A Recipe says what a release is built from.
type Recipe struct {
	Version  string
	Previous []string
	// Base, if set, is a release whose components and manifests are taken, unless they are given here.
	Base *Source
	// Images and Programs make components, by name.
	Images   map[string]registry.Ref
	Programs map[string][]Program
	Sysroots Sysroots
	// Manifests maps a component's name to a directory of its manifests.
	Manifests map[string]string
	// Architectures, if empty, are those that all the components have.
	Architectures []string
	// Repository names the components that are made here or taken from a layout.
	Repository registry.Ref
}

// LayoutRepository stands in for that of images which lie only in a layout. No registry can have the name.
const LayoutRepository = "hangar.invalid/release"

const operatorLabel = "io.openshift.release.operator"

var componentName = regexp.MustCompile(`^[a-z0-9]+([-._][a-z0-9]+)*$`)

// A part is a component while its release is being built.
type part struct {
	Component
	artifact *registry.Artifact
	// own says that the image is nowhere to be pulled from until it is stored beside the release.
	own bool
}

type builder struct {
	Recipe
	client   *registry.Client
	draft    *registry.Draft
	progress func(string)
	parts    map[string]*part
	release  *Release
}

// Build makes a release and stores it. The same recipe, from the same files, gives the same digest.
func Build(
	ctx context.Context, client *registry.Client, recipe Recipe, to registry.Ref, progress func(string),
) (registry.Ref, error) {
	if _, err := semver.Parse(recipe.Version); err != nil {
		return to, fmt.Errorf("the release's name %q is not a semantic version\n  write it as in 1.34.3 or 1.34.3-acme.1",
			recipe.Version)
	}
	draft, err := client.NewDraft()
	if err != nil {
		return to, err
	}
	defer draft.Close()
	b := &builder{Recipe: recipe, client: client, draft: draft, progress: progress, parts: map[string]*part{},
		release: &Release{Version: recipe.Version, previous: recipe.Previous, Files: map[string][]byte{}}}
	for _, step := range []func(context.Context) error{
		b.takeBase, b.takeImages, b.takePrograms, b.chooseArchitectures, b.takeManifests,
	} {
		if err := step(ctx); err != nil {
			return to, err
		}
	}
	image, err := imageOf(ctx, draft, b.release)
	if err != nil {
		return to, err
	}
	var copies []transfer
	for _, c := range b.release.Components {
		// A layout has to be whole, since it is what crosses an air gap.
		if p := b.parts[c.Name]; p.own || to.Layout != "" {
			copies = append(copies, transfer{
				name: c.Name, artifact: p.artifact, to: to.WithTag(componentTag(to, b.Version, c.Name)),
			})
		}
	}
	if to.Tag == "" {
		to.Tag = asTag(b.Version)
	}
	return to.WithDigest(image.Digest.String()), transferAll(ctx, client, copies,
		transfer{name: "the release", artifact: image, to: to}, progress)
}

func (b *builder) add(c Component, artifact *registry.Artifact) error {
	if !componentName.MatchString(c.Name) {
		return fmt.Errorf("%q cannot name a component\n  use lower-case letters and digits, with '-' between", c.Name)
	}
	p := &part{Component: c, artifact: artifact, own: artifact.Ref.Layout != ""}
	p.Image = artifact.Pinned().String()
	if p.own {
		p.Image = b.Repository.WithDigest(artifact.Digest.String()).String()
	}
	b.parts[c.Name] = p
	return nil
}

func (b *builder) takeBase(ctx context.Context) error {
	if b.Base == nil {
		return nil
	}
	base, err := Read(ctx, b.client, *b.Base, "", Everything)
	if err != nil {
		return err
	}
	maps.Copy(b.release.Files, base.Files)
	delete(b.release.Files, ReferencesFile)
	delete(b.release.Files, MetadataFile)
	for _, c := range base.Components {
		if _, replaced := b.Images[c.Name]; replaced || b.Programs[c.Name] != nil {
			continue
		}
		b.progress("reading " + c.Name)
		artifact, err := base.Fetch(ctx, b.client, c)
		if err != nil {
			return err
		}
		if artifact.Location.Layout != "" {
			artifact.Ref = artifact.Location
		}
		if err := b.add(c, artifact); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) takeImages(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(b.Images)) {
		if b.Programs[name] != nil {
			return fmt.Errorf("component %s is given both as an image and as a binary", name)
		}
		b.progress("reading " + name)
		artifact, err := b.client.Get(ctx, b.Images[name])
		if err != nil {
			return fmt.Errorf("component %s: %w", name, err)
		}
		if err := b.add(Component{Name: name}, artifact); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) takePrograms(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(b.Programs)) {
		b.progress("making the image of " + name)
		artifact, err := ImageFromPrograms(ctx, b.draft, b.Programs[name], b.Sysroots)
		if err != nil {
			return fmt.Errorf("component %s: %w", name, err)
		}
		c := Component{Name: name}
		for _, p := range b.Programs[name] {
			// Only Kubernetes' own binaries are run, and only where this host can.
			if !slices.Contains(append(ControlPlanePrograms(), "kube-proxy", "kubelet"), p.Name) {
				continue
			}
			if version, err := store.KubernetesVersion(ctx, p.Path); err == nil {
				version, _, _ = strings.Cut(version, "+")
				c.Versions = map[string]string{kubernetesKey: version}
			}
		}
		if err := b.add(c, artifact); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) chooseArchitectures(ctx context.Context) error {
	if len(b.parts) == 0 {
		return errors.New("a release needs at least one component")
	}
	chosen := slices.Compact(slices.Sorted(slices.Values(b.Architectures)))
	has := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(b.parts)) {
		found, err := b.parts[name].artifact.Architectures(ctx)
		if err != nil {
			return fmt.Errorf("component %s: %w", name, err)
		}
		if len(found) == 0 {
			continue // an image that names no architecture suits all
		}
		lacking := func(arch string) bool { return !slices.Contains(found, arch) }
		has[name] = found
		if len(b.Architectures) > 0 && slices.ContainsFunc(chosen, lacking) {
			return fmt.Errorf("component %s is for %v, and the release is to be for %v", name, found, chosen)
		}
		if len(b.Architectures) == 0 && len(has) == 1 {
			chosen = slices.Clone(found)
		}
		chosen = slices.DeleteFunc(chosen, lacking)
	}
	b.release.Architectures = chosen
	if len(chosen) == 0 {
		return fmt.Errorf("the components have no architecture in common: %v", has)
	}
	return nil
}
