package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// Mirrored says where a release now is, and how its images are found there.
type Mirrored struct {
	Release registry.Ref
	// Hangar is where Hangar's own image went, if it was asked for.
	Hangar registry.Ref
	// Rules are empty for a layout, which needs none.
	Rules registry.Mirrors
}

// Extras go along with a release.
type Extras struct {
	// Hangar, if not empty, has the files of Hangar's own image, which gets HangarVersion as its tag.
	Hangar        []Program
	HangarVersion string
	// Kubelets are for the built-in release, one for each architecture.
	Kubelets []Program
}

// Mirror copies a release and all its images, with their digests unchanged.
func Mirror(
	ctx context.Context, client *registry.Client, from Source, to registry.Ref, extras Extras, progress func(string),
) (Mirrored, error) {
	var done Mirrored
	progress("reading " + from.String())
	r, err := Read(ctx, client, from, "", Description)
	if err != nil {
		return done, err
	}
	draft, err := client.NewDraft()
	if err != nil {
		return done, err
	}
	defer draft.Close()
	image := r.Artifact
	if image == nil {
		r.Components = append(r.Components, Component{Name: "pause", Image: addons.PauseRepository + ":" + addons.PauseTag})
		if len(extras.Kubelets) > 0 {
			r.Components = append(r.Components, UpstreamComponent(Kubelet, r.Version))
		}
		if image, err = imageOf(ctx, draft, r); err != nil {
			return done, err
		}
	}
	if to.Tag == "" {
		to.Tag = asTag(r.Version)
	}

	rules := map[string]registry.MirrorRule{}
	route := func(source, mirror registry.Ref) {
		if to.Layout == "" && source.Layout == "" && source.Name() != mirror.Name() {
			byTag := source.Digest == ""
			rules[fmt.Sprint(source.Name(), " ", byTag)] = registry.MirrorRule{
				Source:             source.Name(),
				Mirrors:            []string{mirror.Name()},
				ByDigest:           !byTag,
				ByTag:              byTag,
				NeverContactSource: true,
			}
		}
	}
	route(image.Pinned(), to)
	var copies []transfer
	for _, c := range r.Components {
		source, err := registry.ParseRef(c.Image)
		if err != nil {
			return done, fmt.Errorf("component %s: %w", c.Name, err)
		}
		t := transfer{
			name:  c.Name,
			to:    to.WithTag(componentTag(to, r.Version, c.Name)),
			fetch: func(ctx context.Context) (*registry.Artifact, error) { return r.Fetch(ctx, client, c) },
		}
		if c.Name == Kubelet && r.Artifact == nil {
			t.fetch = func(ctx context.Context) (*registry.Artifact, error) {
				return ImageFromPrograms(ctx, draft, extras.Kubelets, nil)
			}
		}
		if source.Digest == "" {
			t.to = keepingTag(to, source)
		}
		route(source, t.to)
		copies = append(copies, t)
	}
	if len(extras.Hangar) > 0 {
		done.Hangar = keepingTag(to, registry.Ref{Host: "hangar.dev", Repository: "hangar", Tag: asTag(extras.HangarVersion)})
		copies = append(copies, transfer{
			name: "Hangar's image", to: done.Hangar, fetch: func(ctx context.Context) (*registry.Artifact, error) {
				return ImageFromPrograms(ctx, draft, extras.Hangar, nil)
			},
		})
	}
	for _, key := range slices.Sorted(maps.Keys(rules)) {
		done.Rules = append(done.Rules, rules[key])
	}
	done.Release = to.WithDigest(image.Digest.String())
	return done, transferAll(ctx, client, copies, transfer{name: "the release", artifact: image, to: to}, progress)
}

// componentTag keeps a registry from collecting a component that is named only by digest. A layout needs none.
func componentTag(to registry.Ref, version, name string) string {
	if to.Layout != "" {
		return ""
	}
	return asTag(version + "-" + name)
}

// keepingTag is where an image goes that is named by a tag: into a repository of its own below the
// release's or, in a layout, under its whole name.
func keepingTag(to, source registry.Ref) registry.Ref {
	if to.Layout != "" {
		return to.WithTag(source.String())
	}
	to.Repository = path.Join(to.Repository, source.Repository)
	return to.WithTag(source.Tag)
}

func asTag(text string) string {
	return fmt.Sprintf("%.128s", regexp.MustCompile(`^[^\w]|[^-\w.]`).ReplaceAllString(text, "_"))
}

// A transfer is one image to store. It has an artifact, or a way to fetch one.
type transfer struct {
	name     string
	artifact *registry.Artifact
	fetch    func(context.Context) (*registry.Artifact, error)
	to       registry.Ref
}

// parallelImages bounds how many images are asked for, or copied, at once.
const parallelImages = 8

// transferAll stores the release last, so that whoever finds it finds all of it.
func transferAll(
	ctx context.Context, client *registry.Client, components []transfer, release transfer, progress func(string),
) error {
	copier := client.NewCopier()
	stop := make(chan struct{})
	var finished atomic.Int32
	report := func() {
		progress(fmt.Sprintf("%d of %d images are there, %d MB copied",
			finished.Load(), len(components)+1, copier.Copied.Load()/1e6))
	}
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				report()
			case <-stop:
				return
			}
		}
	})
	defer func() {
		close(stop)
		reporting.Wait()
		report()
	}()
	run := func(ctx context.Context, t transfer) (err error) {
		if t.fetch != nil {
			if t.artifact, err = t.fetch(ctx); err != nil {
				return err
			}
		}
		if err := copier.Copy(ctx, t.artifact, t.to); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		finished.Add(1)
		return nil
	}
	all, allCtx := errgroup.WithContext(ctx)
	all.SetLimit(parallelImages)
	for _, t := range components {
		all.Go(func() error { return run(allCtx, t) })
	}
	if err := all.Wait(); err != nil {
		return err
	}
	return run(ctx, release)
}

// PushHangar stores an image of Hangar's binary, by default tagged with its version.
func PushHangar(
	ctx context.Context, client *registry.Client, files []Program, version string, to registry.Ref, progress func(string),
) (registry.Ref, error) {
	draft, err := client.NewDraft()
	if err != nil {
		return to, err
	}
	defer draft.Close()
	image, err := ImageFromPrograms(ctx, draft, files, nil)
	if err != nil {
		return to, err
	}
	to.Tag = cmp.Or(to.Tag, asTag(version))
	return to.WithDigest(image.Digest.String()), transferAll(ctx, client, nil,
		transfer{name: "Hangar's image", artifact: image, to: to}, progress)
}
