package openstack

import (
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/hangar-project/hangar/internal/platform"
)

const (
	// An image is whole once it has verifiedTag. One with configTag holds a machine's configuration.
	verifiedTag, configTag = ownTagPrefix + "verified", ownTagPrefix + "ignition"

	uploadLimit = 6 * time.Hour
)

func (p *pool) findImage(ctx context.Context) error {
	const field = specField + "imageName"
	switch name := p.servers.ImageName; {
	case name == "" && p.isPowerVC():
		return platform.Invalid(field, "Hangar uploads no image to PowerVC", "name one that is there")
	case name == "" && p.image == nil && p.imageUnknown():
		return nil
	case name == "" && p.image == nil:
		return platform.Invalid(field, "it is not set, and the release has no image for OpenStack",
			"name an image in Glance, or give one by URL in "+optionsField+"image")
	case name == "":
		return nil
	}
	filter := images.ListOpts{Name: p.servers.ImageName, Status: images.ImageStatusActive}
	if uuid.Validate(filter.Name) == nil {
		filter.Name, filter.ID = "", filter.Name
	}
	found, err := all(ctx, "images", images.List(p.glance, filter), images.ExtractImages)
	filter.Visibility = images.ImageVisibilityCommunity
	if err == nil && len(found) == 0 && filter.ID != "" {
		// Anyone can publish such an image under any name, so it is taken only by its ID.
		found, err = all(ctx, "images", images.List(p.glance, filter), images.ExtractImages)
	}
	image, err := one(found, err, field, fmt.Sprintf("active image %q", p.servers.ImageName))
	f := p.flavor
	if err == nil && f.ID != "" && (image.MinRAMMegabytes > f.RAM || f.Disk > 0 && image.MinDiskGigabytes > f.Disk) {
		return platform.Invalid(specField+"flavor",
			fmt.Sprintf("%s has %d MiB of memory and %d GiB of disk, and the image needs %d and %d",
				f.Name, f.RAM, f.Disk, image.MinRAMMegabytes, image.MinDiskGigabytes),
			"name a larger flavor")
	}
	p.imageID = image.ID
	return err
}

// imageName is the same for all of a cluster's pools that want the same content and properties, and "" for a pool that
// uploads none.
func (p *pool) imageName() string {
	if p.image == nil {
		return ""
	}
	return p.name("image-" + platform.Digest(p.image.SHA256, fmt.Sprint(p.OpenStack.ImageProperties))[:8])
}

func (s *session) imagesOf(ctx context.Context, o owner, name string) ([]images.Image, error) {
	found, err := all(ctx, "images", images.List(s.glance, images.ListOpts{Name: name, Tags: []string{o.mark()}}),
		images.ExtractImages)
	return slices.DeleteFunc(found, func(i images.Image) bool {
		return i.Owner != s.projectID || !slices.Contains(i.Tags, o.mark())
	}), err
}

// bootImage returns the ID of the pool's, which bears the mark of each pool that uses it.
func (p *pool) bootImage(ctx context.Context, progress func(string)) (id string, err error) {
	unlock, err := p.lock(ctx, p.imageName())
	if err != nil {
		return "", err
	}
	defer unlock()
	found, err := p.imagesOf(ctx, p.own, p.imageName())
	_, err = each(found, err, func(image images.Image) error {
		if id != "" || !slices.Contains(image.Tags, verifiedTag) {
			return p.deleteImage(ctx, image) // Glance cannot go on with an upload
		}
		id = image.ID
		if slices.Contains(image.Tags, p.mine.mark()) {
			return nil
		}
		return p.tagImage(ctx, id, append(image.Tags, p.mine.mark()))
	})
	if err != nil || id != "" {
		return id, err
	}
	progress("uploading " + shown(p.image.URL) + " to Glance")
	disk, err := download(ctx, *p.image, p.cluster.TrustBundle)
	if err != nil {
		return "", err
	}
	defer disk.Close()
	id, err = p.upload(ctx,
		images.CreateOpts{
			Name:       p.imageName(),
			DiskFormat: disk.format,
			Tags:       p.mine.allTags(),
			Properties: p.OpenStack.ImageProperties,
		},
		disk)
	if err != nil {
		return "", err
	}
	return id, p.tagImage(ctx, id, append(p.mine.allTags(), verifiedTag))
}

