package localnodes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/platform"
)

// A project is the local nodes of one cluster, whatever their pools.
type project struct {
	platform *Platform
	cluster  platform.Cluster
	local    localnode.Cluster
}

// The supervisor's names for the host process.
const unitName, commandName = "host", "host"

func (*project) Identity() v1beta1.Infrastructure { return v1beta1.Infrastructure{} }

func (*project) Provision(context.Context) (v1beta1.Infrastructure, error) {
	return v1beta1.Infrastructure{}, nil
}

func (p *project) Pool(pool platform.Pool) platform.Servers { return &servers{project: p, pool: pool} }

func (p *project) groups() statefile.Table[supervisor.Group] { return supervisor.Groups(p.local.Home) }

func (p *project) exists() bool {
	_, dirErr := os.Stat(p.local.Dir())
	group, groupErr := p.groups().Get(p.local.Group())
	return !errors.Is(dirErr, fs.ErrNotExist) || group != nil || groupErr != nil
}

// Destroy deletes the nodes, and with them the cluster's volumes and images.
func (p *project) Destroy(ctx context.Context) error {
	if !p.exists() {
		return nil
	}
	names, err := p.local.Nodes().IDs()
	for _, name := range names {
		err = errors.Join(err, p.deleteNode(ctx, name))
	}
	if err != nil {
		return err
	}
	if err := localnode.RemoveAll(ctx, p.local.Volumes()); err != nil {
		return err
	}
	if err := p.groups().Put(p.local.Group(), supervisor.Group{Remove: true}); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return !p.exists(), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the supervisor to remove %s: %w", p.local.Dir(), err)
	}
	return nil
}

// deleteNode stops a node, and removes all that it has.
func (p *project) deleteNode(ctx context.Context, name string) error {
	// A record that cannot be read is replaced too.
	node, _ := p.local.Nodes().Get(name)
	if node == nil {
		node = &localnode.Node{}
	}
	node.Deleted = true
	if err := p.locked(func() error { return p.local.Nodes().Put(name, *node) }); err != nil {
		return err
	}
	logs := filepath.Dir(p.local.Log(name))
	if err := os.MkdirAll(logs, 0o700); err != nil {
		return err
	}
	unlock, err := p.local.Running(name).Take(ctx)
	if err != nil {
		return fmt.Errorf("waiting for the node %s to stop: %w", name, err)
	}
	defer unlock()
	if err := localnode.RemoveAll(ctx, p.local.Disk(name)); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(logs), p.local.Failures().Delete(name)); err != nil {
		return err
	}
	return p.locked(func() error { return errors.Join(p.local.Nodes().Delete(name), p.supervise()) })
}

func (p *project) locked(change func() error) error {
	p.platform.records.Lock()
	defer p.platform.records.Unlock()
	return change()
}

// supervise has the host process run while there is a node. A new build of Hangar restarts it, and the nodes with it.
func (p *project) supervise() error {
	names, err := p.local.Nodes().IDs()
	if err != nil {
		return err
	}
	var group supervisor.Group
	if len(names) > 0 {
		group.Units = []supervisor.Unit{p.unit()}
	}
	return p.groups().Put(p.local.Group(), group)
}

func (p *project) unit() supervisor.Unit {
	resolver, h := p.platform.Resolver, string(p.local.Home)
	return supervisor.Unit{Name: unitName, Commands: []supervisor.Command{{
		Name:      commandName,
		Path:      strings.TrimPrefix(resolver.Store.Path(resolver.Self), h+"/"),
		Args:      []string{"internal", "local", "host", h, p.local.ID},
		StopGrace: 10 * time.Second,
	}}}
}

// hostFailure says why the host process does not stay up, or is empty.
func (p *project) hostFailure() string {
	report, _ := supervisor.CurrentReport(p.local.Home, p.local.Group()) // a supervisor that is gone fails the control plane too
	unit := p.unit()
	if process, found := report.Process(unit, unit.Commands[0]); found && process.Phase == supervisor.Failing {
		return process.Message
	}
	return ""
}

// ensureSettings chooses the registry's port once.
func (p *project) ensureSettings() error {
	settings, err := statefile.Read[localnode.Settings](p.local.SettingsFile())
	if errors.Is(err, fs.ErrNotExist) {
		settings.RegistryPort, err = p.freeRegistryPort()
	}
	if err != nil {
		return err
	}
	settings.Ranges = slices.Concat(p.cluster.Networks.Pods, p.cluster.Networks.Services)
	if err := statefile.Write(p.local.SettingsFile(), settings); err != nil {
		return err
	}
	return p.supervise()
}

func (p *project) freeRegistryPort() (uint16, error) {
	// The first is where guides for kind put theirs.
	const first, last = 5001, 5999
	others, err := localnode.Clusters(p.local.Home)
	if err != nil {
		return 0, err
	}
	taken := map[uint16]bool{}
	for _, other := range others {
		settings, _ := statefile.Read[localnode.Settings](other.SettingsFile()) // one that has none has no port
		taken[settings.RegistryPort] = true
	}
	for port := uint16(first); port <= last; port++ {
		if taken[port] {
			continue
		}
		if socket, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)}); err == nil {
			return port, socket.Close()
		}
	}
	return 0, fmt.Errorf("no port from %d to %d is free for the cluster's registry", first, last)
}

// addProgram shares a binary of the store with the nodes. It replaces one of that name.
func (p *project) addProgram(name string, program v1beta1.Program) error {
	from, to := p.platform.Resolver.Store.Path(program), filepath.Join(p.local.Programs(), name)
	want, err := os.Stat(from)
	if err != nil {
		return err
	}
	if have, err := os.Stat(to); err == nil && os.SameFile(have, want) {
		return nil
	}
	if err := os.MkdirAll(p.local.Programs(), 0o700); err != nil {
		return err
	}
	draft := to + ".new"
	_ = os.Remove(draft)
	// Pods run it as any user. The store's own directories keep it from the machine's.
	if err := errors.Join(os.Chmod(p.local.Programs(), 0o755), os.Chmod(from, 0o555), os.Link(from, draft)); err != nil {
		return err
	}
	return os.Rename(draft, to)
}
