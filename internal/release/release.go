// Package release reads release images, which are in OpenShift's format whatever they hold.
package release

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// The directories of a release image, and the two files that describe it.
const (
	ManifestsDir        = "manifests"
	ReleaseManifestsDir = "release-manifests"
	ReferencesFile      = ReleaseManifestsDir + "/image-references"
	MetadataFile        = ReleaseManifestsDir + "/release-metadata"
)

// DeleteAnnotation marks a manifest whose object an update removes.
const DeleteAnnotation = "release.openshift.io/delete"

// MaxMetadataSize bounds the files in those directories, taken together.
const MaxMetadataSize = 64 << 20

// A Release is what a release image says.
type Release struct {
	Version    string
	Components []Component
	// Metadata is nil if the image has none.
	Metadata *Metadata
	// Architectures lists those that the release has an image for.
	Architectures []string
	// Files holds what was read of the two directories, by path.
	Files map[string][]byte

	// Artifact is the image or index that was named, and Image the one that was read. Both are nil
	// for a built-in release.
	Artifact *registry.Artifact
	Image    *registry.Image

	rawReferences []byte
	// previous lists the versions that a release being built can be reached from.
	previous []string
}

// Depth says how much of a release image is read.
type Depth int

const (
	// Description reads down to the layer with image-references, which spares the base image.
	Description Depth = iota
	// Everything reads every layer.
	Everything
)

// Read fetches a release. From an index it takes the given architecture or, failing that, the first.
func Read(ctx context.Context, client *registry.Client, source Source, architecture string, depth Depth) (*Release, error) {
	if source.Builtin != "" {
		return builtin(source.Builtin), nil
	}
	artifact, err := client.Get(ctx, source.Image)
	if err != nil {
		return nil, err
	}
	r := &Release{Artifact: artifact}
	if artifact.IsIndex() {
		if r.Architectures, err = artifact.Architectures(ctx); err != nil {
			return nil, err
		}
		if len(r.Architectures) > 0 && !slices.Contains(r.Architectures, architecture) {
			architecture = r.Architectures[0]
		}
	}
	if r.Image, err = artifact.Image(ctx, architecture); err != nil {
		return nil, err
	}
	if arch := r.Image.Config.Architecture; !artifact.IsIndex() && arch != "" {
		r.Architectures = []string{arch}
	}
	if r.Files, err = readDirs(ctx, r.Image, depth, ManifestsDir, ReleaseManifestsDir); err != nil {
		return nil, err
	}
	if err := r.describe(); err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return r, nil
}

// readDirs returns the files that lie directly in some directories of an image.
func readDirs(ctx context.Context, image *registry.Image, depth Depth, dirs ...string) (map[string][]byte, error) {
	files := map[string][]byte{}
	links := map[string]string{}
	left := int64(MaxMetadataSize)
	err := image.Walk(ctx, func(h *tar.Header, content io.Reader) error {
		if !slices.Contains(dirs, path.Dir(h.Name)) {
			return nil
		}
		if target, isLink := linkTarget(h); isLink {
			if !slices.Contains(dirs, path.Dir(target)) {
				return fmt.Errorf("%s is a link to %q, outside the manifests", h.Name, h.Linkname)
			}
			links[h.Name] = target
			return nil
		}
		if h.Typeflag != tar.TypeReg {
			return nil
		}
		left -= h.Size
		if left < 0 {
			return errMetadataSize
		}
		data := make([]byte, h.Size)
		_, err := io.ReadFull(content, data)
		files[h.Name] = data
		return err
	}, func() bool { return depth == Description && files[ReferencesFile] != nil })
	if err != nil {
		return nil, err
	}
	for name, target := range links {
		data, ok := files[target]
		if _, chained := links[target]; depth == Everything && (!ok || chained) {
			return nil, fmt.Errorf("%s: %s is a link to %s, which is not a file", image.Ref, name, target)
		}
		left -= int64(len(data))
		if left < 0 {
			return nil, fmt.Errorf("%s: %w", image.Ref, errMetadataSize)
		}
		if ok {
			files[name] = data
		}
	}
	return files, nil
}

var errMetadataSize = errors.New("its manifests are larger than the limit of 64 MiB")

// linkTarget resolves a link inside the image, where ".." at the root stays at the root.
func linkTarget(h *tar.Header) (string, bool) {
	switch {
	case h.Typeflag == tar.TypeLink, h.Typeflag == tar.TypeSymlink && path.IsAbs(h.Linkname):
		return path.Join("/", h.Linkname)[1:], true
	case h.Typeflag == tar.TypeSymlink:
		return path.Join("/", path.Dir(h.Name), h.Linkname)[1:], true
	}
	return "", false
}

// Pinned names the release in a way that cannot come to mean something else.
func (r *Release) Pinned() string {
	if r.Artifact == nil {
		return BuiltinPrefix + r.Version
	}
	return r.Artifact.Pinned().String()
}

// Component returns the component with that name.
func (r *Release) Component(name string) (Component, bool) {
	i := slices.IndexFunc(r.Components, func(c Component) bool { return c.Name == name })
	if i < 0 {
		return Component{}, false
	}
	return r.Components[i], true
}

// IsOpenShift tells OpenShift from plain Kubernetes, whatever the images are called.
func (r *Release) IsOpenShift() bool {
	_, ok := r.Component(v1beta1.OpenShiftAPIServer)
	return ok
}

// Fetch gets a component's image. A release in a layout finds its components there first.
func (r *Release) Fetch(ctx context.Context, client *registry.Client, c Component) (*registry.Artifact, error) {
	ref, err := registry.ParseRef(c.Image)
	if err != nil {
		return nil, fmt.Errorf("component %s: %w", c.Name, err)
	}
	if ref.Layout != "" {
		return nil, fmt.Errorf("component %s: %s is not in a registry", c.Name, c.Image)
	}
	if r.Artifact != nil && r.Artifact.Ref.Layout != "" {
		inLayout := r.Artifact.Ref.WithDigest(ref.Digest)
		if ref.Digest == "" {
			inLayout = keepingTag(inLayout, ref)
		}
		a, err := client.Get(ctx, inLayout)
		if err == nil {
			a.Ref = ref
			return a, nil
		}
		if failure, ok := errors.AsType[*registry.Error](err); !ok || failure.Attempts[0].Failure != registry.NotFound {
			return nil, fmt.Errorf("component %s: %w", c.Name, err)
		}
	}
	a, err := client.Get(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("component %s: %w", c.Name, err)
	}
	return a, nil
}

// PinImages records the images of those named components that the release has.
func (r *Release) PinImages(pinned *v1beta1.PinnedRelease, names ...string) {
	for _, name := range names {
		c, ok := r.Component(name)
		if !ok {
			continue
		}
		if pinned.Images == nil {
			pinned.Images = map[string]string{}
		}
		pinned.Images[name] = c.Image
	}
}
