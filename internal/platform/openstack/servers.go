package openstack

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	servertags "github.com/gophercloud/gophercloud/v2/openstack/compute/v2/tags"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/platform"
)

// A server has the fields that matter here. Its user data, which an administrator is sent, is not among them.
type server struct {
	ID, Name, Status string
	Task             string `json:"OS-EXT-STS:task_state"`
	Created          time.Time
	Tags             []string
	Metadata         map[string]string
	Fault            struct{ Message string }
	Addresses        map[string][]struct {
		Address string `json:"addr"`
		Type    string `json:"OS-EXT-IPS:type"`
	}
}

// The keys of a server's metadata. Its name there stays when somebody renames it.
const (
	ownerKey, machineKey, templateKey, configKey = "hangar-owner", "hangar-machine", "hangar-template", "hangar-config"

	providerPrefix = "openstack:///"
)

// isOf takes the tag or the metadata, since people edit either.
func (s server) isOf(o owner) bool {
	return (slices.Contains(s.Tags, o.mark()) || o.signed(s.Metadata[ownerKey])) && !strings.HasSuffix(s.Status, "DELETED")
}

func (s server) deleting() bool { return s.Task == "deleting" || s.Task == "soft-deleting" }

// listServers checks each one itself, since Nova ignores a filter that it does not understand.
func (s *session) listServers(ctx context.Context, filter servers.ListOpts, keep func(server) bool) ([]server, error) {
	found, err := all(ctx, "servers", servers.List(s.nova, filter), func(page pagination.Page) (some []server, err error) {
		err = servers.ExtractServersInto(page, &some)
		return some, err
	})
	return slices.DeleteFunc(found, func(one server) bool { return !keep(one) }), err
}

func (p *pool) isMine(s server) bool { return s.isOf(p.mine) }

func (p *pool) Machines(ctx context.Context, known []string) (machines []platform.Machine, err error) {
	found, err := p.listServers(ctx, servers.ListOpts{Tags: p.mine.mark()}, p.isMine)
	if err != nil {
		return nil, err
	}
	// A list leaves out the servers of a cell that is down, and those whose tags were taken away.
	for _, providerID := range known {
		id, isServer := strings.CutPrefix(providerID, providerPrefix)
		if !isServer || uuid.Validate(id) != nil || slices.ContainsFunc(found, func(s server) bool { return s.ID == id }) {
			continue
		}
		var s server
		if err := unlessGone("reading the server "+id, servers.Get(ctx, p.nova, id).ExtractInto(&s)); err != nil {
			return nil, err
		} else if p.isMine(s) {
			found = append(found, s)
		}
	}
	for _, s := range found {
		machines = append(machines, p.machine(s))
	}
	slices.SortFunc(machines, func(a, b platform.Machine) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	return machines, nil
}

func (p *pool) machine(s server) platform.Machine {
	m := platform.Machine{
		Name: cmp.Or(s.Metadata[machineKey], s.Name), ProviderID: providerPrefix + s.ID, Created: s.Created, Building: s.Status == "BUILD", Deleting: s.deleting(),
		Joined: slices.Contains(s.Tags, tagOf(platform.Joined)), Leaving: slices.Contains(s.Tags, tagOf(platform.Leaving)),
		OtherTemplate: s.Metadata[templateKey] != p.template(), OtherConfig: p.Config != "" && s.Metadata[configKey] != p.Config,
	}
	switch s.Status {
	case "ERROR":
		m.Fault = "is in ERROR: " + cmp.Or(scrub(s.Fault.Message), "Nova does not say why")
	case "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED":
		m.Fault = "is " + s.Status
	}
	for _, addresses := range s.Addresses {
		for _, a := range addresses {
			if a.Type != "floating" {
				m.Addresses = append(m.Addresses, address(a.Address).String())
			}
		}
	}
	slices.Sort(m.Addresses)
	return m
}

func tagOf(mark platform.Mark) string { return resolve.OwnTagPrefix + string(mark) }

func idOf(m platform.Machine) string { return strings.TrimPrefix(m.ProviderID, providerPrefix) }

func (p *pool) Create(ctx context.Context, name string, userData []byte) error {
	if found, err := p.listServers(ctx, servers.ListOpts{Name: "^" + name + "$"}, func(s server) bool { return p.isMine(s) && s.Metadata[machineKey] == name }); err != nil || len(found) > 0 {
		return err
	}
	attached, err := p.makePorts(ctx, name)
	if err != nil {
		return err
	}
	request := servers.CreateOpts{
		Name: name, FlavorRef: p.flavor.ID, ImageRef: p.imageID, AvailabilityZone: p.servers.AvailabilityZone, Networks: attached, Tags: p.mine.allTags(),
		Metadata: map[string]string{ownerKey: p.mine.sign(""), machineKey: name, templateKey: p.template(), configKey: p.Config},
		// The client sends as it is what looks like base64, and so is given that.
		UserData: base64.StdEncoding.AppendEncode(nil, userData),
	}
	if p.isPowerVC() {
		request.ConfigDrive = new(true) // it has no metadata service
	}
	return explain("creating the server "+name, servers.Create(ctx, p.nova, request, servers.SchedulerHintOpts{Group: p.groupID}).Err)
}

func (p *pool) Mark(ctx context.Context, m platform.Machine, mark platform.Mark) error {
	return unlessGone("tagging the server "+m.Name, servertags.Add(ctx, p.nova, idOf(m), tagOf(mark)).Err)
}

func (p *pool) Delete(ctx context.Context, m platform.Machine) error {
	return unlessGone("deleting the server "+m.Name, servers.Delete(ctx, p.nova, idOf(m)).Err)
}

// clearServers deletes an owner's, and waits a while for them to go.
func (s *session) clearServers(ctx context.Context, o owner) (int, error) {
	list := func() ([]server, error) {
		return s.listServers(ctx, servers.ListOpts{}, func(one server) bool { return one.isOf(o) })
	}
	found, err := list()
	n, errs := each(found, err, func(one server) error {
		if one.deleting() {
			return nil
		}
		return unlessGone("deleting the server "+one.Name, servers.Delete(ctx, s.nova, one.ID).Err)
	})
	for pause := 250 * time.Millisecond; len(found) > 0 && errs == nil; pause += pause / 2 {
		if pause > 20*time.Second {
			return n, fmt.Errorf("the server %s is still being deleted", found[0].Name)
		} else if errs = sleep(ctx, pause); errs == nil {
			found, errs = list()
		}
	}
	return n, errs
}
