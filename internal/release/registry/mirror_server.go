package registry

import (
	"errors"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// MirrorServer answers a container runtime's pulls from the client's mirrors, and never from a
// source, which the runtime can ask itself. It lets containerd, which knows mirrors only of whole
// hosts, follow the same rules as Hangar and CRI-O. spareTags has, by repository, a tag that stands in for any that
// the mirrors lack.
func (c *Client) MirrorServer(spareTags map[string]string) http.Handler {
	route := regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parts := route.FindStringSubmatch(r.URL.Path)
		if parts == nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
			http.NotFound(w, r)
			return
		}
		separator, serve := ":", c.serveManifest
		if strings.Contains(parts[3], ":") {
			separator = "@"
		}
		if parts[2] == "blobs" {
			serve = c.serveBlob
		}
		ref, err := ParseRef(r.URL.Query().Get("ns") + "/" + parts[1] + separator + parts[3])
		if err != nil || ref.Layout != "" {
			http.NotFound(w, r)
			return
		}
		failure := &Error{Ref: ref}
		locations := c.MirrorsOf(ref)
		if spare := spareTags[ref.Name()]; spare != "" && ref.Digest == "" {
			locations = append(locations, c.MirrorsOf(ref.WithTag(spare))...)
		}
		for _, location := range locations {
			if err = serve(w, r, location); err == nil {
				return
			}
			failure.Attempts = append(failure.Attempts, c.explain(location, err))
		}
		http.Error(w, failure.Error(), http.StatusNotFound)
	})
}

// MirrorsOf leaves out the source. For a digest it includes the mirrors of tags: the parts of a tagged image are asked for
// by digest.
func (c *Client) MirrorsOf(ref Ref) []Ref {
	places := c.options.Mirrors.Locations(ref)
	if ref.Digest != "" {
		for _, place := range c.options.Mirrors.Locations(ref.WithTag("any")) {
			place = place.WithDigest(ref.Digest)
			if !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	return slices.DeleteFunc(places, func(place Ref) bool { return place.Name() == ref.Name() })
}

func (c *Client) serveManifest(w http.ResponseWriter, r *http.Request, location Ref) error {
	a, err := c.getFrom(r.Context(), location)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", string(a.MediaType))
	w.Header().Set("Content-Length", strconv.Itoa(len(a.Raw)))
	w.Header().Set("Docker-Content-Digest", a.Digest.String())
	_, _ = w.Write(a.Raw)
	return nil
}

func (c *Client) serveBlob(w http.ResponseWriter, r *http.Request, location Ref) error {
	digest, hashErr := v1.NewHash(location.Digest)
	p, err := c.place(location)
	if err := errors.Join(hashErr, err); err != nil {
		return err
	}
	content, err := p.blob(r.Context(), v1.Descriptor{Digest: digest, Size: math.MaxInt64})
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.Copy(w, content); err != nil && r.Method == http.MethodGet {
		panic(http.ErrAbortHandler) // net/http's way to tell the client that the body is cut short
	}
	return nil
}
