package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"
)

// A sink is a repository or a layout, being written to.
type sink interface {
	// putBlob calls open only if the blob is not there yet.
	putBlob(ctx context.Context, d v1.Descriptor, open func() (io.ReadCloser, error)) error
	// putManifest stores a manifest. If listed, it is also given the reference's tag, if that has one.
	putManifest(ctx context.Context, a *Artifact, to Ref, listed bool) error
}

// A Copier copies images with their digests unchanged. What the destination has is not sent again,
// so a copy that was cut short resumes. A tag appears only once all that it leads to is there.
type Copier struct {
	client *Client
	slots  chan struct{}
	sinks  memo[string, sink]
	blobs  memo[string, struct{}]

	// Copied counts the bytes that have been sent so far.
	Copied atomic.Int64
}

const parallelBlobs = 6

// NewCopier returns a Copier that several goroutines can share.
func (c *Client) NewCopier() *Copier {
	return &Copier{client: c, slots: make(chan struct{}, parallelBlobs)}
}

// Copy stores an image, or an index with all its images, in a repository or a layout.
func (c *Copier) Copy(ctx context.Context, a *Artifact, to Ref) error {
	s, err := c.sinks.get(to.Name(), func() (sink, error) {
		if to.Layout != "" {
			l := &layout{dir: to.Layout}
			return l, l.create()
		}
		r, err := c.client.repository(to)
		if err != nil {
			return nil, err
		}
		pusher, err := remote.NewPusher(c.client.remoteOptions(to)...)
		return &repositorySink{r, pusher}, err
	})
	if err == nil {
		err = c.copy(ctx, a, s, to, true)
	}
	if fromSource, ok := errors.AsType[*Error](err); ok {
		return fromSource
	}
	if err != nil && to.Layout == "" && ctx.Err() == nil {
		return fmt.Errorf("writing to %w", &Error{Ref: to, Attempts: []Attempt{c.client.explain(to, err)}})
	}
	return err
}

func (c *Copier) copy(ctx context.Context, a *Artifact, s sink, to Ref, listed bool) error {
	parts, partCtx := errgroup.WithContext(ctx)
	for _, d := range a.parsed.Manifests {
		parts.Go(func() error {
			child, err := a.child(partCtx, d)
			if err != nil {
				return err
			}
			return c.copy(partCtx, child, s, to.WithDigest(d.Digest.String()), false)
		})
	}
	if !a.IsIndex() {
		for _, d := range slices.Concat(a.parsed.Layers, []v1.Descriptor{*a.parsed.Config}) {
			parts.Go(func() error { return c.copyBlob(partCtx, a, d, s, to) })
		}
	}
	if err := parts.Wait(); err != nil {
		return err
	}
	return s.putManifest(ctx, a, to, listed)
}

func (c *Copier) copyBlob(ctx context.Context, a *Artifact, d v1.Descriptor, s sink, to Ref) error {
	if !d.MediaType.IsDistributable() {
		return nil
	}
	_, err := c.blobs.get(to.Name()+"@"+d.Digest.String(), func() (struct{}, error) {
		c.slots <- struct{}{}
		defer func() { <-c.slots }()
		return struct{}{}, s.putBlob(ctx, d, func() (io.ReadCloser, error) {
			content, err := a.blob(ctx, d)
			if err != nil {
				return nil, err
			}
			return &counted{content, a, &c.Copied}, nil
		})
	})
	return err
}

// counted also marks a failure as the source's, which a sink would pass off as its own.
type counted struct {
	io.ReadCloser
	source *Artifact
	total  *atomic.Int64
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.total.Add(int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = c.source.failed(err)
	}
	return n, err
}

type repositorySink struct {
	*repository
	pusher *remote.Pusher
}

func (r *repositorySink) putBlob(ctx context.Context, d v1.Descriptor, open func() (io.ReadCloser, error)) error {
	layer, err := partial.CompressedToLayer(pushedBlob{d, open})
	if err != nil {
		return err
	}
	return r.pusher.Upload(ctx, r.name, layer)
}

func (r *repositorySink) putManifest(ctx context.Context, a *Artifact, to Ref, _ bool) error {
	if to.Tag == "" {
		to = to.WithDigest(a.Digest.String())
	}
	return r.pusher.Put(ctx, r.reference(to), pushedManifest{a})
}

// pushedBlob and pushedManifest give our values the methods that the library asks for.
type pushedBlob struct {
	d    v1.Descriptor
	open func() (io.ReadCloser, error)
}

func (b pushedBlob) Digest() (v1.Hash, error)            { return b.d.Digest, nil }
func (b pushedBlob) Compressed() (io.ReadCloser, error)  { return b.open() }
func (b pushedBlob) Size() (int64, error)                { return b.d.Size, nil }
func (b pushedBlob) MediaType() (types.MediaType, error) { return b.d.MediaType, nil }

type pushedManifest struct{ a *Artifact }

func (m pushedManifest) RawManifest() ([]byte, error)        { return m.a.Raw, nil }
func (m pushedManifest) MediaType() (types.MediaType, error) { return m.a.MediaType, nil }
