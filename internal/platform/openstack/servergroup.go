package openstack

import (
	"cmp"
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// groupName bears the marks, since a server group has neither tags nor a description. A policy cannot
// be changed, so another one makes another group.
func (p *pool) groupName() string { return p.mine.sign(p.name(p.Name + "-" + p.policy())) }

// serverGroups returns an owner's, the fullest first.
func (s *session) serverGroups(ctx context.Context, o owner) ([]servergroups.ServerGroup, error) {
	// With a limit, the first page would pass for all.
	found, err := all(ctx, "server groups", servergroups.List(s.nova, nil), servergroups.ExtractServerGroups)
	slices.SortFunc(found, func(a, b servergroups.ServerGroup) int {
		return cmp.Or(len(b.Members)-len(a.Members), cmp.Compare(a.ID, b.ID))
	})
	return slices.DeleteFunc(found, func(g servergroups.ServerGroup) bool { return !o.signed(g.Name) }), err
}

func (p *pool) serverGroup(ctx context.Context) (string, error) {
	if p.policy() == v1beta1.OpenStackNoServerGroup {
		return "", nil
	}
	unlock, err := p.lock(ctx, p.groupName())
	if err != nil {
		return "", err
	}
	defer unlock()
	found, err := p.serverGroups(ctx, p.mine)
	if err != nil {
		return "", err
	}
	for _, group := range found {
		if group.Name == p.groupName() {
			return group.ID, nil
		}
	}
	group, err := servergroups.Create(ctx, p.nova, servergroups.CreateOpts{Name: p.groupName(), Policy: p.policy()}).Extract()
	if err != nil {
		return "", explain("creating the pool's server group", err)
	}
	return group.ID, nil
}

// clearServerGroups deletes an owner's groups. With a name, it keeps one of that name, and all that have members.
func (s *session) clearServerGroups(ctx context.Context, o owner, keep string) (int, error) {
	found, err := s.serverGroups(ctx, o)
	if i := slices.IndexFunc(found, func(g servergroups.ServerGroup) bool { return g.Name == keep }); i >= 0 {
		found = slices.Delete(found, i, i+1)
	}
	return each(found, err, func(g servergroups.ServerGroup) error {
		if keep != "" && len(g.Members) > 0 {
			return nil
		}
		return unlessGone("deleting the server group "+g.ID, servergroups.Delete(ctx, s.nova, g.ID).Err)
	})
}
