package openstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
)

// Check looks up all that the specs name, and sets what they need beside what is left of the project's quotas.
func (p *Platform) Check(
	ctx context.Context, cluster platform.Cluster, specs []platform.Pool,
) (ofCluster problem.List, ofPools []problem.List) {
	opened, err := p.open(ctx, cluster)
	if err != nil {
		return problems(specField+"identityRef", err), make([]problem.List, len(specs))
	}
	return opened.check(ctx, cluster, specs)
}

func (p *project) check(
	ctx context.Context, cluster platform.Cluster, specs []platform.Pool,
) (ofCluster problem.List, ofPools []problem.List) {
	ofPools = make([]problem.List, len(specs))
	l, err := p.findLayout(ctx)
	errs := []error{err}
	left, err := p.quotas(ctx)
	errs = append(errs, err)
	if cluster.Made.NetworkID == "" {
		for _, v := range p.vips() {
			if v.floating != "" {
				_, err := p.findFloating(ctx, v, "")
				errs = append(errs, err)
			}
		}
		errs = append(errs, left.take("spec.platform.openstack", "the cluster", p.needs(l)))
	}
	for i, spec := range specs {
		pool := p.pool(spec)
		found := pool.lookUp(ctx)
		needs, err := pool.needs(ctx)
		ofPools[i] = problems("spec.platform.openstack", append(found, err, left.take("spec.replicas", "the pool", needs))...)
	}
	return problems("spec.platform.openstack", errs...), ofPools
}

// problems puts under a field those errors that name none.
func problems(field string, errs ...error) (list problem.List) {
	for _, err := range errs {
		if named, ok := errors.AsType[problem.Problem](err); ok {
			list = append(list, named)
		} else if err != nil {
			list.Add(field, err.Error(), "")
		}
	}
	return list
}

// amounts are by what is counted.
type amounts map[string]int

const (
	countServers, countCores, countMemory, countServerGroups, countMembers = "servers", "cores", "MiB of memory", "server groups", "members of its server group"
	countNetworks, countSubnets, countRouters, countPorts                  = "networks", "subnets", "routers", "ports"
	countGroups, countRules, countFloating                                 = "security groups", "security group rules", "floating IPs"

	// egressRules come with each new group.
	egressRules = 2
)

// quotas returns what is left of each that has a limit.
func (s *session) quotas(ctx context.Context) (amounts, error) {
	left := amounts{}
	note := func(what string, limit, used int) {
		if limit >= 0 {
			left[what] = max(limit-used, 0)
		}
	}
	nova, novaErr := limits.Get(ctx, s.nova, nil).Extract()
	if novaErr == nil {
		a := nova.Absolute
		note(countServers, a.MaxTotalInstances, a.TotalInstancesUsed)
		note(countCores, a.MaxTotalCores, a.TotalCoresUsed)
		note(countMemory, a.MaxTotalRAMSize, a.TotalRAMUsed)
		note(countServerGroups, a.MaxServerGroups, a.TotalServerGroupsUsed)
		note(countMembers, a.MaxServerGroupMembers, 0)
	}
	neutron, err := quotas.GetDetail(ctx, s.neutron, s.projectID).Extract()
	if err == nil {
		for what, q := range map[string]quotas.QuotaDetail{
			countNetworks: neutron.Network,
			countSubnets:  neutron.Subnet,
			countRouters:  neutron.Router,
			countPorts:    neutron.Port,
			countGroups:   neutron.SecurityGroup,
			countRules:    neutron.SecurityGroupRule,
			countFloating: neutron.FloatingIP,
		} {
			// A Neutron without some kind reports nothing of it.
			if q != (quotas.QuotaDetail{}) || what == countFloating {
				note(what, q.Limit, q.Used+q.Reserved)
			}
		}
	}
	return left, errors.Join(explain("reading Nova's quotas", novaErr), unlessGone("reading Neutron's quotas", err))
}

// take uses up some of what is left, and says of what there is too little.
func (left amounts) take(field, who string, needs amounts) error {
	var short []string
	for _, what := range slices.Sorted(maps.Keys(needs)) {
		have, limited := left[what]
		if limited && needs[what] > have {
			short = append(short, fmt.Sprintf("%d %s, of which %d are left", needs[what], what, have))
		}
		if limited && what != countMembers {
			left[what] = max(have-needs[what], 0)
		}
	}
	if short == nil {
		return nil
	}
	return platform.Invalid(field, "the project's quota is too small: "+who+" needs "+strings.Join(short, "; "), quotaFix)
}

func (p *project) needs(l layout) amounts {
	needs := amounts{}
	if l.managed() {
		needs[countNetworks] = 1
		needs[countSubnets] = len(l.subnets)
		needs[countPorts] = len(l.subnets)
		if l.router == "" && l.external != "" {
			needs[countRouters] = 1
		}
	}
	if l.network.secured() && !p.isPowerVC() {
		needs[countGroups] = 1
		needs[countRules] = len(p.workerRules(l.ranges())) + egressRules
	}
	for _, v := range p.vips() {
		if v.wanted() {
			needs[countPorts]++
		}
	}
	return needs
}

// needs leaves out what a pool of this name has already, so that the specs of a running cluster can be checked again.
func (p *pool) needs(ctx context.Context) (amounts, error) {
	have, err := p.listServers(ctx, servers.ListOpts{}, func(s server) bool {
		return strings.HasPrefix(s.Metadata[ownerKey], "Made by Hangar for "+p.mine.who+" ")
	})
	n := max(p.Size-len(have), 0)
	needs := amounts{
		countServers: n,
		countCores:   n * p.flavor.VCPUs,
		countMemory:  n * p.flavor.RAM,
		countPorts:   n * (1 + len(p.servers.AdditionalPorts)),
	}
	if p.policy() != v1beta1.OpenStackNoServerGroup && len(have) == 0 {
		needs[countServerGroups] = 1
		if !p.isSoft() {
			needs[countMembers] = p.Size
		}
	}
	if want := p.OpenStack.FloatingIP; want != nil && len(have) == 0 {
		needs[countFloating] = 1
		needs[countGroups] = 1
		needs[countRules] = max(len(want.SSHFrom), 1) + egressRules
	}
	return needs, err
}
