// Package workload declares what runs, in terms that fit processes and pods alike.
package workload

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// A Workload is one or more processes that run side by side in one working directory.
type Workload struct {
	Name string `json:"name"`
	// After names the workloads that must be ready before this one starts. It stops before they do.
	After    []string `json:"after,omitempty"`
	Replicas int      `json:"replicas"`
	// Exclusive forbids an old and a new copy of a replica to run at the same time.
	Exclusive bool `json:"exclusive,omitempty"`
	// Volume gives each replica a DataDir that outlives it. Needs must have asked for it.
	Volume bool `json:"volume,omitempty"`
	// Outbound says that it calls hosts outside the management side, such as webhooks.
	Outbound bool `json:"outbound,omitempty"`
	// RestartToken restarts the workload whenever it changes.
	RestartToken string `json:"restartToken,omitempty"`
	Ports        []Port `json:"ports,omitempty"`
	Files        Files  `json:"files,omitempty"`
	// Before are run to their end, in order, before the processes start. In a pod that is once, and elsewhere at each start.
	Before    []Process `json:"before,omitempty"`
	Processes []Process `json:"processes"`
}

// The directories below a workload's working directory. Plans use only these relative paths, which keeps
// them the same on every runtime and keeps socket paths short.
const (
	FilesDir  = "files"
	DataDir   = "data"
	LogDir    = "logs"
	SocketDir = "sockets" // also for scratch files
)

// File is the path at which a process finds one of its workload's Files.
func File(name string) string { return FilesDir + "/" + name }

// Files are a workload's files by name. All are treated as secret.
type Files map[string]Content

// Content is what a file holds.
type Content struct {
	Data []byte `json:"data"`
	// Reloads says that the program notices a change itself. Otherwise a change restarts it.
	Reloads bool `json:"reloads,omitempty"`
}

// Static is a file that its program reads once.
func Static(data []byte) Content { return Content{Data: data} }

// Reloaded is a file that its program reads again when it changes.
func Reloaded(data []byte) Content { return Content{Data: data, Reloads: true} }

// A Port is where a workload listens.
type Port struct {
	Name   string `json:"name"`
	Number int32  `json:"number"`
	// Callers names the workloads that connect to it. A runtime that can, keeps all others out.
	Callers []string `json:"callers,omitempty"`
}

// A Process is one running program.
type Process struct {
	Name    string          `json:"name"`
	Program v1beta1.Program `json:"program"`
	// Command comes before the flags.
	Command []string `json:"command,omitempty"`
	Flags   Flags    `json:"flags,omitempty"`
	// ReplicaFlags are flags in whose values Ordinal stands for the replica's number. Users' text
	// never goes here.
	ReplicaFlags Flags             `json:"replicaFlags,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	Resources    v1beta1.Resources `json:"resources,omitzero"`
	// SecretEnv has further variables, each with the name of the file in Files that holds its value.
	SecretEnv map[string]string `json:"secretEnv,omitempty"`
	// FixedFiles has, by the absolute path at which the program insists on it, the name of a file in Files. A runtime
	// that cannot put it there keeps the program from reading whatever the machine has at that path.
	FixedFiles map[string]string `json:"fixedFiles,omitempty"`
	// Connects, if set, has the only TCP ports that it needs to call. A runtime whose loopback is shared keeps it from others.
	Connects []int32 `json:"connects,omitempty"`
	// Ready passes when the process can do its work. Live fails when only a restart can help.
	Ready *Probe `json:"ready,omitempty"`
	Live  *Probe `json:"live,omitempty"`
	// StopGrace is the time between SIGTERM and SIGKILL.
	StopGrace time.Duration `json:"stopGrace"`
	// TimerSlack is how late its timers may fire, so that one wake-up serves several. A pod cannot ask for that.
	TimerSlack time.Duration `json:"timerSlack,omitempty"`
}

// Ordinal stands for a replica's number, counted from 0.
const Ordinal = "{replica}"

// ForReplica puts a replica's number in place of Ordinal.
func ForReplica(pattern string, replica int) string {
	return strings.ReplaceAll(pattern, Ordinal, strconv.Itoa(replica))
}

// Args returns one replica's arguments, in a fixed order.
func (p Process) Args(replica int) []string {
	return p.ArgsAs(func(text string) string { return text }, strconv.Itoa(replica))
}

// ArgsAs is Args for a runtime that fills in the replica's number later. quote keeps it from filling in anything else.
func (p Process) ArgsAs(quote func(string) string, ordinal string) []string {
	flags := Flags{}
	for name, value := range p.Flags {
		flags[name] = quote(value)
	}
	for name, value := range p.ReplicaFlags {
		flags[name] = strings.ReplaceAll(quote(value), Ordinal, ordinal)
	}
	args := slices.Clone(p.Command)
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		for value := range strings.SplitSeq(flags[name], repeat) {
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

// Flags maps a flag's name, without dashes, to its value.
type Flags map[string]string

// repeat is the one byte that no argument can hold.
const repeat = "\x00"

// Repeated is the value of a flag that is given once for each of values.
func Repeated(values ...string) string { return strings.Join(values, repeat) }

// Bool is the value of a switch.
func Bool(b bool) string { return strconv.FormatBool(b) }

// Int is the value of a numeric flag.
func Int[T ~int | ~int32 | ~int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// A Probe is an HTTP GET that carries no credential.
type Probe struct {
	Port string `json:"port"`
	Path string `json:"path"`
	TLS  bool   `json:"tls,omitempty"`
}

// Exclude has a server of Kubernetes' kind leave out one of its checks.
func (p *Probe) Exclude(check string) {
	separator := "?"
	if strings.Contains(p.Path, "?") {
		separator = "&"
	}
	p.Path += separator + "exclude=" + check
}

// A Priority orders the control planes that wait to start, where a runtime bounds how many do at once.
type Priority int

// The priorities, most urgent first.
const (
	// Unqueued is the management side's own.
	Unqueued Priority = iota
	Wake
	Start
	// Spare is a standby's.
	Spare
)
