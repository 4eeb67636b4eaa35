package openstack

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/platform"
)

// A vip is a port that belongs to no server and holds addresses at which any machine may answer.
type vip struct {
	role, field string
	addresses   []string
	// floating is the user's floating IP for it, or "".
	floating, floatingField string
}

func (v vip) wanted() bool { return len(v.addresses) > 0 || v.floating != "" }

func (v vip) isAt(port ports.Port) bool {
	return slices.ContainsFunc(port.FixedIPs, func(ip ports.IP) bool {
		return slices.ContainsFunc(v.addresses, func(text string) bool { return address(text) == address(ip.IPAddress) })
	})
}

func (p *project) vips() []vip {
	o := p.cluster.OpenStack
	if o.LoadBalancer == v1beta1.OpenStackUserManaged {
		return []vip{{role: "api"}, {role: "ingress"}}
	}
	return []vip{
		{"api", optionsField + "apiVIPs", o.APIVIPs, o.APIFloatingIP, optionsField + "apiFloatingIP"},
		{"ingress", optionsField + "ingressVIPs", o.IngressVIPs, p.spec.IngressFloatingIP, specField + "ingressFloatingIP"},
	}
}

// A port of the user's gets the first of these tags, which is no owner's mark. The second, with an address
// after it, records a floating IP that Hangar attached, and so has to detach.
func (p *project) borrowedTag() string { return p.own.mark() + "-vip" }
func (p *project) attachedTag() string { return p.own.mark() + "-fip-" }
func (p *project) isLoan(tag string) bool {
	return tag == p.borrowedTag() || strings.HasPrefix(tag, p.attachedTag())
}

func (p *project) checkVIPs(l layout) error {
	for _, v := range p.vips() {
		for _, text := range v.addresses {
			if !slices.ContainsFunc(l.ranges(), func(prefix netip.Prefix) bool { return prefix.Contains(address(text)) }) {
				return platform.Invalid(v.field, text+" is in no subnet of the machines",
					"choose an address in "+cidrs.Join(l.ranges()))
			}
		}
	}
	return nil
}

// claimPorts tags the ports that the user has made at the VIPs, and gives back those that are no longer at one.
func (p *project) claimPorts(ctx context.Context, networkID string) error {
	found, err := p.ports().search(ctx, p.ports().list(""))
	_, err = each(found, err, func(port ports.Port) error {
		i := slices.IndexFunc(p.vips(), func(v vip) bool { return port.NetworkID == networkID && v.isAt(port) })
		others := func(tag string) bool { return strings.HasPrefix(tag, ownTagPrefix) && !p.isLoan(tag) }
		switch {
		case i < 0:
			return p.giveBack(ctx, port)
		case p.own.has(p.ports().head(port)) && strings.HasSuffix(port.Name, "-port"):
			return nil
		case strings.HasPrefix(port.DeviceOwner, "compute:"), strings.HasPrefix(port.DeviceOwner, "network:"), slices.ContainsFunc(port.Tags, others):
			return platform.Invalid(p.vips()[i].field,
				p.ports().title(port)+" has that address, for a device or another cluster",
				"choose a free address, outside the subnet's allocation pools")
		}
		return p.ports().retag(ctx, port, []string{p.borrowedTag()}, nil)
	})
	return err
}

// giveBack leaves a port as Hangar found it, if it is one that it borrowed.
func (p *project) giveBack(ctx context.Context, port ports.Port) error {
	if !slices.Contains(port.Tags, p.borrowedTag()) {
		return nil
	}
	if err := p.attach(ctx, port, vip{}); err != nil {
		return err
	}
	return p.ports().retag(ctx, port, nil, p.isLoan)
}

func (p *project) provisionVIPs(ctx context.Context, made *v1beta1.Infrastructure) (errs error) {
	found, err := p.ports().search(ctx, p.ports().list(""))
	if err != nil {
		return err
	}
	for _, v := range p.vips() {
		name := p.name(v.role + "-port")
		borrowed := slices.IndexFunc(found, func(port ports.Port) bool {
			return slices.Contains(port.Tags, p.borrowedTag()) && v.isAt(port)
		})
		for _, port := range found {
			if port.Name == name && p.own.has(p.ports().head(port)) &&
				(!v.wanted() || borrowed >= 0 || port.NetworkID != made.NetworkID) {
				errs = errors.Join(errs, p.ports().delete(ctx, port))
			}
		}
		var port ports.Port
		switch {
		case borrowed >= 0:
			port = found[borrowed]
		case !v.wanted():
			continue
		default:
			port, err = p.vipPort(ctx, name, v, made)
			if err != nil {
				return errors.Join(errs, err)
			}
		}
		if v.role == "api" {
			made.APIVIPs = addressesOf(port)
		} else {
			made.IngressVIPs = addressesOf(port)
		}
		if made.AllowedAddresses != nil {
			made.AllowedAddresses = append(made.AllowedAddresses, addressesOf(port)...)
		}
		errs = errors.Join(errs, p.attach(ctx, port, v))
	}
	return errs
}

