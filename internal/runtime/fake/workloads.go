package fake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// An instance is a workload that has been started.
type instance struct {
	// workload has the present content of the files that it reloads.
	workload workload.Workload
	state    v1beta1.ComponentState
	message  string
	// crashes counts how often it ended unasked.
	crashes int32
}

// Apply implements runtime.Runtime.
func (r *Runtime) Apply(_ context.Context, spec runtime.Plane, workloads []workload.Workload) error {
	wanted, err := deepCopy(workloads)
	if err != nil {
		return err
	}
	wanted = slices.DeleteFunc(wanted, func(w workload.Workload) bool { return w.Replicas == 0 })

	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.injected(Apply, spec.ID); err != nil {
		return err
	}
	p, err := r.find(spec.ID)
	if err != nil {
		return err
	}
	changed := len(wanted)+len(p.applied) > 0 && !reflect.DeepEqual(wanted, p.applied)
	if changed {
		p.applied = wanted
		r.changes++
	}
	before := r.statuses(p)
	r.converge(p)
	if changed || !slices.Equal(before, r.statuses(p)) {
		r.notify(spec.ID)
	}
	return nil
}

// Refresh implements runtime.Runtime.
func (r *Runtime) Refresh(_ context.Context, spec runtime.Plane, workloads []workload.Workload) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.injected(Refresh, spec.ID); err != nil {
		return err
	}
	p := r.planes[spec.ID]
	if p == nil {
		return nil
	}
	refreshed, err := deepCopy(p.applied)
	if err != nil {
		return err
	}
	for _, w := range workloads {
		i := slices.IndexFunc(refreshed, func(applied workload.Workload) bool { return applied.Name == w.Name })
		for name, content := range w.Files {
			if i >= 0 && content.Reloads && refreshed[i].Files[name].Reloads {
				refreshed[i].Files[name] = workload.Reloaded(slices.Clone(content.Data))
			}
		}
	}
	if !reflect.DeepEqual(refreshed, p.applied) {
		p.applied = refreshed
		r.changes++
		r.converge(p)
	}
	return nil
}

func deepCopy(workloads []workload.Workload) (copied []workload.Workload, _ error) {
	data, err := json.Marshal(workloads)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &copied)
	return copied, err
}

// restartsFor reports whether a running workload has to restart to become another.
func restartsFor(running, wanted workload.Workload) bool {
	essence := func(w workload.Workload) workload.Workload {
		files := workload.Files{}
		for name, content := range w.Files {
			if !content.Reloads {
				files[name] = content
			}
		}
		return workload.Workload{RestartToken: w.RestartToken, Files: files, Before: w.Before, Processes: w.Processes}
	}
	return !reflect.DeepEqual(essence(running), essence(wanted))
}

// converge stops what is not wanted as it runs, and starts all that can start.
func (r *Runtime) converge(p *plane) {
	for name, running := range p.instances {
		i := slices.IndexFunc(p.applied, func(w workload.Workload) bool { return w.Name == name })
		switch {
		case i < 0 && r.faultOf(lingers, p.spec.ID, running.workload) != nil:
		case i < 0, restartsFor(running.workload, p.applied[i]):
			delete(p.instances, name)
		default:
			running.workload = p.applied[i]
			r.evaluate(p, running)
		}
	}
	for progress := true; progress; {
		progress = false
		for _, w := range p.applied {
			if p.instances[w.Name] != nil || len(p.awaited(w)) > 0 {
				continue
			}
			p.instances[w.Name] = &instance{workload: w}
			p.starts[w.Name]++
			r.evaluate(p, p.instances[w.Name])
			progress = true
		}
	}
}

// awaited lists the workloads that keep one from starting.
func (p *plane) awaited(w workload.Workload) []string {
	return slices.DeleteFunc(slices.Clone(w.After), func(name string) bool {
		return p.instances[name] != nil && p.instances[name].state == v1beta1.ComponentReady
	})
}

