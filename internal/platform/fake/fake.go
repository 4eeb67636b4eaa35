// Package fake is a platform whose servers exist only in memory, for tests of controllers. It outlives a restart of
// the operator, and any of its calls can be made to fail.
package fake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/none"
)

// Platform is safe for concurrent use.
type Platform struct {
	none.Platform
	clock clock.PassiveClock

	mu       sync.Mutex
	servers  []Server
	made     int
	networks map[string]bool
	faults   map[string]error
}

// A Server is one that the platform has.
type Server struct {
	platform.Server
	// Tag is that of its cluster, and Pool is its pool as it was when the server was made.
	Tag  string
	Pool platform.Pool
	// UserData is what it would boot with.
	UserData []byte
}

// New returns a platform with no servers.
func New(clock clock.PassiveClock) *Platform {
	return &Platform{clock: clock, networks: map[string]bool{}, faults: map[string]error{}}
}

// Fail has each call of a method, such as "Create", return err. A nil err ends that.
func (p *Platform) Fail(method string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[method] = err
}

// Servers returns those of all clusters, oldest first.
func (p *Platform) Servers() []Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.servers)
}

// Networks counts the clusters that have one.
func (p *Platform) Networks() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.networks)
}

// Edit changes the servers behind Hangar's back.
func (p *Platform) Edit(change func([]Server) []Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.servers = change(p.servers)
}

// call runs the body of a method under the lock, unless the method is to fail.
func (p *Platform) call(method string, body func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.faults[method]; err != nil || body == nil {
		return err
	}
	return body()
}

// ClusterFields implements platform.Platform.
func (*Platform) ClusterFields(*v1beta1.HostedClusterSpec) []string { return []string{"platform"} }

// PoolFields implements platform.Platform.
func (*Platform) PoolFields() []string { return []string{"platform"} }

// Provisioner implements platform.Platform.
func (p *Platform) Provisioner() platform.Provisioner { return p }

// Traits implements platform.Provisioner.
func (*Platform) Traits(*v1beta1.NodePoolSpec) platform.Traits {
	return platform.Traits{ConsoleCommand: "console"}
}

// Limitations implements platform.Provisioner.
func (*Platform) Limitations(bool) string { return "the fake platform has no cloud controller" }

// Describe implements platform.Provisioner.
func (*Platform) Describe(made v1beta1.Infrastructure) string { return made.NetworkID }

// Check implements platform.Provisioner.
func (*Platform) Check(_ context.Context, _ platform.Cluster, pools []platform.Pool) (problem.List, []problem.List) {
	return nil, make([]problem.List, len(pools))
}

// Open implements platform.Provisioner.
func (p *Platform) Open(_ context.Context, cluster platform.Cluster) (platform.Project, error) {
	tag := fmt.Sprintf("%s/%s/%s/%s", cluster.Namespace, cluster.Name, cluster.InfraID, cluster.ClusterID)
	return project{platform: p, tag: tag}, p.call("Open", nil)
}

type project struct {
	platform *Platform
	tag      string
}

func (p project) Identity() v1beta1.Infrastructure {
	return v1beta1.Infrastructure{ProjectID: "project", Tag: p.tag}
}

func (p project) Provision(context.Context) (v1beta1.Infrastructure, error) {
	made := p.Identity()
	made.NetworkID = "network of " + p.tag
	return made, p.platform.call("Provision", func() error {
		p.platform.networks[p.tag] = true
		return nil
	})
}

func (p project) Destroy(context.Context) error {
	return p.platform.call("Destroy", func() error {
		p.platform.servers = slices.DeleteFunc(p.platform.servers, func(s Server) bool { return s.Tag == p.tag })
		delete(p.platform.networks, p.tag)
		return nil
	})
}

func (p project) Pool(spec platform.Pool) platform.Servers {
	return pool{platform: p.platform, tag: p.tag, spec: spec}
}

type pool struct {
	platform *Platform
	tag      string
	spec     platform.Pool
}

func (p pool) has(s Server) bool { return s.Tag == p.tag && s.Pool.Name == p.spec.Name }

func (p pool) index(name, providerID string) int {
	return slices.IndexFunc(p.platform.servers, func(s Server) bool {
		return p.has(s) && s.Name == name && (providerID == "" || s.ProviderID == providerID)
	})
}

func (p pool) Create(_ context.Context, name string, boot platform.Boot) (providerID string, err error) {
	err = p.platform.call("Create", func() error {
		if i := p.index(name, ""); i >= 0 {
			providerID = p.platform.servers[i].ProviderID
			return nil
		}
		p.platform.made++
		n := p.platform.made
		providerID = fmt.Sprint("fake:///", n)
		server := platform.Server{
			Name:       name,
			ProviderID: providerID,
			Created:    p.platform.clock.Now(),
			Addresses:  []string{fmt.Sprintf("10.0.%d.%d", n/250, 1+n%250)},
		}
		p.platform.servers = append(p.platform.servers, Server{
			Server:   server,
			Tag:      p.tag,
			Pool:     p.spec,
			UserData: boot.Pointer,
		})
		return nil
	})
	return providerID, err
}

func (p pool) Delete(_ context.Context, name, providerID string) (gone bool, err error) {
	err = p.platform.call("Delete", func() error {
		if i := p.index(name, providerID); i >= 0 {
			p.platform.servers = slices.Delete(p.platform.servers, i, i+1)
		}
		return nil
	})
	return err == nil, err
}

func (p pool) List(context.Context, []string) (servers []platform.Server, err error) {
	err = p.platform.call("List", func() error {
		for _, s := range p.platform.servers {
			if p.has(s) {
				s.OtherTemplate = !equality.Semantic.DeepEqual(s.Pool.Spec, p.spec.Spec)
				s.OtherConfig = p.spec.Config != "" && s.Pool.Config != p.spec.Config
				servers = append(servers, s.Server)
			}
		}
		return nil
	})
	return servers, err
}

func (p pool) Prepare(context.Context, func(string)) error { return p.platform.call("Prepare", nil) }

func (p pool) Mark(_ context.Context, server platform.Server, mark platform.Mark) error {
	return p.platform.call("Mark", func() error {
		if i := p.index(server.Name, server.ProviderID); i >= 0 {
			s := &p.platform.servers[i]
			s.Joined = s.Joined || mark == platform.Joined
			s.Leaving = s.Leaving || mark == platform.Leaving
		}
		return nil
	})
}

func (p pool) Sync(context.Context, []platform.Server) (map[string]string, error) {
	return nil, p.platform.call("Sync", nil)
}

func (p pool) Destroy(context.Context) error {
	return p.platform.call("Destroy", func() error {
		if slices.ContainsFunc(p.platform.servers, p.has) {
			return errors.New("the pool still has a server")
		}
		return nil
	})
}
