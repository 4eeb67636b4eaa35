package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsbinding"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsecurity"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// portName numbers a machine's ports. The first is on the cluster's network.
func portName(machine string, n int) string { return fmt.Sprint(machine, "-", n) }

func machineOf(port ports.Port) string { return port.Name[:max(strings.LastIndex(port.Name, "-"), 0)] }

func inSubnets(made *v1beta1.Infrastructure) (fixed []ports.IP) {
	for _, id := range made.SubnetIDs {
		fixed = append(fixed, ports.IP{SubnetID: id})
	}
	return fixed
}

// groupsOf is nil where the cluster has no security group, which leaves the choice to Neutron.
func groupsOf(made *v1beta1.Infrastructure) *[]string {
	if made.SecurityGroupID == "" {
		return nil
	}
	return &[]string{made.SecurityGroupID}
}

func pairsOf(addresses []string) []ports.AddressPair {
	pairs := []ports.AddressPair{}
	for _, text := range addresses {
		pairs = append(pairs, ports.AddressPair{IPAddress: text})
	}
	return pairs
}

func (p *pool) makePorts(ctx context.Context, machine string) (attached []servers.Network, err error) {
	made := &p.cluster.Made
	requests := []ports.CreateOptsBuilder{ports.CreateOpts{
		Name: portName(machine, 0), Description: p.mine.sign(""), NetworkID: made.NetworkID, FixedIPs: inSubnets(made), SecurityGroups: groupsOf(made), AllowedAddressPairs: pairsOf(made.AllowedAddresses),
	}}
	for i, spec := range p.servers.AdditionalPorts {
		request := ports.CreateOpts{Name: portName(machine, i+1), Description: p.mine.sign(spec.Description), NetworkID: p.further[i].ID}
		secured := map[string]*bool{"Enabled": new(true), "Disabled": new(false)}[spec.PortSecurityPolicy]
		if *cmp.Or(secured, new(p.further[i].secured())) {
			request.SecurityGroups = groupsOf(made)
		}
		for _, pair := range spec.AllowedAddressPairs {
			request.AllowedAddressPairs = append(request.AllowedAddressPairs, ports.AddressPair{IPAddress: pair.IPAddress})
		}
		requests = append(requests, portsbinding.CreateOptsExt{VNICType: spec.VNICType, CreateOptsBuilder: portsecurity.PortCreateOptsExt{PortSecurityEnabled: secured, CreateOptsBuilder: request}})
	}
	for i, request := range requests {
		port, err := p.ports().ensure(ctx, p.mine, portName(machine, i), func() (*ports.Port, error) { return ports.Create(ctx, p.neutron, request).Extract() })
		if err != nil {
			return nil, err
		}
		attached = append(attached, servers.Network{Port: port.ID})
	}
	return attached, nil
}

// tendPorts deletes those whose machine is gone or never came, keeps the others as the cluster's spec has them,
// and moves the pool's floating IP to where it is wanted.
func (p *pool) tendPorts(ctx context.Context, machines []platform.Machine) (floating map[string]string, errs error) {
	found, portErr := p.ports().of(ctx, p.mine, "")
	var old []groups.SecGroup
	var groupErr error
	if !p.isPowerVC() {
		old, groupErr = p.securityGroups().of(ctx, p.mine, "")
	}
	if err := cmp.Or(portErr, groupErr); err != nil {
		return nil, err
	}
	chosen, errs := p.chooseForSSH(machines)
	var open *ports.Port
	for _, port := range found {
		i, change := slices.IndexFunc(machines, func(m platform.Machine) bool { return m.Name == machineOf(port) }), ports.UpdateOpts{}
		switch {
		case i < 0 && port.DeviceID != "" && !p.serverIsGone(ctx, port.DeviceID):
			continue
		case i < 0:
			errs = errors.Join(errs, p.ports().delete(ctx, port))
			continue
		case machines[i].Deleting || port.Name != portName(machines[i].Name, 0):
			continue
		case machines[i].Name == chosen:
			open = &port
		default:
			if rest := slices.DeleteFunc(slices.Clone(port.SecurityGroups), func(id string) bool {
				return slices.ContainsFunc(old, func(g groups.SecGroup) bool { return g.ID == id })
			}); len(rest) < len(port.SecurityGroups) {
				change.SecurityGroups = &rest
			}
		}
		var allowed []string
		for _, pair := range port.AllowedAddressPairs {
			allowed = append(allowed, pair.IPAddress)
		}
		if made := p.cluster.Made; port.NetworkID == made.NetworkID && !sameSet(allowed, made.AllowedAddresses) {
			change.AllowedAddressPairs = new(pairsOf(made.AllowedAddresses))
		}
		if change != (ports.UpdateOpts{}) {
			errs = errors.Join(errs, unlessGone("changing the port "+port.Name, ports.Update(ctx, p.neutron, port.ID, change).Err))
		}
	}
	if open == nil {
		_, ipErr := p.floatingIPs().clear(ctx, p.mine)
		_, groupErr := each(old, nil, func(g groups.SecGroup) error { return p.securityGroups().delete(ctx, g) })
		return nil, errors.Join(errs, ipErr, groupErr)
	}
	ip, err := p.openSSH(ctx, *open)
	return map[string]string{chosen: ip}, errors.Join(errs, err)
}

// serverIsGone keeps a server that Nova's list has left out from losing its port.
func (s *session) serverIsGone(ctx context.Context, id string) bool {
	var found server
	err := servers.Get(ctx, s.nova, id).ExtractInto(&found)
	return isGone(err) || strings.HasSuffix(found.Status, "DELETED")
}
