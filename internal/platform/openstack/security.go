package openstack

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A rule lets something in.
type rule struct {
	ipv6 bool
	// protocol is "" for all, and the ports are 0 for all.
	protocol    string
	first, last int
	// from is a range, or "" for anywhere. peers stands for the group's own members instead.
	from  string
	peers bool
}

// ruleMark tells Hangar's rules from those that people add, which stay.
const ruleMark = "Kept by Hangar"

// workerRules opens everything between nodes and pods, so that any CNI works. No rule is for the control
// plane, which reaches nodes only through the tunnel that they open.
func (p *project) workerRules(machines []netip.Prefix) (want []rule) {
	for _, prefix := range machines {
		v6 := prefix.Addr().Is6()
		near := prefix.String()
		icmp := "icmp"
		if v6 {
			icmp = "ipv6-icmp"
		}
		want = append(want,
			rule{ipv6: v6, peers: true},
			rule{ipv6: v6, protocol: icmp},
			rule{v6, "tcp", 80, 80, "", false}, rule{v6, "tcp", 443, 443, "", false},
			rule{v6, "tcp", 22, 22, near, false}, rule{v6, "tcp", 1936, 1936, near, false},
			rule{v6, "tcp", 30000, 32767, near, false}, rule{v6, "udp", 30000, 32767, near, false},
		)
		if len(p.cluster.OpenStack.APIVIPs) > 0 {
			want = append(want, rule{v6, "tcp", 6443, 6443, "", false})
		}
	}
	for _, prefix := range p.cluster.Networks.Pods {
		want = append(want, rule{ipv6: prefix.Addr().Is6(), from: prefix.String()})
	}
	return want
}

// securityGroup returns the ID of a group that has some rules.
func (s *session) securityGroup(ctx context.Context, o owner, name string, want []rule) (string, error) {
	group, err := s.securityGroups().ensure(ctx, o, name, func() (*groups.SecGroup, error) {
		return groups.Create(ctx, s.neutron, groups.CreateOpts{Name: name, Description: o.sign("")}).Extract()
	})
	if err != nil {
		return "", err
	}
	missing := sets.New(want...)
	for _, r := range group.Rules {
		have := rule{
			r.EtherType == string(rules.EtherType6), r.Protocol, r.PortRangeMin, r.PortRangeMax,
			anywhereAsNone(r.RemoteIPPrefix), r.RemoteGroupID == group.ID,
		}
		if r.Direction == string(rules.DirIngress) && slices.Contains(want, have) &&
			(have.peers || r.RemoteGroupID+r.RemoteAddressGroupID == "") {
			missing.Delete(have)
		} else if r.Description == ruleMark {
			err = errors.Join(err, unlessGone("deleting a rule of "+name, rules.Delete(ctx, s.neutron, r.ID).Err))
		}
	}
	var requests []rules.CreateOpts
	for r := range missing {
		request := rules.CreateOpts{
			SecGroupID:     group.ID,
			Description:    ruleMark,
			Direction:      rules.DirIngress,
			EtherType:      rules.EtherType4,
			Protocol:       rules.RuleProtocol(r.protocol),
			PortRangeMin:   r.first,
			PortRangeMax:   r.last,
			RemoteIPPrefix: r.from,
		}
		if r.ipv6 {
			request.EtherType = rules.EtherType6
		}
		if r.peers {
			request.RemoteGroupID = group.ID
		}
		requests = append(requests, request)
	}
	if len(requests) > 0 {
		err = errors.Join(err, explain("adding rules to "+name, rules.CreateBulk(ctx, s.neutron, requests).Err))
	}
	return group.ID, err
}

func anywhereAsNone(prefix string) string {
	if strings.HasSuffix(prefix, "/0") {
		return ""
	}
	return prefix
}
