package openstack

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/mtu"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"k8s.io/apimachinery/pkg/util/sets"
)

// makeNetwork completes a layout that is Hangar's to make.
func (p *project) makeNetwork(ctx context.Context, l *layout) (err error) {
	size := int(*cmp.Or(p.spec.NetworkMTU, new(int32)))
	l.network, err = p.networks().ensure(ctx, p.own, p.name("network"), func() (*network, error) {
		made := &network{}
		return made, networks.Create(ctx, p.neutron, mtu.CreateOptsExt{
			CreateOptsBuilder: networks.CreateOpts{Name: p.name("network"), Description: p.own.sign("")}, MTU: size,
		}).ExtractInto(made)
	})
	if err == nil && size != 0 && size != l.network.MTU {
		err = explain("setting the network's MTU",
			networks.Update(ctx, p.neutron, l.network.ID, mtu.UpdateOptsExt{
				UpdateOptsBuilder: networks.UpdateOpts{}, MTU: size,
			}).Err)
	}
	for i, prefix := range l.ranges() {
		if err == nil {
			l.subnets[i], err = p.makeSubnet(ctx, l, prefix)
		}
	}
	if err != nil {
		return err
	}
	return p.route(ctx, l)
}

func (p *project) makeSubnet(ctx context.Context, l *layout, prefix netip.Prefix) (subnets.Subnet, error) {
	want := subnets.CreateOpts{
		Name:           p.name(prefix.String()),
		Description:    p.own.sign(""),
		NetworkID:      l.network.ID,
		CIDR:           prefix.String(),
		IPVersion:      gophercloud.IPv4,
		DNSNameservers: []string{},
	}
	if prefix.Addr().Is6() {
		// With SLAAC no port could be given an address of our choice.
		want.IPVersion = gophercloud.IPv6
		want.IPv6AddressMode = "dhcpv6-stateful"
		want.IPv6RAMode = "dhcpv6-stateful"
	}
	for _, spec := range p.spec.ManagedSubnets {
		for _, server := range spec.DNSNameservers {
			if address(server).Is6() == prefix.Addr().Is6() {
				want.DNSNameservers = append(want.DNSNameservers, address(server).String())
			}
		}
		for _, pool := range spec.AllocationPools {
			if prefix.Contains(address(pool.Start)) {
				want.AllocationPools = append(want.AllocationPools, subnets.AllocationPool{
					Start: address(pool.Start).String(), End: address(pool.End).String(),
				})
			}
		}
	}
	subnet, err := p.subnets().ensure(ctx, p.own, want.Name, func() (*subnets.Subnet, error) {
		return subnets.Create(ctx, p.neutron, want).Extract()
	})
	if err == nil && len(want.DNSNameservers) == 0 {
		want.DNSNameservers, err = p.usualNameservers(ctx, l, subnet)
	}
	if err == nil && (!slices.Equal(subnet.DNSNameservers, want.DNSNameservers) ||
		want.AllocationPools != nil && !sameSet(subnet.AllocationPools, want.AllocationPools)) {
		err = explain("changing "+p.subnets().title(subnet),
			subnets.Update(ctx, p.neutron, subnet.ID, subnets.UpdateOpts{
				DNSNameservers: &want.DNSNameservers, AllocationPools: want.AllocationPools,
			}).Err)
		subnet.DNSNameservers = want.DNSNameservers
	}
	return subnet, err
}

// usualNameservers are for a spec that names none: those that the subnet has, or else those of the external network.
func (p *project) usualNameservers(ctx context.Context, l *layout, own subnets.Subnet) ([]string, error) {
	if len(own.DNSNameservers) > 0 || l.external == "" {
		return own.DNSNameservers, nil
	}
	filter := subnets.ListOpts{NetworkID: l.external, IPVersion: own.IPVersion}
	outer, err := all(ctx, "the external network's subnets", subnets.List(p.neutron, filter), subnets.ExtractSubnets)
	for _, subnet := range outer {
		if len(subnet.DNSNameservers) > 0 {
			return subnet.DNSNameservers, nil
		}
	}
	return own.DNSNameservers, err
}

// route puts the subnets on the user's router or, where there is an external network, on one of the cluster's own.
func (p *project) route(ctx context.Context, l *layout) error {
	id := l.router
	gateway := &routers.GatewayInfo{NetworkID: l.external}
	if id == "" && l.external == "" {
		return nil
	}
	if id == "" {
		router, err := p.routers().ensure(ctx, p.own, p.name("router"), func() (*routers.Router, error) {
			return routers.Create(ctx, p.neutron, routers.CreateOpts{
				Name: p.name("router"), Description: p.own.sign(""), GatewayInfo: gateway,
			}).Extract()
		})
		id = router.ID
		if err == nil && router.GatewayInfo.NetworkID != l.external {
			err = explain("setting the router's gateway",
				routers.Update(ctx, p.neutron, id, routers.UpdateOpts{GatewayInfo: gateway}).Err)
		}
		if err != nil {
			return err
		}
	}
	for _, subnet := range l.subnets {
		on, err := p.routersOf(ctx, subnet)
		if err == nil && !slices.Contains(on, id) {
			err = explain("putting "+p.subnets().title(subnet)+" on its router",
				routers.AddInterface(ctx, p.neutron, id, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) routersOf(ctx context.Context, subnet subnets.Subnet) (ids []string, err error) {
	found, err := s.ports().search(ctx, ports.List(s.neutron, ports.ListOpts{NetworkID: subnet.NetworkID}))
	for _, port := range found {
		isInterface := strings.HasPrefix(port.DeviceOwner, "network:router_interface") ||
			port.DeviceOwner == "network:ha_router_replicated_interface"
		if isInterface && slices.ContainsFunc(port.FixedIPs, func(ip ports.IP) bool { return ip.SubnetID == subnet.ID }) {
			ids = append(ids, port.DeviceID)
		}
	}
	return ids, err
}

// unroute takes an owner's subnets off every router, the user's too.
func (s *session) unroute(ctx context.Context, o owner) (int, error) {
	found, err := s.subnets().of(ctx, o, "")
	return each(found, err, func(subnet subnets.Subnet) error {
		on, err := s.routersOf(ctx, subnet)
		_, err = each(on, err, func(id string) error {
			return unlessGone("taking "+s.subnets().title(subnet)+" off its router",
				routers.RemoveInterface(ctx, s.neutron, id, routers.RemoveInterfaceOpts{SubnetID: subnet.ID}).Err)
		})
		return err
	})
}

// address reads one that the spec's validation or the cloud has vouched for.
func address(text string) netip.Addr {
	parsed, _ := netip.ParseAddr(text)
	return parsed
}

func sameSet[T comparable](a, b []T) bool { return sets.New(a...).Equal(sets.New(b...)) }
