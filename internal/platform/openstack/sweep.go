package openstack

import (
	"context"
	"errors"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// A broom removes all of one kind that an owner has, and says how many it found.
type broom func(context.Context, owner) (int, error)

func (p *project) PostDestroy(ctx context.Context) error {
	return p.sweep(ctx, p.own, p.clearImages, p.returnPorts, p.unroute, p.routers().clear, p.subnets().clear, p.networks().clear)
}

func (p *pool) PostDestroy(ctx context.Context) error {
	return p.sweep(ctx, p.mine, func(ctx context.Context, _ owner) (int, error) {
		return p.releaseImages(ctx, "", func(string) bool { return false })
	})
}

// sweep goes in the order of dependence, past any failure, and again until it finds nothing.
func (p *project) sweep(ctx context.Context, o owner, forImages broom, last ...broom) error {
	brooms := []broom{p.clearServers, p.floatingIPs().clear, p.ports().clear, func(ctx context.Context, o owner) (int, error) { return p.clearServerGroups(ctx, o, "") }}
	if !p.isPowerVC() {
		brooms = append(brooms, p.securityGroups().clear, forImages, p.clearCredentials)
	}
	const rounds = 3
	for range rounds {
		var errs []error
		found := 0
		for _, remove := range slices.Concat(brooms, last) {
			n, err := remove(ctx, o)
			if found += n; platform.FaultOf(err).Reason == v1beta1.ReasonInvalidCredentials {
				return err // more tries would only get the account locked
			}
			errs = append(errs, err)
		}
		if err := errors.Join(errs...); err != nil || found == 0 {
			return err
		}
	}
	return errors.New("some of what was deleted is still there")
}

func (s *session) clearImages(ctx context.Context, o owner) (int, error) {
	found, err := s.imagesOf(ctx, o, "")
	return each(found, err, func(image images.Image) error { return s.deleteImage(ctx, image) })
}

func (p *project) returnPorts(ctx context.Context, _ owner) (int, error) {
	found, err := p.ports().search(ctx, p.ports().list(""))
	found = slices.DeleteFunc(found, func(port ports.Port) bool { return !slices.Contains(port.Tags, p.borrowedTag()) })
	return each(found, err, func(port ports.Port) error { return p.giveBack(ctx, port) })
}
