package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// A pool implements platform.Servers.
type pool struct {
	*project
	platform.Pool
	servers *v1beta1.OpenStackNodePoolPlatform
	// mine is the pool, as own is the cluster.
	mine owner
	// image is nil unless one is to be uploaded.
	image *v1beta1.BootImage
	// These are known after Prepare.
	flavor  flavors.Flavor
	imageID string
	// further has the network of each additional port.
	further []network
}

func (p *project) Pool(spec platform.Pool) platform.Servers { return p.pool(spec) }

func (p *project) pool(spec platform.Pool) *pool {
	own := &pool{project: p, Pool: spec, servers: spec.Spec.OpenStack, mine: p.own.pool(spec.Name)}
	switch {
	case own.servers == nil:
		own.servers = &v1beta1.OpenStackNodePoolPlatform{}
	case own.servers.ImageName != "":
	case spec.OpenStack.Image != nil:
		own.image = spec.OpenStack.Image
	default:
		own.image = spec.Release.BootImage
	}
	return own
}

// imageUnknown reports whether the release, which may name an image, has yet to be read.
func (p *pool) imageUnknown() bool { return p.Release.Image == "" }

func (p *pool) Prepare(ctx context.Context, progress func(string)) (err error) {
	if err := errors.Join(p.lookUp(ctx)...); err != nil {
		return err
	}
	if p.imageID == "" && p.image == nil {
		return errors.New("the pool's release, which names its image, has not been read yet")
	}
	if p.imageID == "" {
		p.imageID, err = p.bootImage(ctx, progress)
		if err != nil {
			return err
		}
	}
	_, err = p.serverGroup(ctx, 0)
	return err
}

// Capacity implements platform.Sized.
func (p *pool) Capacity() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(p.flavor.VCPUs), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(p.flavor.RAM)<<20, resource.BinarySI),
	}
}

// lookUp finds all that the spec names, and makes nothing.
func (p *pool) lookUp(ctx context.Context) []error {
	errs := []error{p.findFlavor(ctx), p.findImage(ctx), p.findZone(ctx)}
	if p.isPowerVC() && p.OpenStack.Ignition == v1beta1.OpenStackIgnitionGlance {
		errs = append(errs,
			platform.Invalid(optionsField+"ignition", "Hangar stores nothing in PowerVC's Glance",
				"remove it, and let the machines reach the ignition server"))
	}
	p.further = make([]network, len(p.servers.AdditionalPorts))
	for i, port := range p.servers.AdditionalPorts {
		p.further[i].ID = p.cluster.Made.NetworkID
		if port.Network != nil {
			var err error
			p.further[i], err = p.findNetwork(ctx, fmt.Sprintf("%sadditionalPorts[%d].network", specField, i), port.Network)
			errs = append(errs, err)
		}
	}
	return errs
}

func (p *pool) findFlavor(ctx context.Context) error {
	offered, err := all(ctx, "flavors", flavors.ListDetail(p.nova, nil), flavors.ExtractFlavors)
	if err != nil {
		return err
	}
	var names []string
	for _, f := range offered {
		names = append(names, f.Name)
		if f.Name == p.servers.Flavor || f.ID == p.servers.Flavor {
			p.flavor = f
			return nil
		}
	}
	return platform.Invalid(specField+"flavor", fmt.Sprintf("the project has no flavor %q", p.servers.Flavor), oneOf(names))
}

func (p *pool) findZone(ctx context.Context) error {
	want := p.servers.AvailabilityZone
	if want == "" {
		return nil
	}
	// This list can be read only as a whole.
	page, err := availabilityzones.List(p.nova).AllPages(ctx)
	if err != nil {
		return explain("listing availability zones", err)
	}
	offered, err := availabilityzones.ExtractAvailabilityZones(page)
	if err != nil {
		return err
	}
	var names []string
	for _, zone := range offered {
		names = append(names, zone.ZoneName)
		if zone.ZoneName == want {
			return nil
		}
	}
	return platform.Invalid(specField+"availabilityZone", fmt.Sprintf("Nova has no zone %q", want), oneOf(names))
}

func oneOf(names []string) string {
	const most = 20
	slices.Sort(names)
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return "name one of: " + strings.Join(names, ", ")
}

// template names all that a server cannot change once it is made. The release's own image counts as configuration.
func (p *pool) template() string {
	t := struct {
		Servers       *v1beta1.OpenStackNodePoolPlatform
		Policy, Image string
		Subnets       []string
		Properties    map[string]string `json:",omitempty"`
		RootVolume    int32             `json:",omitempty"`
	}{
		p.servers, p.policy(), cmp.Or(p.OpenStack.Image, &v1beta1.BootImage{}).SHA256, p.cluster.Made.SubnetIDs,
		p.OpenStack.ImageProperties, p.OpenStack.RootVolumeSize,
	}
	return platform.Digest(t)[:8]
}

func (p *pool) policy() string {
	return cmp.Or(p.OpenStack.ServerGroupPolicy, v1beta1.OpenStackDefaultGroup)
}

// Sync goes on past a failure.
func (p *pool) Sync(ctx context.Context, servers []platform.Server) (map[string]string, error) {
	floating, portErr := p.syncPorts(ctx, servers)
	_, groupErr := p.clearServerGroups(ctx, p.mine, p.groupNames(len(servers)))
	if p.isPowerVC() || p.image == nil && p.imageUnknown() {
		return floating, errors.Join(portErr, groupErr)
	}
	_, imageErr := p.releaseImages(ctx, p.imageName(), func(name string) bool {
		return !slices.ContainsFunc(servers, func(s platform.Server) bool { return s.Name == name && s.Joined })
	})
	return floating, errors.Join(portErr, groupErr, imageErr)
}
