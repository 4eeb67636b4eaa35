// Package runtime says what it takes to make workloads real. Package contract tests each implementation.
package runtime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Plane names a control plane to a runtime.
type Plane struct {
	ID string
	// Namespace is the control plane's own, on the management side.
	Namespace string
	// Initialized says that its addresses and volumes were made before. They must then be found.
	// A plane that has run is refused without it.
	Initialized bool
	// Restoring says that its data is being replaced. What is missing is made, and what a volume holds is not checked.
	Restoring bool

	// Hold, if not empty, keeps the clients of its published ports waiting. Each sleep has its own.
	Hold string
	// Heartbeat, if not 0, is how closely Observe has to know when it last had a client.
	Heartbeat time.Duration
	// Priority is that of its next start from nothing.
	Priority workload.Priority
	// The rest is for its pods, where it has any.
	NodeSelector, Labels map[string]string
	Tolerations          []corev1.Toleration
	PullSecret           []byte
}

// A Runtime runs control planes. Every method may be killed at any point and called again, and
// none waits for a workload.
type Runtime interface {
	// Capabilities never change.
	Capabilities() Capabilities
	// Expose makes or finds addresses and volumes. The same needs always get the same answer.
	Expose(ctx context.Context, plane Plane, needs workload.Needs) (workload.Topology, error)
	// Apply makes these the plane's workloads. It restarts only those that changed. It is called again
	// whenever Watch has news, and so may hold back a workload that waits for another.
	Apply(ctx context.Context, plane Plane, workloads []workload.Workload) error
	// Refresh gives the workloads that were last applied the new content of their Reloaded files, and restarts nothing.
	Refresh(ctx context.Context, plane Plane, workloads []workload.Workload) error
	// Observe reports on what was last exposed and applied.
	Observe(ctx context.Context, plane Plane) (State, error)
	// Remove deletes all of a plane, data included. It is called until it is done.
	Remove(ctx context.Context, plane Plane) (done bool, err error)
	// Keep stores a file with a plane's data, in place of any of that name. It appears only once
	// whole. The result tells a person where it lies.
	Keep(ctx context.Context, plane Plane, name string, content io.Reader) (where string, err error)
	// Run carries out a task, with no more rights than the plane's workloads have, and returns its result. Unlike
	// the other methods it waits.
	Run(ctx context.Context, plane Plane, task workload.Task) (map[string][]byte, error)
	// Logs writes a workload's output.
	Logs(ctx context.Context, plane Plane, options LogOptions, to io.Writer) error
	// Watch calls changed, until ctx ends, with the ID of each plane of which Observe or Remove
	// may have something new to say.
	Watch(ctx context.Context, changed func(id string)) error
}

// The errors of Expose that only a person can fix.
var (
	ErrDataLost     = errors.New("the control plane's data is gone")
	ErrAddressTaken = errors.New("the address is taken")
	// ErrUnexpectedData is for a plane that has run, and is neither Initialized nor Restoring.
	ErrUnexpectedData = errors.New("the control plane has data, but no record that it was initialized")
)

// Pending is the error of an Expose that has asked for an address, and has none yet.
type Pending struct {
	Message string
	// Overdue says that more waiting is unlikely to help.
	Overdue bool
}

func (p *Pending) Error() string { return p.Message }

// ExitError is the error of a Run in which a step ended in failure.
type ExitError struct {
	Step string
	// Status is its exit status. A signal is -1 for a process, and 128 and its number for a container.
	Status int
	// Message is the line of its output that best says why.
	Message string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s ended (exit status %d); termination message: %q", e.Step, e.Status, e.Message)
}

// Killed reports whether the step did not end by itself. 255 is how Kubernetes' binaries end on a fatal error.
func (e *ExitError) Killed() bool { return e.Status < 0 || e.Status >= 128 && e.Status != 255 }

// State is what a plane is doing.
type State struct {
	// Workloads are in the order in which they were applied. One that is Ready runs as it was last applied.
	// Those with no replica are left out.
	Workloads []v1beta1.ComponentStatus
	// Stopping says that one of those still runs.
	Stopping  bool
	Endpoints []Endpoint
	// WakeRequested says that a client has waited at the plane's Hold. LastClient is when one was last connected.
	WakeRequested bool
	LastClient    time.Time
	// DiskFull, if not nil, names a disk that the plane needs room on.
	DiskFull error
}

// AddActivity takes in what the gateway reports of one port.
func (s *State) AddActivity(plane Plane, activity gateway.Activity) {
	if plane.Hold != "" && activity.WakeRequest == plane.Hold {
		s.WakeRequested = true
	}
	if activity.LastClient.After(s.LastClient) {
		s.LastClient = activity.LastClient
	}
}

// An Endpoint is one address of a published port.
type Endpoint struct {
	workload.PortID
	// Address lacks what the runtime does not know of it.
	Address workload.Address
	Serving bool
	// Problem, if not empty, says why it cannot serve and what to do.
	Problem string
	// Note is something that its clients should know.
	Note string
}

// Is reports whether this is a port's endpoint at an address.
func (e Endpoint) Is(port workload.PortID, at workload.Address) bool {
	return e.PortID == port && (e.Address.Host == "" || e.Address.Host == at.Host) &&
		(e.Address.Port == 0 || e.Address.Port == at.Port)
}

// LogOptions pick a log and a part of it.
type LogOptions struct {
	Workload string
	// Log is a process's name, or the name of a further log of the workload.
	Log string
	// Tail is how many last lines to begin with. A negative number means all.
	Tail   int
	Follow bool
}