// A stream is read once, and remembers what it gave.
type stream struct {
	from io.Reader
	// The transport may read on after a request has failed.
	mu     sync.Mutex
	sum    hash.Hash
	size   int64
	failed error
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.from.Read(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sum.Write(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		s.failed = err
	}
	s.size += int64(n)
	return n, err
}

// Seek keeps the client from sending only the rest after it has renewed its token.
func (*stream) Seek(int64, int) (int64, error) { return 0, errors.New("the token ran out meanwhile") }

// upload leaves no image behind unless Glance has all of the content.
func (s *session) upload(ctx context.Context, request images.CreateOpts, content io.Reader) (string, error) {
	request.ContainerFormat = "bare"
	request.Visibility = new(images.ImageVisibilityPrivate)
	image, err := images.Create(ctx, s.glance, request).Extract()
	if err != nil {
		return "", explain("creating the image "+request.Name, err)
	}
	body := &stream{from: content, sum: sha512.New()}
	var stored *images.Image
	err = imagedata.Upload(ctx, s.glance, image.ID, body).Err
	if err == nil {
		stored, err = images.Get(ctx, s.glance, image.ID).Extract()
	}
	body.mu.Lock()
	defer body.mu.Unlock()
	if err == nil && (stored.SizeBytes != body.size ||
		stored.Properties["os_hash_algo"] == "sha512" &&
			stored.Properties["os_hash_value"] != hex.EncodeToString(body.sum.Sum(nil))) {
		err = errors.New("what Glance has stored is not what was sent")
	}
	err = explain("uploading the image "+request.Name, err)
	if body.failed != nil {
		err = body.failed
	}
	if err != nil {
		_ = s.deleteImage(ctx, *image) // or else the next try does
		return "", err
	}
	return image.ID, nil
}

func (s *session) tagImage(ctx context.Context, id string, tags []string) error {
	return explain("tagging the image "+id,
		images.Update(ctx, s.glance, id, images.UpdateOpts{images.ReplaceImageTags{NewTags: tags}}).Err)
}

func (s *session) deleteImage(ctx context.Context, image images.Image) error {
	if slices.Contains(image.Tags, configTag) {
		if err := s.revoke(ctx, image); err != nil {
			return err
		}
	}
	return unlessGone("deleting the image "+image.Name, images.Delete(ctx, s.glance, image.ID).Err)
}

// releaseImages deletes the configurations that no machine awaits, and the boot images, but for one, that no other pool
// uses.
func (p *pool) releaseImages(ctx context.Context, keep string, awaited func(machine string) bool) (int, error) {
	found, err := p.imagesOf(ctx, p.mine, "")
	return each(found, err, func(image images.Image) error {
		if machine, isConfig := strings.CutSuffix(image.Name,
			configSuffix); image.Name == keep || isConfig && awaited(machine) {
			return nil
		} else if isConfig {
			return p.deleteImage(ctx, image)
		}
		unlock, err := p.lock(ctx, image.Name)
		if err != nil {
			return err
		}
		defer unlock()
		now, err := images.Get(ctx, p.glance, image.ID).Extract()
		if err != nil {
			return unlessGone("reading the image "+image.Name, err)
		}
		rest := slices.DeleteFunc(now.Tags, func(tag string) bool { return tag == p.mine.mark() })
		if !slices.ContainsFunc(rest, func(tag string) bool { return strings.HasPrefix(tag, p.own.poolPrefix()) }) {
			// Ceph keeps an image for as long as a server's disk is a clone of it. Then it goes with the cluster.
			if err := images.Delete(ctx, p.glance, image.ID).Err; !gophercloud.ResponseCodeIs(err, http.StatusConflict) {
				return unlessGone("deleting the image "+image.Name, err)
			}
		}
		return p.tagImage(ctx, image.ID, rest)
	})
}
