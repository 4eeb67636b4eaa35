package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsbinding"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsecurity"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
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

// refusesPairs reports whether a network is another project's, where Neutron's usual policy allows no address pairs. It
// asks for a port that cannot be made, since Neutron applies its policy before it looks for the subnet.
func (p *project) refusesPairs(ctx context.Context, n network) (bool, error) {
	if !n.secured() || n.ProjectID == p.projectID {
		return false, nil
	}
	err := ports.Create(ctx, p.neutron, ports.CreateOpts{
		NetworkID:           n.ID,
		FixedIPs:            []ports.IP{{SubnetID: uuid.NewString()}},
		AllowedAddressPairs: pairsOf(cidrs.Strings(p.cluster.Networks.Pods)),
	}).Err
	switch {
	case gophercloud.ResponseCodeIs(err, http.StatusForbidden):
		return true, nil
	case isGone(err), gophercloud.ResponseCodeIs(err, http.StatusBadRequest):
		return false, nil
	case gophercloud.ResponseCodeIs(err, http.StatusConflict):
		return p.cluster.Made.FiltersSources, nil // the quota of ports is used up
	}
	return false, explain("asking whether the network allows address pairs", err)
}

func (p *pool) portRequests(machine string) []ports.CreateOptsBuilder {
	made := &p.cluster.Made
	requests := []ports.CreateOptsBuilder{ports.CreateOpts{
		Name:                portName(machine, 0),
		Description:         p.mine.sign(""),
		NetworkID:           made.NetworkID,
		FixedIPs:            inSubnets(made),
		SecurityGroups:      groupsOf(made),
		AllowedAddressPairs: pairsOf(made.AllowedAddresses),
	}}
	for i, spec := range p.servers.AdditionalPorts {
		request := ports.CreateOpts{
			Name:        portName(machine, i+1),
			Description: p.mine.sign(spec.Description),
			NetworkID:   p.further[i].ID,
		}
		secured := p.further[i].secured()
		var security portsecurity.PortCreateOptsExt
		if policy := spec.PortSecurityPolicy; policy == "Enabled" || policy == "Disabled" {
			secured = policy == "Enabled"
			security.PortSecurityEnabled = &secured
		}
		if secured {
			request.SecurityGroups = groupsOf(made)
		}
		for _, pair := range spec.AllowedAddressPairs {
			request.AllowedAddressPairs = append(request.AllowedAddressPairs, ports.AddressPair{IPAddress: pair.IPAddress})
		}
		security.CreateOptsBuilder = request
		requests = append(requests, portsbinding.CreateOptsExt{VNICType: spec.VNICType, CreateOptsBuilder: security})
	}
	return requests
}

// makePorts tags each port with the template, so that those of a try under an earlier spec are not used.
func (p *pool) makePorts(ctx context.Context, machine string) ([]servers.Network, error) {
	templateTag := ownTagPrefix + "template-" + p.template()
	if err := p.deletePorts(ctx, machine, templateTag); err != nil {
		return nil, err
	}
	tagged := p.mine
	tagged.tags = append(slices.Clone(tagged.tags), templateTag)
	var attached []servers.Network
	for i, request := range p.portRequests(machine) {
		port, err := p.ports().ensure(ctx, tagged, portName(machine, i), func() (*ports.Port, error) {
			return ports.Create(ctx, p.neutron, request).Extract()
		})
		if err != nil {
			return nil, err
		}
		attached = append(attached, servers.Network{Port: port.ID})
	}
	return attached, nil
}

// deletePorts deletes those of a machine's that no server uses, unless they have the tag keep.
func (p *pool) deletePorts(ctx context.Context, machine, keep string) error {
	found, err := p.ports().of(ctx, p.mine, "")
	_, err = each(found, err, func(port ports.Port) error {
		if machineOf(port) != machine || slices.Contains(port.Tags, keep) {
			return nil
		}
		if port.DeviceID != "" && !p.serverIsGone(ctx, port.DeviceID) {
			return nil
		}
		return p.ports().delete(ctx, port)
	})
	return err
}

// syncPorts keeps each server's first port as the cluster's spec has it, and moves the pool's floating IP to where
// it is wanted.
func (p *pool) syncPorts(ctx context.Context, listed []platform.Server) (map[string]string, error) {
	found, err := p.ports().of(ctx, p.mine, "")
	if err != nil {
		return nil, err
	}
	var sshGroups []groups.SecGroup
	if !p.isPowerVC() {
		sshGroups, err = p.securityGroups().of(ctx, p.mine, "")
		if err != nil {
			return nil, err
		}
	}
	chosen, errs := p.chooseForSSH(listed)
	var open *ports.Port
	for _, port := range found {
		isFirst := func(s platform.Server) bool { return !s.Deleting && port.Name == portName(s.Name, 0) }
		if !slices.ContainsFunc(listed, isFirst) {
			continue
		}
		leave := sshGroups
		if machineOf(port) == chosen {
			open, leave = &port, nil
		}
		errs = errors.Join(errs, p.syncPort(ctx, port, leave))
	}
	if open == nil {
		_, ipErr := p.floatingIPs().clear(ctx, p.mine)
		_, groupErr := each(sshGroups, nil, func(g groups.SecGroup) error { return p.securityGroups().delete(ctx, g) })
		return nil, errors.Join(errs, ipErr, groupErr)
	}
	ip, err := p.openSSH(ctx, *open)
	return map[string]string{chosen: ip}, errors.Join(errs, err)
}

// syncPort takes a port out of some security groups, and gives it the cluster's allowed addresses.
func (p *pool) syncPort(ctx context.Context, port ports.Port, leave []groups.SecGroup) error {
	var change ports.UpdateOpts
	rest := slices.DeleteFunc(slices.Clone(port.SecurityGroups), func(id string) bool {
		return slices.ContainsFunc(leave, func(g groups.SecGroup) bool { return g.ID == id })
	})
	if len(rest) < len(port.SecurityGroups) {
		change.SecurityGroups = &rest
	}
	var allowed []string
	for _, pair := range port.AllowedAddressPairs {
		allowed = append(allowed, pair.IPAddress)
	}
	if made := p.cluster.Made; port.NetworkID == made.NetworkID && !sameSet(allowed, made.AllowedAddresses) {
		change.AllowedAddressPairs = new(pairsOf(made.AllowedAddresses))
	}
	if change == (ports.UpdateOpts{}) {
		return nil
	}
	return unlessGone("changing the port "+port.Name, ports.Update(ctx, p.neutron, port.ID, change).Err)
}

// serverIsGone keeps a server that Nova's list has left out from losing its port.
func (s *session) serverIsGone(ctx context.Context, id string) bool {
	var found server
	err := servers.Get(ctx, s.nova, id).ExtractInto(&found)
	return isGone(err) || strings.HasSuffix(found.Status, "DELETED")
}
