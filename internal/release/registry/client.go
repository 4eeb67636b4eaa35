// Package registry is the one way to an image: every pull and push goes through a Client, so that
// none can miss a mirror, a credential or a deadline.
package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Options say how registries are reached.
type Options struct {
	Credentials Credentials `json:"credentials,omitempty"`
	Mirrors     Mirrors     `json:"mirrors,omitempty"`
	// TrustBundle holds PEM certificates to trust beside the system's.
	TrustBundle []byte `json:"trustBundle,omitempty"`
	// Insecure allows plain HTTP to any registry. Loopback registries need no such leave.
	Insecure bool `json:"insecure,omitempty"`
	// SkipVerify takes any certificate. It is never stored.
	SkipVerify bool `json:"-"`
	// UserLogins lets the logins of podman and docker stand in where Credentials have none. It is for a command that
	// pulls or pushes for its user alone, and is never stored.
	UserLogins bool `json:"-"`
	// Cache may be nil.
	Cache *Cache `json:"-"`
	// Timeout is how long a registry may stay silent. The default is 30 seconds.
	Timeout time.Duration `json:"-"`
}

// With adds additional mirrors, CAs and credentials. Where both have an entry, the additional one wins unless it is empty.
func (o Options) With(further Options) Options {
	credentials := Credentials{}
	maps.Copy(credentials, o.Credentials)
	for key, entry := range further.Credentials {
		if !entry.empty() || credentials[key].empty() {
			credentials[key] = entry
		}
	}
	o.Credentials = credentials
	o.Mirrors = slices.Concat(o.Mirrors, further.Mirrors)
	o.Insecure = o.Insecure || further.Insecure
	o.TrustBundle = bytes.TrimSpace(slices.Concat(o.TrustBundle, []byte("\n"), further.TrustBundle))
	return o
}

// A Client reads and writes images.
type Client struct {
	options   Options
	transport *transport
	places    memo[string, place]
	logins    memo[string, login]
}

// NewClient returns a client, which its caller closes.
func NewClient(options Options) (*Client, error) {
	t, err := newTransport(options)
	return &Client{options: options, transport: t}, err
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.base.CloseIdleConnections() }

// A place is one repository or one layout.
type place interface {
	manifest(ctx context.Context, ref Ref) ([]byte, types.MediaType, error)
	blob(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error)
}

func (c *Client) place(ref Ref) (place, error) {
	return c.places.get(ref.Name(), func() (place, error) {
		if ref.Layout != "" {
			return &layout{dir: ref.Layout}, nil
		}
		return c.repository(ref)
	})
}

// Get fetches an image's manifest from the first place that has it, which then serves the whole pull.
// The registry is always asked, so that the cache never stands in for a credential.
func (c *Client) Get(ctx context.Context, ref Ref) (*Artifact, error) {
	failure := &Error{Ref: ref}
	for _, location := range c.options.Mirrors.Locations(ref) {
		a, err := c.getFrom(ctx, location)
		if err == nil {
			a.Ref = ref
			return a, nil
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil, context.Cause(ctx)
		}
		failure.Attempts = append(failure.Attempts, c.explain(location, err))
	}
	return nil, failure
}

func (c *Client) getFrom(ctx context.Context, location Ref) (*Artifact, error) {
	p, err := c.place(location)
	if err != nil {
		return nil, err
	}
	raw, mediaType, err := p.manifest(ctx, location)
	if err != nil {
		return nil, err
	}
	return newArtifact(c, p, location, raw, mediaType)
}

type repository struct {
	name   name.Repository
	puller *remote.Puller
	cache  *Cache
}

func (c *Client) repository(ref Ref) (*repository, error) {
	// The library may then fall back to plain HTTP; our transport decides where that is allowed.
	var scheme []name.Option
	if c.transport.allowsPlain(ref.Host) {
		scheme = append(scheme, name.Insecure)
	}
	repo, err := name.NewRepository(ref.Name(), scheme...)
	if err != nil {
		return nil, err
	}
	puller, err := remote.NewPuller(c.remoteOptions(ref)...)
	return &repository{name: repo, puller: puller, cache: c.options.Cache}, err
}

func (c *Client) remoteOptions(ref Ref) []remote.Option {
	return []remote.Option{
		remote.WithAuth(c.login(ref).Authenticator),
		remote.WithTransport(c.transport),
		remote.WithRetryStatusCodes(http.StatusRequestTimeout), // the rest are our transport's
		remote.WithUserAgent("hangar"),
	}
}

func (r *repository) reference(ref Ref) name.Reference {
	if ref.Digest != "" {
		return r.name.Digest(ref.Digest)
	}
	return r.name.Tag(ref.Tag)
}

func (r *repository) manifest(ctx context.Context, ref Ref) ([]byte, types.MediaType, error) {
	found, err := r.puller.Get(ctx, r.reference(ref))
	if err != nil {
		return nil, "", err
	}
	return found.Manifest, found.MediaType, nil
}

func (r *repository) blob(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	fetch := func() (io.ReadCloser, error) {
		layer, err := r.puller.Layer(ctx, r.name.Digest(d.Digest.String()))
		if err != nil {
			return nil, err
		}
		body, err := layer.Compressed()
		if err != nil {
			return nil, err
		}
		return verified(body, d), nil
	}
	if d.Digest.Algorithm != "sha256" {
		return nil, fmt.Errorf("%s: only sha256 digests are supported", d.Digest)
	}
	if r.cache == nil {
		return fetch()
	}
	return r.cache.open(ctx, d, fetch)
}
