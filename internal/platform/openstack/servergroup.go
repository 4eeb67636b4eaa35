package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// groupName bears the marks, since a server group has neither tags nor a description. A policy cannot
// be changed, so another one makes another group. n counts the groups of a pool that has outgrown its first.
func (p *pool) groupName(n int) string {
	role := p.Name + "-" + p.policy()
	if n > 0 {
		role = fmt.Sprint(n, "-", role)
	}
	return p.mine.sign(p.name(role))
}

// groupNames are all that some servers, and one more, could need.
func (p *pool) groupNames(servers int) (names []string) {
	for n := range servers + 1 {
		names = append(names, p.groupName(n))
	}
	return names
}

// isSoft reports whether the policy is only a wish, which servers of different groups may break.
func (p *pool) isSoft() bool { return strings.HasPrefix(p.policy(), "soft-") }

// groupWithRoom returns the ID of the group for a new server, or "". Nova's quota allows a group 10 members by default,
// which a surge passes even where the pool does not.
func (p *pool) groupWithRoom(ctx context.Context) (string, error) {
	quota := -1
	if p.isSoft() {
		nova, err := limits.Get(ctx, p.nova, nil).Extract()
		if err != nil {
			return "", explain("reading Nova's quotas", err)
		}
		quota = nova.Absolute.MaxServerGroupMembers
	}
	for n := 0; ; n++ {
		group, err := p.serverGroup(ctx, n)
		if err != nil || quota <= 0 || len(group.Members) < quota {
			return group.ID, err
		}
	}
}

// serverGroups returns an owner's, the fullest first.
func (s *session) serverGroups(ctx context.Context, o owner) ([]servergroups.ServerGroup, error) {
	// With a limit, the first page would pass for all.
	found, err := all(ctx, "server groups", servergroups.List(s.nova, nil), servergroups.ExtractServerGroups)
	slices.SortFunc(found, func(a, b servergroups.ServerGroup) int {
		return cmp.Or(len(b.Members)-len(a.Members), cmp.Compare(a.ID, b.ID))
	})
	return slices.DeleteFunc(found, func(g servergroups.ServerGroup) bool { return !o.signed(g.Name) }), err
}

func (p *pool) serverGroup(ctx context.Context, n int) (none servergroups.ServerGroup, _ error) {
	if p.policy() == v1beta1.OpenStackNoServerGroup {
		return none, nil
	}
	name := p.groupName(n)
	unlock, err := p.lock(ctx, name)
	if err != nil {
		return none, err
	}
	defer unlock()
	found, err := p.serverGroups(ctx, p.mine)
	if err != nil {
		return none, err
	}
	for _, group := range found {
		if group.Name == name {
			return group, nil
		}
	}
	group, err := servergroups.Create(ctx, p.nova, servergroups.CreateOpts{Name: name, Policy: p.policy()}).Extract()
	if err != nil {
		return none, explain("creating the pool's server group", err)
	}
	return *group, nil
}

// clearServerGroups deletes an owner's groups. With names, it keeps one of each, and all that have members.
func (s *session) clearServerGroups(ctx context.Context, o owner, keep []string) (int, error) {
	found, err := s.serverGroups(ctx, o)
	for _, name := range keep {
		if i := slices.IndexFunc(found, func(g servergroups.ServerGroup) bool { return g.Name == name }); i >= 0 {
			found = slices.Delete(found, i, i+1)
		}
	}
	return each(found, err, func(g servergroups.ServerGroup) error {
		if keep != nil && len(g.Members) > 0 {
			return nil
		}
		return unlessGone("deleting the server group "+g.ID, servergroups.Delete(ctx, s.nova, g.ID).Err)
	})
}
