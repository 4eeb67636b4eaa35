package fake

import (
	"errors"
	"slices"

	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Method is one of the runtime's, for Break.
type Method string

// The methods that can be broken.
const (
	Expose  Method = "Expose"
	Apply   Method = "Apply"
	Refresh Method = "Refresh"
	Observe Method = "Observe"
	Remove  Method = "Remove"
	Keep    Method = "Keep"
	Run     Method = "Run"
)

// The other kinds of fault.
const (
	fails         Method = "a workload fails"
	stalls        Method = "a workload stays Starting"
	lingers       Method = "a workload does not stop"
	taskFails     Method = "a task's step fails"
	diskFull      Method = "the disk is full"
	endpointsDown Method = "the published ports do not answer"
)

// AnyPlane stands for the ID of every plane.
const AnyPlane = ""

type fault struct {
	kind    Method
	id      string
	matches []Match
	message string
	err     error
}

// A Match picks workloads. It must not call the runtime.
type Match func(workload.Workload) bool

// Named matches the workload of that name.
func Named(name string) Match {
	return func(w workload.Workload) bool { return w.Name == name }
}

// Version matches a workload with a binary of that version.
func Version(version string) Match {
	return anyProcess(func(p workload.Process) bool { return p.Program.Version == version })
}

// Flag matches a workload with a process that has the flag, whatever its value.
func Flag(name string) Match {
	return anyProcess(func(p workload.Process) bool {
		_, ok := p.Flags[name]
		return ok
	})
}

// FlagIs matches a workload with a process that has the flag with that value.
func FlagIs(name, value string) Match {
	return anyProcess(func(p workload.Process) bool { return p.Flags[name] == value })
}

// Not matches what another does not.
func Not(match Match) Match {
	return func(w workload.Workload) bool { return !match(w) }
}

func anyProcess(matches func(workload.Process) bool) Match {
	return func(w workload.Workload) bool { return slices.ContainsFunc(w.Processes, matches) }
}

// Fail has the workloads that pass all matches crash in a loop, now and later, until undo is called.
func (r *Runtime) Fail(id, message string, matches ...Match) (undo func()) {
	return r.inject(&fault{kind: fails, id: id, matches: matches, message: message})
}

// Stall keeps the workloads that pass all matches from being ready.
func (r *Runtime) Stall(id string, matches ...Match) (undo func()) {
	return r.inject(&fault{kind: stalls, id: id, matches: matches})
}

// Linger keeps the workloads that pass all matches running once they are no longer wanted.
func (r *Runtime) Linger(id string, matches ...Match) (undo func()) {
	return r.inject(&fault{kind: lingers, id: id, matches: matches})
}

// FailTask has a step of a task, such as a dry run, exit with a message. The matches see the step as a workload.
func (r *Runtime) FailTask(id, message string, matches ...Match) (undo func()) {
	return r.inject(&fault{kind: taskFails, id: id, matches: matches, message: message})
}

// Break has a method return an error and do nothing.
func (r *Runtime) Break(id string, method Method, err error) (undo func()) {
	return r.inject(&fault{kind: method, id: id, err: err})
}

// BreakEndpoints keeps a plane's published ports from answering.
func (r *Runtime) BreakEndpoints(id, problem string) (undo func()) {
	return r.Break(id, endpointsDown, errors.New(problem))
}

// BreakHost keeps the published addresses with that host from answering.
func (r *Runtime) BreakHost(host string) (undo func()) {
	return r.Break(AnyPlane, hostDown(host), errors.New(host+" does not answer"))
}

func hostDown(host string) Method { return Method(host + " does not answer") }

// FillDisk has Observe report a full disk.
func (r *Runtime) FillDisk(id string) (undo func()) {
	return r.Break(id, diskFull, errors.New("the disk is full"))
}

func (r *Runtime) inject(f *fault) (undo func()) {
	change := func(edit func()) {
		r.mu.Lock()
		defer r.mu.Unlock()
		edit()
		for id, p := range r.planes {
			if f.id == AnyPlane || f.id == id {
				r.converge(p)
				r.notify(id)
			}
		}
	}
	change(func() { r.faults = append(r.faults, f) })
	return func() {
		change(func() { r.faults = slices.DeleteFunc(r.faults, func(other *fault) bool { return other == f }) })
	}
}

// faultOf returns the first fault of a kind that applies to a workload, or nil.
func (r *Runtime) faultOf(kind Method, id string, w workload.Workload) *fault {
	for _, f := range r.faults {
		missed := slices.ContainsFunc(f.matches, func(match Match) bool { return !match(w) })
		if f.kind == kind && (f.id == AnyPlane || f.id == id) && !missed {
			return f
		}
	}
	return nil
}

func (r *Runtime) injected(method Method, id string) error {
	if f := r.faultOf(method, id, workload.Workload{}); f != nil {
		return f.err
	}
	return nil
}
