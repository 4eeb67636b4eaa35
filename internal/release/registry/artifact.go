package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// An Artifact is a manifest as a registry has it: one image, or an index of them by architecture.
type Artifact struct {
	// Ref is the name that was asked for, and Location the place that answered.
	Ref, Location Ref
	Digest        v1.Hash
	MediaType     types.MediaType
	Raw           []byte

	client *Client
	place  place
	parsed struct {
		MediaType types.MediaType `json:"mediaType"`
		Manifests []v1.Descriptor `json:"manifests"`
		Config    *v1.Descriptor  `json:"config"`
		Layers    []v1.Descriptor `json:"layers"`
	}
}

// Digest returns the digest of some content.
func Digest(data []byte) v1.Hash {
	sum := sha256.Sum256(data)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}

func newArtifact(c *Client, p place, location Ref, raw []byte, mediaType types.MediaType) (*Artifact, error) {
	a := &Artifact{Ref: location, Location: location, Digest: Digest(raw), MediaType: mediaType, Raw: raw, client: c, place: p}
	if err := json.Unmarshal(raw, &a.parsed); err != nil || a.parsed.Config == nil && a.parsed.Manifests == nil {
		return nil, errors.New("its manifest is neither OCI nor Docker schema 2")
	}
	switch {
	case a.parsed.MediaType != "":
		a.MediaType = a.parsed.MediaType
	case a.IsIndex():
		a.MediaType = types.OCIImageIndex
	default:
		a.MediaType = types.OCIManifestSchema1
	}
	return a, nil
}

// IsIndex reports whether this is a Docker manifest list or an OCI index.
func (a *Artifact) IsIndex() bool { return a.parsed.Config == nil }

// Descriptor is how an index or a layout lists the artifact.
func (a *Artifact) Descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: a.MediaType, Digest: a.Digest, Size: int64(len(a.Raw))}
}

// Pinned is the name that was asked for, by digest.
func (a *Artifact) Pinned() Ref { return a.Ref.WithDigest(a.Digest.String()) }

// Architectures lists, sorted, the architectures that there is a Linux image for.
func (a *Artifact) Architectures(ctx context.Context) ([]string, error) {
	if !a.IsIndex() {
		image, err := a.Image(ctx, "")
		if err != nil || image.Config.Architecture == "" {
			return nil, err
		}
		return []string{image.Config.Architecture}, nil
	}
	var found []string
	for _, m := range a.parsed.Manifests {
		if m.Platform != nil && m.Platform.OS == "linux" {
			found = append(found, m.Platform.Architecture)
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// An Image is one architecture's files and settings.
type Image struct {
	*Artifact
	Config    v1.ConfigFile
	RawConfig []byte
}

// Image picks an architecture from an index. A single image is returned whatever its architecture.
func (a *Artifact) Image(ctx context.Context, architecture string) (*Image, error) {
	if a.IsIndex() {
		i := slices.IndexFunc(a.parsed.Manifests, func(m v1.Descriptor) bool {
			return m.Platform != nil && m.Platform.OS == "linux" && m.Platform.Architecture == architecture
		})
		if i < 0 {
			have, _ := a.Architectures(ctx)
			return nil, fmt.Errorf("%s has no image for %s, only for [%s]", a.Ref, architecture, strings.Join(have, " "))
		}
		child, err := a.child(ctx, a.parsed.Manifests[i])
		if err != nil {
			return nil, err
		}
		return child.Image(ctx, architecture)
	}
	if a.parsed.Config.Size > maxManifestSize {
		return nil, fmt.Errorf("%s: its config is %w", a.Ref, errManifestSize)
	}
	content, err := a.blob(ctx, *a.parsed.Config)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	image := &Image{Artifact: a}
	if image.RawConfig, err = io.ReadAll(content); err != nil {
		return nil, a.failed(err)
	}
	if err := json.Unmarshal(image.RawConfig, &image.Config); err != nil {
		return nil, fmt.Errorf("%s: its config does not parse: %w", a.Ref, err)
	}
	return image, nil
}

func (a *Artifact) child(ctx context.Context, d v1.Descriptor) (*Artifact, error) {
	child, err := a.client.getFrom(ctx, a.Location.WithDigest(d.Digest.String()))
	if err != nil {
		return nil, a.failed(err)
	}
	child.Ref = a.Ref.WithDigest(d.Digest.String())
	return child, nil
}

func (a *Artifact) blob(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	content, err := a.place.blob(ctx, d)
	if err != nil {
		return nil, a.failed(err)
	}
	return content, nil
}

func (a *Artifact) failed(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return &Error{Ref: a.Ref, Attempts: []Attempt{a.client.explain(a.Location, err)}}
}

// Size is the compressed size of the image's layers.
func (i *Image) Size() (size int64) {
	for _, layer := range i.parsed.Layers {
		size += layer.Size
	}
	return size
}

// EachBlob visits the image's configuration and its layers, each with a way to read it.
func (i *Image) EachBlob(ctx context.Context, visit func(v1.Hash, func() (io.ReadCloser, error)) error) error {
	for _, d := range append([]v1.Descriptor{*i.parsed.Config}, i.parsed.Layers...) {
		if err := visit(d.Digest, func() (io.ReadCloser, error) { return i.blob(ctx, d) }); err != nil {
			return err
		}
	}
	return nil
}
