package openstack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/attributestags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A kind is one of Neutron's collections, as one project has it.
type kind[T any] struct {
	client     *gophercloud.ServiceClient
	noun, path string
	// list takes a name, or "" for all. It asks for no tag: a Neutron without tags would answer with everything.
	list    func(name string) pagination.Pager
	extract func(pagination.Page) ([]T, error)
	head    func(T) head
}

// A network has the extensions' fields that matter here.
type network struct {
	ID, Name, Description string
	Tags                  []string
	Created               time.Time `json:"created_at"`
	MTU                   int
	ProjectID             string `json:"project_id"`
	PortSecurity          *bool  `json:"port_security_enabled"`
}

func (n network) secured() bool { return n.PortSecurity == nil || *n.PortSecurity }

func extractNetworks(page pagination.Page) (found []network, err error) {
	err = networks.ExtractNetworksInto(page, &found)
	return found, err
}

func (s *session) networks() kind[network] {
	return kind[network]{s.neutron, "network", "networks", func(name string) pagination.Pager {
		return networks.List(s.neutron, networks.ListOpts{ProjectID: s.projectID, Name: name})
	}, extractNetworks, func(r network) head { return head{r.ID, r.Name, r.Description, r.Tags, r.Created} }}
}

func (s *session) subnets() kind[subnets.Subnet] {
	return kind[subnets.Subnet]{s.neutron, "subnet", "subnets", func(name string) pagination.Pager {
		return subnets.List(s.neutron, subnets.ListOpts{ProjectID: s.projectID, Name: name})
	}, subnets.ExtractSubnets, func(r subnets.Subnet) head { return head{r.ID, r.Name, r.Description, r.Tags, r.CreatedAt} }}
}

func (s *session) routers() kind[routers.Router] {
	return kind[routers.Router]{s.neutron, "router", "routers", func(name string) pagination.Pager {
		return routers.List(s.neutron, routers.ListOpts{ProjectID: s.projectID, Name: name})
	}, routers.ExtractRouters, func(r routers.Router) head { return head{r.ID, r.Name, r.Description, r.Tags, r.CreatedAt} }}
}

func (s *session) ports() kind[ports.Port] {
	return kind[ports.Port]{s.neutron, "port", "ports", func(name string) pagination.Pager {
		return ports.List(s.neutron, ports.ListOpts{ProjectID: s.projectID, Name: name})
	}, ports.ExtractPorts, func(r ports.Port) head { return head{r.ID, r.Name, r.Description, r.Tags, r.CreatedAt} }}
}

func (s *session) securityGroups() kind[groups.SecGroup] {
	return kind[groups.SecGroup]{s.neutron, "security group", "security-groups", func(name string) pagination.Pager {
		return groups.List(s.neutron, groups.ListOpts{ProjectID: s.projectID, Name: name})
	}, groups.ExtractGroups, func(r groups.SecGroup) head { return head{r.ID, r.Name, r.Description, r.Tags, r.CreatedAt} }}
}

// floatingIPs have no names.
func (s *session) floatingIPs() kind[floatingips.FloatingIP] {
	return kind[floatingips.FloatingIP]{s.neutron, "floating IP", "floatingips", func(string) pagination.Pager {
		return floatingips.List(s.neutron, floatingips.ListOpts{ProjectID: s.projectID})
	}, floatingips.ExtractFloatingIPs, func(r floatingips.FloatingIP) head {
		return head{r.ID, "", r.Description, r.Tags, r.CreatedAt}
	}}
}

// search is for a list with a filter of its own.
func (k kind[T]) search(ctx context.Context, pager pagination.Pager) ([]T, error) {
	return all(ctx, k.noun+"s", pager, k.extract)
}

// of returns an owner's, oldest first.
func (k kind[T]) of(ctx context.Context, o owner, name string) ([]T, error) {
	found, err := k.search(ctx, k.list(name))
	found = slices.DeleteFunc(found, func(r T) bool { return !o.has(k.head(r)) || name != "" && k.head(r).name != name })
	slices.SortFunc(found, func(a, b T) int {
		return cmp.Or(k.head(a).created.Compare(k.head(b).created), cmp.Compare(k.head(a).id, k.head(b).id))
	})
	return found, err
}

// ensure finds or creates an owner's resource of that name, and tags it. create signs its description.
func (k kind[T]) ensure(ctx context.Context, o owner, name string, create func() (*T, error)) (r T, err error) {
	found, err := k.of(ctx, o, name)
	if err != nil {
		return r, err
	}
	if len(found) == 0 {
		made, err := create()
		if err != nil {
			return r, explain(strings.TrimSpace("creating the "+k.noun+" "+name), err)
		}
		found = []T{*made}
	}
	// A request of an operator that was killed can land after its successor has looked.
	for _, twin := range found[1:] {
		_ = k.delete(ctx, twin) // one that is in use goes with its owner
	}
	return found[0], k.retag(ctx, found[0], o.allTags(), nil)
}

// retag adds some tags, and takes away the others that drop, which may be nil, picks.
func (k kind[T]) retag(ctx context.Context, r T, add []string, drop func(string) bool) (err error) {
	h := k.head(r)
	tags := sets.New(slices.DeleteFunc(slices.Clone(h.tags), func(tag string) bool {
		return drop != nil && drop(tag)
	})...).Insert(add...)
	if tags.Equal(sets.New(h.tags...)) {
		return nil
	}
	if len(tags) == 0 {
		err = attributestags.DeleteAll(ctx, k.client, k.path, h.id).Err
	} else {
		err = attributestags.ReplaceAll(ctx, k.client, k.path, h.id, attributestags.ReplaceAllOpts{Tags: sets.List(tags)}).Err
	}
	return explain("tagging "+k.title(r), err)
}

func (k kind[T]) title(r T) string {
	return "the " + k.noun + " " + cmp.Or(k.head(r).name, k.head(r).id)
}

func (k kind[T]) delete(ctx context.Context, r T) error {
	_, _, err := gophercloud.ParseResponse(k.client.Delete(ctx, k.client.ServiceURL(k.path, k.head(r).id), nil)) //nolint:bodyclose // the client has
	return unlessGone("deleting "+k.title(r), err)
}

// clear deletes all of an owner's, and says how many there were.
func (k kind[T]) clear(ctx context.Context, o owner) (int, error) {
	found, err := k.of(ctx, o, "")
	return each(found, err, func(r T) error { return k.delete(ctx, r) })
}

// each acts on all that a search has found, and goes on past a failure.
func each[T any](found []T, err error, act func(T) error) (int, error) {
	for _, item := range found {
		err = errors.Join(err, act(item))
	}
	return len(found), err
}
