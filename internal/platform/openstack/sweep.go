package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// A sweeper removes all of one kind that an owner has, and says how many it found.
type sweeper func(context.Context, owner) (int, error)

func (p *project) Destroy(ctx context.Context) error {
	networks := []sweeper{p.returnPorts, p.unroute, p.routers().clear, p.subnets().clear, p.networks().clear}
	return p.sweep(ctx, p.own, slices.Concat([]sweeper{p.clearServers}, p.sweepers(p.clearImages), networks))
}

func (p *pool) Destroy(ctx context.Context) error {
	// This list also has the servers whose tags were taken away.
	left, err := p.listServers(ctx, servers.ListOpts{}, p.isMine)
	if err != nil {
		return err
	}
	if len(left) > 0 {
		return fmt.Errorf("the server %s (%s) has no Machine\n  drain its Node, and delete the server",
			left[0].Name, left[0].ID)
	}
	return p.sweep(ctx, p.mine, p.sweepers(func(ctx context.Context, _ owner) (int, error) {
		return p.releaseImages(ctx, "", func(string) bool { return false })
	}))
}

// sweepers remove what surrounds servers, in the order of dependence.
func (p *project) sweepers(forImages sweeper) []sweeper {
	forGroups := func(ctx context.Context, o owner) (int, error) { return p.clearServerGroups(ctx, o, nil) }
	sweepers := []sweeper{p.floatingIPs().clear, p.ports().clear, forGroups}
	if !p.isPowerVC() {
		sweepers = append(sweepers, p.securityGroups().clear, forImages, p.clearCredentials)
	}
	return sweepers
}

// sweep goes on past any failure, and again until it finds nothing.
func (p *project) sweep(ctx context.Context, o owner, sweepers []sweeper) error {
	const rounds = 3
	for range rounds {
		var errs []error
		found := 0
		for _, remove := range sweepers {
			n, err := remove(ctx, o)
			found += n
			if platform.FaultOf(err).Reason == v1beta1.ReasonInvalidCredentials {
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
