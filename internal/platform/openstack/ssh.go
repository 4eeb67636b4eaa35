package openstack

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/hangar-project/hangar/internal/platform"
)

const floatingField = optionsField + "floatingIP"

// chooseForSSH names the machine that is to have the pool's floating IP, or none.
func (p *pool) chooseForSSH(servers []platform.Server) (string, error) {
	want := p.OpenStack.FloatingIP
	if want == nil {
		return "", nil
	}
	if p.cluster.Made.ExternalNetworkID == "" {
		return "", platform.Invalid(floatingField, "the cluster has no external network",
			"name one in its "+specField+"externalNetwork")
	}
	for _, m := range servers {
		if !m.Deleting && (m.Name == want.Machine || want.Machine == "" && !m.Leaving && m.Fault == "") {
			return m.Name, nil
		}
	}
	if want.Machine != "" {
		return "", platform.Invalid(floatingField+".machine", "the pool has no machine "+want.Machine,
			"name one that `hangar get machines` lists, or none for the oldest")
	}
	return "", nil
}

// openSSH returns the floating IP that then leads to a port.
func (p *pool) openSSH(ctx context.Context, port ports.Port) (string, error) {
	if p.cluster.Made.SecurityGroupID != "" {
		var want []rule
		for _, from := range p.OpenStack.FloatingIP.SSHFrom {
			want = append(want, rule{protocol: "tcp", first: 22, last: 22, from: anywhereAsNone(string(from))})
		}
		if want == nil {
			want = []rule{{protocol: "tcp", first: 22, last: 22}}
		}
		id, err := p.securityGroup(ctx, p.mine, p.name(p.Name+"-ssh"), want)
		if err == nil && !slices.Contains(port.SecurityGroups, id) {
			err = explain("changing the port "+port.Name,
				ports.Update(ctx, p.neutron, port.ID, ports.UpdateOpts{
					SecurityGroups: new(append(port.SecurityGroups, id)),
				}).Err)
		}
		if err != nil {
			return "", err
		}
	}
	ip, err := p.floatingIPs().ensure(ctx, p.mine, "", func() (*floatingips.FloatingIP, error) {
		return floatingips.Create(ctx, p.neutron, floatingips.CreateOpts{
			Description: p.mine.sign(""), FloatingNetworkID: p.cluster.Made.ExternalNetworkID, PortID: port.ID,
		}).Extract()
	})
	if err == nil && ip.PortID != port.ID {
		err = explain("moving "+ip.FloatingIP,
			floatingips.Update(ctx, p.neutron, ip.ID, floatingips.UpdateOpts{PortID: &port.ID}).Err)
	}
	return ip.FloatingIP, err
}
