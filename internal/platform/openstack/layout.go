package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// A layout is where a cluster's machines lie. Until Hangar has made them, its network and subnets have no IDs.
type layout struct {
	network network
	subnets []subnets.Subnet
	// external and router, which is the user's, are IDs, or "".
	external, router string
}

func (l layout) managed() bool { return l.network.ID == "" }

func (l layout) ranges() (ranges []netip.Prefix) {
	for _, subnet := range l.subnets {
		if prefix, err := netip.ParsePrefix(subnet.CIDR); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// findLayout looks up all that the spec names, and makes nothing.
func (p *project) findLayout(ctx context.Context) (l layout, err error) {
	gateway := ""
	if bringsOwnSubnets(p.spec) {
		err = p.findOwnNetwork(ctx, &l)
	} else {
		for _, prefix := range managedRanges(p.cluster.Networks) {
			l.subnets = append(l.subnets, subnets.Subnet{CIDR: prefix.String()})
		}
		if p.spec.Router != nil {
			var router routers.Router
			router, err = p.findRouter(ctx)
			l.router, gateway = router.ID, router.GatewayInfo.NetworkID
		}
	}
	if err != nil {
		return l, err
	}
	l.external, err = p.findExternal(ctx, gateway, l.managed() && l.router == "")
	if err != nil {
		return l, err
	}
	return l, p.checkVIPs(l)
}

// query has the fields that Neutron's searches share.
func query(id string, filter *v1beta1.OpenStackFilter) (networks.ListOpts, string) {
	f := cmp.Or(filter, &v1beta1.OpenStackFilter{})
	join := func(tags []string) string { return strings.Join(tags, ",") }
	what := "that the filter matches"
	if text := cmp.Or(id, f.Name); text != "" {
		what = strconv.Quote(text)
	}
	return networks.ListOpts{
		ID:          id,
		Name:        f.Name,
		Description: f.Description,
		ProjectID:   f.ProjectID,
		Tags:        join(f.Tags),
		TagsAny:     join(f.TagsAny),
		NotTags:     join(f.NotTags),
		NotTagsAny:  join(f.NotTagsAny),
	}, what
}

func (s *session) findNetwork(ctx context.Context, field string, ref *v1beta1.OpenStackResource) (network, error) {
	q, what := query(ref.ID, ref.Filter)
	found, err := s.networks().search(ctx, networks.List(s.neutron, q))
	return one(found, err, field, "network "+what)
}

func (p *project) findRouter(ctx context.Context) (routers.Router, error) {
	q, what := query(p.spec.Router.ID, p.spec.Router.Filter)
	found, err := p.routers().search(ctx, routers.List(p.neutron, routers.ListOpts{
		ID:          q.ID,
		Name:        q.Name,
		Description: q.Description,
		ProjectID:   q.ProjectID,
		Tags:        q.Tags,
		TagsAny:     q.TagsAny,
		NotTags:     q.NotTags,
		NotTagsAny:  q.NotTagsAny,
	}))
	return one(found, err, specField+"router", "router "+what)
}

// findExternal takes the spec's, else that of the user's router, else the one in use, else the only one.
func (p *project) findExternal(ctx context.Context, gateway string, needed bool) (string, error) {
	const field = specField + "externalNetwork"
	ref := cmp.Or(p.spec.ExternalNetwork, &v1beta1.OpenStackResource{})
	if off := p.spec.DisableExternalNetwork; off != nil && *off {
		return "", nil
	}
	if known := cmp.Or(gateway, p.cluster.Made.ExternalNetworkID); known != "" && p.spec.ExternalNetwork == nil {
		return known, nil
	}
	q, what := query(ref.ID, ref.Filter)
	found, err := p.networks().search(ctx,
		networks.List(p.neutron, external.ListOptsExt{ListOptsBuilder: q, External: new(true)}))
	switch {
	case err != nil || p.spec.ExternalNetwork != nil || len(found) == 1:
		only, err := one(found, err, field, "external network "+what)
		return only.ID, err
	case needed:
		return "", platform.Invalid(field,
			fmt.Sprintf("the project has %d external networks, and none is named", len(found)),
			"name one, as with --openstack-external-network-id, or set disableExternalNetwork")
	}
	return "", nil
}

func (p *project) findOwnNetwork(ctx context.Context, l *layout) (err error) {
	if p.spec.Network != nil {
		l.network, err = p.findNetwork(ctx, specField+"network", p.spec.Network)
		if err != nil {
			return err
		}
	}
	for i, ref := range p.spec.Subnets {
		f := cmp.Or(ref.Filter, &v1beta1.OpenStackSubnetFilter{})
		q, what := query(ref.ID, &f.OpenStackFilter)
		found, err := p.subnets().search(ctx, subnets.List(p.neutron, subnets.ListOpts{
			ID:              q.ID,
			Name:            q.Name,
			Description:     q.Description,
			ProjectID:       q.ProjectID,
			Tags:            q.Tags,
			TagsAny:         q.TagsAny,
			NotTags:         q.NotTags,
			NotTagsAny:      q.NotTagsAny,
			NetworkID:       l.network.ID,
			CIDR:            f.CIDR,
			GatewayIP:       f.GatewayIP,
			IPVersion:       int(f.IPVersion),
			IPv6AddressMode: f.IPv6AddressMode,
			IPv6RAMode:      f.IPv6RAMode,
		}))
		if l.network.ID != "" {
			what += " on the network " + l.network.Name
		}
		subnet, err := one(found, err, fmt.Sprintf("%ssubnets[%d]", specField, i), "subnet "+what)
		l.subnets = append(l.subnets, subnet)
		if err == nil && l.network.ID == "" {
			l.network, err = p.findNetwork(ctx, specField+"subnets", &v1beta1.OpenStackResource{ID: subnet.NetworkID})
		}
		if err != nil {
			return err
		}
	}
	if len(l.subnets) == 0 {
		onNetwork := subnets.ListOpts{NetworkID: l.network.ID, SortKey: "ip_version", SortDir: "asc"}
		l.subnets, err = p.subnets().search(ctx, subnets.List(p.neutron, onNetwork))
		if err != nil {
			return err
		}
	}
	if n := len(l.subnets); n == 0 || n > 2 || n == 2 && l.subnets[0].IPVersion == l.subnets[1].IPVersion {
		return platform.Invalid(specField+"subnets",
			fmt.Sprintf("machines need one subnet, or one of each IP family, and have %d on the network %s", n, l.network.Name),
			"name them here")
	}
	for _, prefix := range l.ranges() {
		if slices.ContainsFunc(slices.Concat(p.cluster.Networks.Pods, p.cluster.Networks.Services), prefix.Overlaps) {
			return platform.Invalid(specField+"subnets",
				fmt.Sprintf("the subnet %s overlaps the range of pods or of Services", prefix),
				"choose another subnet, or other ranges in spec.networking")
		}
	}
	return nil
}
