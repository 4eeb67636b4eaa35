// Package fake is a runtime for tests. It runs nothing, and keeps in memory what controllers depend on: addresses,
// the identity of each volume's data, and which workloads a change would restart.
package fake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Options say what a Runtime is like. The zero value is one machine, on the real clock.
type Options struct {
	Clock clock.PassiveClock
	// Capabilities default to one replica, and file paths.
	Capabilities runtime.Capabilities
	// Boot stands for what a workload does to its volume when it starts. An error is its termination message.
	// The default is Volume.Open. It must not call the runtime.
	Boot func(workload.Workload, *Volume) error
	// Listen may give a port the internal address of a listener of the test's. All other addresses are under
	// .invalid, so that nothing can be reached by mistake. It must not call the runtime.
	Listen func(id string, port workload.PortID) (workload.Address, bool)
}

// Runtime implements runtime.Runtime. A change takes effect at once, unless a fault is in its way.
type Runtime struct {
	options Options

	mu       sync.Mutex
	planes   map[string]*plane
	faults   []*fault
	watchers map[workqueue.TypedInterface[string]]bool
	lastPort int32
	changes  int
}

var _ runtime.Runtime = (*Runtime)(nil)

type plane struct {
	// spec is as it was last exposed or applied.
	spec      runtime.Plane
	internal  map[workload.PortID]workload.Address
	published map[workload.PortID]workload.Address
	// endpoints are the addresses that are served now.
	endpoints []runtime.Endpoint
	volumes   map[string]*Volume
	kept      map[string][]byte

	applied   []workload.Workload
	instances map[string]*instance
	starts    map[string]int

	// wakeRequest is the hold at which a client has waited.
	wakeRequest string
	lastClient  time.Time
}

// New returns a runtime with no planes.
func New(options Options) *Runtime {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	if options.Boot == nil {
		options.Boot = func(_ workload.Workload, volume *Volume) error { return volume.Open() }
	}
	if options.Capabilities == (runtime.Capabilities{}) {
		options.Capabilities = runtime.Capabilities{MaxReplicas: 1, FilePaths: true}
	}
	return &Runtime{
		options:  options,
		planes:   map[string]*plane{},
		watchers: map[workqueue.TypedInterface[string]]bool{},
		lastPort: 40000,
	}
}

// Capabilities implements runtime.Runtime.
func (r *Runtime) Capabilities() runtime.Capabilities { return r.options.Capabilities }

func (r *Runtime) find(id string) (*plane, error) {
	p := r.planes[id]
	if p == nil {
		return nil, fmt.Errorf("the plane %s has not been exposed", id)
	}
	return p, nil
}

// Remove implements runtime.Runtime. Like the real ones, it takes a second call to be done.
func (r *Runtime) Remove(_ context.Context, spec runtime.Plane) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.injected(Remove, spec.ID); err != nil {
		return false, err
	}
	if r.planes[spec.ID] == nil {
		return true, nil
	}
	delete(r.planes, spec.ID)
	r.changes++
	r.notify(spec.ID)
	return false, nil
}

// Keep implements runtime.Runtime.
func (r *Runtime) Keep(_ context.Context, spec runtime.Plane, name string, content io.Reader) (string, error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.injected(Keep, spec.ID); err != nil {
		return "", err
	}
	p, err := r.find(spec.ID)
	if err != nil {
		return "", err
	}
	p.kept[name] = data
	r.changes++
	return spec.ID + "/" + name, nil
}

// Run implements runtime.Runtime. A task has no result, and succeeds unless FailTask matches one of its steps.
func (r *Runtime) Run(_ context.Context, spec runtime.Plane, task workload.Task) (map[string][]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.injected(Run, spec.ID); err != nil {
		return nil, err
	}
	for _, step := range task.Steps {
		asWorkload := workload.Workload{Name: step.Name, Files: task.Config, Processes: []workload.Process{step}}
		if f := r.faultOf(taskFails, spec.ID, asWorkload); f != nil {
			return nil, &runtime.ExitError{Step: step.Name, Status: 1, Message: f.message}
		}
	}
	return nil, nil
}

// Logs implements runtime.Runtime.
func (r *Runtime) Logs(context.Context, runtime.Plane, runtime.LogOptions, io.Writer) error {
	return fmt.Errorf("the fake runtime has no logs: %w", errors.ErrUnsupported)
}

// Watch implements runtime.Runtime. It begins by telling of every plane.
func (r *Runtime) Watch(ctx context.Context, changed func(id string)) error {
	news := workqueue.NewTyped[string]()
	r.mu.Lock()
	r.watchers[news] = true
	for id := range r.planes {
		news.Add(id)
	}
	r.mu.Unlock()

	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watchers, news)
		news.ShutDown()
	})
	for {
		id, ended := news.Get()
		if ended {
			return nil
		}
		changed(id)
		news.Done(id)
	}
}

func (r *Runtime) notify(id string) {
	for news := range r.watchers {
		news.Add(id)
	}
}

// IDs lists the planes that exist, in order.
func (r *Runtime) IDs() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.planes))
}

// Changes counts the calls of Expose, Apply, Refresh, Keep and Remove that changed something.
func (r *Runtime) Changes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changes
}

// Kept returns a file that Keep stored, or nil.
func (r *Runtime) Kept(id, name string) (content []byte) {
	r.read(id, func(p *plane) { content = slices.Clone(p.kept[name]) })
	return content
}

// read looks at a plane, if there is one.
func (r *Runtime) read(id string, look func(*plane)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.planes[id]; p != nil {
		look(p)
	}
}

// update changes a plane behind its controller's back, if there is one.
func (r *Runtime) update(id string, change func(*plane)) {
	r.read(id, func(p *plane) {
		change(p)
		r.converge(p)
		r.notify(id)
	})
}
