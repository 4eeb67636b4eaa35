// Package local runs control planes as supervised processes of an ordinary user. It only writes
// records and reads reports; the supervisor and the gateway do the work.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Runtime is the local runtime of one home.
type Runtime struct {
	home  home.Home
	store *store.Store
	bind  netip.Addr

	mu sync.Mutex
	// allocated is read from disk when the first new address is needed.
	allocated map[string]addresses
}

var _ runtime.Runtime = (*Runtime)(nil)

// New returns a runtime that publishes ports on the address bind.
func New(h home.Home, bind netip.Addr) *Runtime {
	return &Runtime{home: h, store: store.At(h.Store()), bind: bind}
}

// Apply implements runtime.Runtime.
func (r *Runtime) Apply(_ context.Context, plane runtime.Plane, workloads []workload.Workload) error {
	addrs, err := r.readAddresses(plane.ID)
	if err != nil {
		return err
	}
	group := supervisor.Group{Priority: plane.Priority}
	for _, w := range workloads {
		if w.Replicas == 0 {
			continue
		}
		group.Units = append(group.Units, r.unit(w, addrs))
		for _, p := range w.Processes {
			group.Memory += p.Resources.Requests.Memory().Value()
		}
	}
	return supervisor.Groups(r.home).Put(plane.ID, group)
}

// Refresh implements runtime.Runtime.
func (r *Runtime) Refresh(_ context.Context, plane runtime.Plane, workloads []workload.Workload) error {
	group, err := supervisor.Groups(r.home).Get(plane.ID)
	if group == nil || group.Remove {
		return err
	}
	files := map[string]workload.Files{}
	for _, w := range workloads {
		files[w.Name] = w.Files
	}
	for _, unit := range group.Units {
		for name, content := range files[unit.Name] {
			if content.Reloads && unit.Files[name].Reloads {
				unit.Files[name] = content
			}
		}
	}
	return supervisor.Groups(r.home).Put(plane.ID, *group)
}

func (r *Runtime) unit(w workload.Workload, addrs addresses) supervisor.Unit {
	unit := supervisor.Unit{
		Name:         w.Name,
		After:        w.After,
		Volume:       w.Volume,
		RestartToken: w.RestartToken,
		Files:        w.Files,
	}
	for _, p := range w.Processes {
		c := r.command(p)
		c.Connects = p.Connects
		c.Hidden = slices.Sorted(maps.Keys(p.FixedFiles))
		c.ReadyURL = addrs.probeURL(w.Name, p.Ready)
		c.LiveURL = addrs.probeURL(w.Name, p.Live)
		for _, name := range slices.Sorted(maps.Keys(p.SecretEnv)) {
			c.Env = append(c.Env, name+"="+string(w.Files[p.SecretEnv[name]].Data))
		}
		for _, first := range w.Before {
			c.Before = append(c.Before, r.command(first))
		}
		unit.Commands = append(unit.Commands, c)
	}
	return unit
}

func (r *Runtime) command(p workload.Process) supervisor.Command {
	return supervisor.Command{
		Name:       p.Name,
		Path:       strings.TrimPrefix(r.store.Path(p.Program), string(r.home)+"/"),
		Args:       p.Args(0),
		Env:        environment(p),
		StopGrace:  p.StopGrace,
		TimerSlack: p.TimerSlack,
	}
}

// environment stands in for the cgroup limits that an ordinary user cannot set.
func environment(p workload.Process) (env []string) {
	if memory := p.Resources.Limits.Memory(); memory.Sign() > 0 {
		env = append(env, "GOMEMLIMIT="+workload.Int(memory.Value()))
	}
	if cpu := p.Resources.Limits.Cpu(); cpu.Sign() > 0 {
		env = append(env, "GOMAXPROCS="+workload.Int(cpu.Value()))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		env = append(env, name+"="+p.Env[name])
	}
	return env
}

// Remove implements runtime.Runtime.
func (r *Runtime) Remove(_ context.Context, plane runtime.Plane) (bool, error) {
	if err := gateway.Table(r.home).Delete(plane.ID); err != nil {
		return false, err
	}
	// The supervisor deletes the directory first and the record last, so they are looked at in reverse.
	record, recordErr := supervisor.Groups(r.home).Get(plane.ID)
	if record != nil && record.Remove {
		return false, r.supervisorError(plane.ID)
	}
	_, dirErr := os.Stat(r.home.Plane(plane.ID))
	if record != nil || recordErr != nil || !errors.Is(dirErr, fs.ErrNotExist) {
		return false, supervisor.Groups(r.home).Put(plane.ID, supervisor.Group{Remove: true})
	}
	r.mu.Lock()
	delete(r.allocated, plane.ID)
	r.mu.Unlock()
	stillPublished, err := gateway.Reports(r.home).Get(plane.ID)
	return stillPublished == nil && err == nil, err
}

func (r *Runtime) supervisorError(id string) error {
	report, err := supervisor.CurrentReport(r.home, id)
	if report != nil && report.Error != "" {
		return fmt.Errorf("the supervisor: %s", report.Error)
	}
	return err
}

// Keep implements runtime.Runtime.
func (r *Runtime) Keep(_ context.Context, plane runtime.Plane, name string, content io.Reader) (string, error) {
	path := filepath.Join(r.home.Plane(plane.ID), name)
	return path, statefile.StreamSparing(path, content, statefile.Durable)
}

// Watch implements runtime.Runtime.
func (r *Runtime) Watch(ctx context.Context, changed func(id string)) error {
	watches, ctx := errgroup.WithContext(ctx)
	watches.Go(func() error { return supervisor.Groups(r.home).Watch(ctx, changed, nil) })
	watches.Go(func() error { return supervisor.Reports(r.home).Watch(ctx, changed, nil) })
	watches.Go(func() error { return gateway.Reports(r.home).Watch(ctx, changed, nil) })
	watches.Go(func() error {
		r.watchSupervisor(ctx, changed)
		return nil
	})
	watches.Go(func() error {
		r.watchRoom(ctx, changed)
		return nil
	})
	return watches.Wait()
}

// watchRoom reports every plane when the home's disk fills or has room again. The kernel has no event for that.
func (r *Runtime) watchRoom(ctx context.Context, changed func(id string)) {
	wasFull := false
	wait.UntilWithContext(ctx, func(context.Context) {
		if full := statefile.CheckRoom(string(r.home)) != nil; full != wasFull {
			wasFull = full
			r.reportAll(changed)
		}
	}, 2*time.Second)
}

func (r *Runtime) reportAll(changed func(id string)) {
	ids, _ := supervisor.Groups(r.home).IDs()
	for _, id := range ids {
		changed(id)
	}
}

// watchSupervisor reports every plane when the supervisor ends, since its reports then prove nothing.
// The next one makes itself known by writing new ones.
func (r *Runtime) watchSupervisor(ctx context.Context, changed func(id string)) {
	for {
		var retry <-chan time.Time
		ended, err := supervisor.Ended(r.home)
		if err != nil {
			retry = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-retry:
		case <-ended:
			r.reportAll(changed)
		}
	}
}