func (p *project) vipPort(ctx context.Context, name string, v vip, made *v1beta1.Infrastructure) (ports.Port, error) {
	// ports.IP would send an empty subnet along.
	type fixed struct {
		Address string `json:"ip_address"`
	}
	var at []fixed
	var want []string
	for _, text := range v.addresses {
		at = append(at, fixed{text})
		want = append(want, address(text).String())
	}
	port, err := p.ports().ensure(ctx, p.own, name, func() (*ports.Port, error) {
		request := ports.CreateOpts{
			Name:           name,
			Description:    p.own.sign(""),
			NetworkID:      made.NetworkID,
			FixedIPs:       at,
			SecurityGroups: groupsOf(made),
		}
		if at == nil {
			request.FixedIPs = inSubnets(made)
		}
		return ports.Create(ctx, p.neutron, request).Extract()
	})
	if err != nil || at == nil || sameSet(addressesOf(port), want) {
		return port, err
	}
	if err := p.attach(ctx, port, vip{}); err != nil {
		return port, err
	}
	moved, err := ports.Update(ctx, p.neutron, port.ID, ports.UpdateOpts{FixedIPs: at}).Extract()
	if err != nil {
		return port, explain("moving the port "+name, err)
	}
	return *moved, nil
}

func addressesOf(port ports.Port) (addresses []string) {
	for _, ip := range port.FixedIPs {
		addresses = append(addresses, ip.IPAddress)
	}
	slices.Sort(addresses)
	return addresses
}

// findFloating returns the user's floating IP, unless it leads somewhere other than to the VIP.
func (p *project) findFloating(ctx context.Context, v vip, portID string) (floatingips.FloatingIP, error) {
	found, err := p.floatingIPs().search(ctx,
		floatingips.List(p.neutron, floatingips.ListOpts{ProjectID: p.projectID, FloatingIP: v.floating}))
	if err == nil && len(found) == 0 {
		return floatingips.FloatingIP{}, platform.Invalid(v.floatingField, "the project has no floating IP "+v.floating,
			"make one with `openstack floating ip create NETWORK`, and name that")
	}
	ip, err := one(found, err, v.floatingField, "floating IP "+v.floating)
	if err == nil && ip.PortID != "" && ip.PortID != portID && (portID != "" || !slices.Contains(v.addresses, ip.FixedIP)) {
		err = platform.Invalid(v.floatingField, fmt.Sprintf("%s leads to %s already", v.floating, ip.FixedIP),
			"detach it, or name a free one")
	}
	return ip, err
}

// attach has a VIP's floating IP lead to a port, in place of any that Hangar attached before.
func (p *project) attach(ctx context.Context, port ports.Port, v vip) error {
	record := p.attachedTag() + v.floating
	stale := func(tag string) bool { return strings.HasPrefix(tag, p.attachedTag()) && tag != record }
	if slices.ContainsFunc(port.Tags, stale) {
		found, err := p.floatingIPs().search(ctx, floatingips.List(p.neutron, floatingips.ListOpts{PortID: port.ID}))
		if _, err := each(found, err, func(ip floatingips.FloatingIP) error {
			if tag := p.attachedTag() + ip.FloatingIP; ip.PortID != port.ID || !stale(tag) || !slices.Contains(port.Tags, tag) {
				return nil
			}
			return unlessGone("detaching "+ip.FloatingIP,
				floatingips.Update(ctx, p.neutron, ip.ID, floatingips.UpdateOpts{PortID: new("")}).Err)
		}); err != nil {
			return err
		}
	}
	// A port that has just been made lacks its marks here.
	var keep []string
	if p.own.has(p.ports().head(port)) {
		keep = p.own.allTags()
		port.Tags = append(port.Tags, keep...)
	}
	if v.floating == "" {
		return p.ports().retag(ctx, port, keep, stale)
	}
	ip, err := p.findFloating(ctx, v, port.ID)
	if err != nil || ip.PortID == port.ID {
		return errors.Join(err, p.ports().retag(ctx, port, keep, stale))
	}
	if err := p.ports().retag(ctx, port, append(keep, record), stale); err != nil {
		return err
	}
	return explain("attaching "+v.floating,
		floatingips.Update(ctx, p.neutron, ip.ID, floatingips.UpdateOpts{PortID: &port.ID}).Err)
}
