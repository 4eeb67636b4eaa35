package openstack

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	servertags "github.com/gophercloud/gophercloud/v2/openstack/compute/v2/tags"
	"github.com/gophercloud/gophercloud/v2/pagination"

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

func (s server) machineName() string { return cmp.Or(s.Metadata[machineKey], s.Name) }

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

// get returns nil if the pool has no server with that provider ID.
func (p *pool) get(ctx context.Context, providerID string) (*server, error) {
	id, isServer := strings.CutPrefix(providerID, providerPrefix)
	if !isServer || uuid.Validate(id) != nil {
		return nil, nil //nolint:nilerr // no server has such an ID
	}
	var s server
	err := servers.Get(ctx, p.nova, id).ExtractInto(&s)
	if err != nil || !p.isMine(s) {
		return nil, unlessGone("reading the server "+id, err)
	}
	return &s, nil
}

// find returns the server of a Machine, or nil. providerID is empty if it is not known.
func (p *pool) find(ctx context.Context, name, providerID string) (*server, error) {
	if providerID != "" {
		s, err := p.get(ctx, providerID)
		if s == nil || s.machineName() != name {
			return nil, err
		}
		return s, nil
	}
	found, err := p.listServers(ctx, servers.ListOpts{Name: "^" + name + "$"}, func(s server) bool {
		return p.isMine(s) && s.machineName() == name
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

func (p *pool) List(ctx context.Context, known []string) ([]platform.Server, error) {
	found, err := p.listServers(ctx, servers.ListOpts{Tags: p.mine.mark()}, p.isMine)
	if err != nil {
		return nil, err
	}
	// A list leaves out the servers of a cell that is down, and those whose tags were taken away.
	for _, providerID := range known {
		if slices.ContainsFunc(found, func(s server) bool { return providerPrefix+s.ID == providerID }) {
			continue
		}
		s, err := p.get(ctx, providerID)
		if err != nil {
			return nil, err
		}
		if s != nil {
			found = append(found, *s)
		}
	}
	var listed []platform.Server
	for _, s := range found {
		listed = append(listed, p.describe(s))
	}
	slices.SortFunc(listed, func(a, b platform.Server) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	return listed, nil
}

func (p *pool) describe(s server) platform.Server {
	m := platform.Server{
		Name:          s.machineName(),
		ProviderID:    providerPrefix + s.ID,
		Created:       s.Created,
		Building:      s.Status == "BUILD",
		Deleting:      s.deleting(),
		Joined:        slices.Contains(s.Tags, tagOf(platform.Joined)),
		Leaving:       slices.Contains(s.Tags, tagOf(platform.Leaving)),
		OtherTemplate: s.Metadata[templateKey] != p.template(),
		OtherConfig:   p.Config != "" && s.Metadata[configKey] != p.Config,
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

func tagOf(mark platform.Mark) string { return ownTagPrefix + string(mark) }

func (p *pool) Create(ctx context.Context, name string, boot platform.Boot) (string, error) {
	existing, err := p.find(ctx, name, "")
	if err != nil {
		return "", err
	}
	if existing != nil {
		return providerPrefix + existing.ID, nil
	}
	if err := p.Prepare(ctx, func(string) {}); err != nil {
		return "", err
	}
	userData, err := p.userData(ctx, name, boot)
	if err != nil {
		return "", err
	}
	attached, err := p.makePorts(ctx, name)
	if err != nil {
		return "", err
	}
	request := servers.CreateOpts{
		Name:             name,
		FlavorRef:        p.flavor.ID,
		ImageRef:         p.imageID,
		AvailabilityZone: p.servers.AvailabilityZone,
		Networks:         attached,
		Tags:             p.mine.allTags(),
		Metadata: map[string]string{
			ownerKey:    p.mine.sign(""),
			machineKey:  name,
			templateKey: p.template(),
			configKey:   p.Config,
		},
		// The client sends as it is what looks like base64, and so is given that.
		UserData: base64.StdEncoding.AppendEncode(nil, userData),
	}
	if p.isPowerVC() {
		request.ConfigDrive = new(true) // it has no metadata service
	}
	if size := p.rootVolumeSize(); size > 0 {
		request.ImageRef = ""
		request.BlockDevice = []servers.BlockDevice{{
			SourceType:          servers.SourceImage,
			UUID:                p.imageID,
			DestinationType:     servers.DestinationVolume,
			VolumeSize:          size,
			DeleteOnTermination: true,
		}}
	}
	group, err := p.groupWithRoom(ctx)
	if err != nil {
		return "", err
	}
	made, err := servers.Create(ctx, p.nova, request, servers.SchedulerHintOpts{Group: group}).Extract()
	if err != nil {
		return "", explain("creating the server "+name, err)
	}
	return providerPrefix + made.ID, nil
}

// rootVolumeSize is in GiB, or 0 for the flavor's own disk. Nova lets only an administrator boot a flavor with none.
func (p *pool) rootVolumeSize() int {
	const usual = 50
	if p.OpenStack.RootVolumeSize == 0 && p.flavor.Disk == 0 {
		return usual
	}
	return int(p.OpenStack.RootVolumeSize)
}

func (p *pool) Mark(ctx context.Context, s platform.Server, mark platform.Mark) error {
	id := strings.TrimPrefix(s.ProviderID, providerPrefix)
	err := servertags.Add(ctx, p.nova, id, tagOf(mark)).Err
	return unlessGone("tagging the server "+s.Name, err)
}

func (p *pool) Delete(ctx context.Context, name, providerID string) (bool, error) {
	s, err := p.find(ctx, name, providerID)
	switch {
	case err != nil:
		return false, err
	case s == nil:
		err := errors.Join(p.deletePorts(ctx, name, ""), p.deleteConfig(ctx, name))
		return err == nil, err
	case s.deleting():
		return false, nil
	}
	return false, unlessGone("deleting the server "+name, servers.Delete(ctx, p.nova, s.ID).Err)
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
		}
		errs = sleep(ctx, pause)
		if errs == nil {
			found, errs = list()
		}
	}
	return n, errs
}
