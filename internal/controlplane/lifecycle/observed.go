package lifecycle

import (
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
)

// Observed is what was seen after the plan of the stored stage was applied.
type Observed struct {
	// Components are the essential ones. No operation waits for an auxiliary one, or is undone because of it.
	Components []v1beta1.ComponentStatus
	// Stopping says that a process is on its way out, and Stopped that none is left.
	Stopping, Stopped bool
	// Usable says that a client would be served, and Settled that every replica is up to date as well.
	Usable, Settled bool
	// Failure describes the first component that is failing.
	Failure string
	// Endpoints are those of every address that is served.
	Endpoints []runtime.Endpoint
	// Nodes is nil unless the shape asks for it, and they have been listed.
	Nodes *Nodes
	// Task is the result so far of ControlPlane.Task.
	Task TaskResult
}

// Nodes describe a cluster's.
type Nodes struct {
	Count int
	// Behind names those that have yet to take up the keys and addresses.
	Behind []string
}

// A Task is slow work, which the controller does in the background. The zero Task is none.
type Task struct {
	Kind TaskKind
	// Run tells one run from another of the same kind.
	Run string
}

// TaskKind says what to do.
type TaskKind string

// The kinds.
const (
	TakeSnapshot   TaskKind = "take a snapshot of etcd"
	LoadBackup     TaskKind = "load the backup"
	CheckKMS       TaskKind = "check the KMS"
	WithdrawCAs    TaskKind = "withdraw the dropped CAs"
	RewriteSecrets TaskKind = "rewrite the Secrets"
	ReissueTokens  TaskKind = "reissue the tokens"
)

// A TaskResult is how far a Task is.
type TaskResult struct {
	Done bool
	// Location is where a snapshot lies.
	Location string
	// Error is that of the last attempt. Lasting says that it will not pass by itself.
	Error   string
	Lasting bool
}

// A Report is what the operations have to say to the status.
type Report struct {
	// Progress is what is under way.
	Progress Note
	// Blocked is why the holder of the lock cannot go on until a person acts.
	Blocked Note
	// Unfulfilled is a request that was rolled back, or cannot be carried out.
	Unfulfilled Note
	// OnTrial says that a failing component is Hangar's to deal with, by a rollback.
	OnTrial bool
}

// A Note is a condition's reason and message. The zero Note says nothing.
type Note struct{ Reason, Message string }

func (o Observed) first(matches func(v1beta1.ComponentStatus) bool) *v1beta1.ComponentStatus {
	if i := slices.IndexFunc(o.Components, matches); i >= 0 {
		return &o.Components[i]
	}
	return nil
}

func (o Observed) failing() *v1beta1.ComponentStatus {
	return o.first(func(c v1beta1.ComponentStatus) bool { return c.State == v1beta1.ComponentFailing })
}

func (o Observed) unready() *v1beta1.ComponentStatus {
	return o.first(func(c v1beta1.ComponentStatus) bool { return c.State != v1beta1.ComponentReady })
}

// Component returns the component of that name, which is Waiting if the runtime does not list it.
func (o Observed) Component(name string) v1beta1.ComponentStatus {
	if found := o.first(func(c v1beta1.ComponentStatus) bool { return c.Name == name }); found != nil {
		return *found
	}
	return v1beta1.ComponentStatus{Name: name, State: v1beta1.ComponentWaiting}
}