// evaluate sets an instance's state. One that is new or was failing boots first.
func (r *Runtime) evaluate(p *plane, running *instance) {
	var failure error
	if f := r.faultOf(fails, p.spec.ID, running.workload); f != nil {
		failure = errors.New(f.message)
	} else if running.state == "" || running.state == v1beta1.ComponentFailing {
		failure = r.boot(p, running.workload)
	}
	running.message = ""
	switch {
	case failure != nil:
		if running.state != v1beta1.ComponentFailing {
			running.crashes++
		}
		running.state = v1beta1.ComponentFailing
		running.message = fmt.Sprintf("ended (exit status 3): %q", failure)
	case r.faultOf(stalls, p.spec.ID, running.workload) != nil:
		running.state = v1beta1.ComponentStarting
	default:
		running.state = v1beta1.ComponentReady
	}
}

func (r *Runtime) boot(p *plane, w workload.Workload) error {
	if !w.Volume {
		return nil
	}
	volume := p.volumes[w.Name]
	if volume == nil {
		return errors.New("its volume is missing")
	}
	volume.Boots++
	return r.options.Boot(w, volume)
}

func (r *Runtime) statuses(p *plane) (all []v1beta1.ComponentStatus) {
	for _, w := range p.applied {
		status := v1beta1.ComponentStatus{Name: w.Name}
		if running := p.instances[w.Name]; running != nil {
			status.State = running.state
			status.Message = running.message
			status.Restarts = running.crashes
		} else {
			status.State = v1beta1.ComponentWaiting
			status.Message = "waits for " + strings.Join(p.awaited(w), ", ")
		}
		if r.Capabilities().MaxReplicas > 1 {
			status.Replicas = int32(w.Replicas)
			if status.State == v1beta1.ComponentReady {
				status.ReadyReplicas = status.Replicas
			}
		}
		all = append(all, status)
	}
	return all
}

// Observe implements runtime.Runtime.
func (r *Runtime) Observe(_ context.Context, spec runtime.Plane) (runtime.State, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.injected(Observe, spec.ID); err != nil {
		return runtime.State{}, err
	}
	p := r.planes[spec.ID]
	if p == nil {
		return runtime.State{}, nil
	}
	state := runtime.State{
		Workloads:     r.statuses(p),
		WakeRequested: spec.Hold != "" && p.wakeRequest == spec.Hold,
		LastClient:    p.lastClient,
		DiskFull:      r.injected(diskFull, spec.ID),
	}
	for name := range p.instances {
		if !slices.ContainsFunc(p.applied, func(w workload.Workload) bool { return w.Name == name }) {
			state.Stopping = true
		}
	}
	for _, endpoint := range p.endpoints {
		endpoint.Serving = true
		if err := errors.Join(r.injected(endpointsDown, spec.ID),
			r.injected(hostDown(endpoint.Address.Host), spec.ID)); err != nil {
			endpoint.Serving = false
			endpoint.Problem = err.Error()
		}
		state.Endpoints = append(state.Endpoints, endpoint)
	}
	return state, nil
}

// Starts counts how often each of a plane's workloads was started, by name. It shows any restart.
func (r *Runtime) Starts(id string) (starts map[string]int) {
	r.read(id, func(p *plane) { starts = maps.Clone(p.starts) })
	return starts
}

// Running returns the workloads that have been started and not stopped, by name. The caller must not change them.
func (r *Runtime) Running(id string) map[string]workload.Workload {
	running := map[string]workload.Workload{}
	r.read(id, func(p *plane) {
		for name, instance := range p.instances {
			running[name] = instance.workload
		}
	})
	return running
}

// Ready reports whether a workload runs and is ready.
func (r *Runtime) Ready(id, name string) (ready bool) {
	r.read(id, func(p *plane) {
		ready = p.instances[name] != nil && p.instances[name].state == v1beta1.ComponentReady
	})
	return ready
}

// Crash has a workload end unasked, and start again.
func (r *Runtime) Crash(id, name string) {
	r.update(id, func(p *plane) {
		if running := p.instances[name]; running != nil {
			running.state = ""
			running.crashes++
			p.starts[name]++
		}
	})
}
