package supervisor

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Group is the record of all that runs for one control plane.
type Group struct {
	// Units stop in reverse order.
	Units []Unit `json:"units,omitempty"`
	// Priority and Memory, in bytes, decide when it may start from nothing.
	Priority workload.Priority `json:"priority,omitempty"`
	Memory   int64             `json:"memory,omitempty"`
	// Remove asks for the group's directory, data included, and then this record to be deleted.
	// A record that merely vanishes only stops its processes.
	Remove bool `json:"remove,omitempty"`
}

// A Unit is some commands that share a working directory.
type Unit struct {
	Name         string         `json:"name"`
	After        []string       `json:"after,omitempty"`
	Volume       bool           `json:"volume,omitempty"`
	RestartToken string         `json:"restartToken,omitempty"`
	Files        workload.Files `json:"files,omitempty"`
	Commands     []Command      `json:"commands"`
}

// A Command is one process to keep running.
type Command struct {
	Name string `json:"name"`
	// Path, unless it is absolute, lies below the home, which can therefore be moved.
	Path string   `json:"path"`
	Args []string `json:"args,omitempty"`
	Env  []string `json:"env,omitempty"`
	// Before are run to their end before each start.
	Before []Command `json:"before,omitempty"`
	// ReadyURL and LiveURL may be empty.
	ReadyURL  string        `json:"readyURL,omitempty"`
	LiveURL   string        `json:"liveURL,omitempty"`
	StopGrace time.Duration `json:"stopGrace"`
	// TimerSlack, if set, replaces the kernel's 50 µs.
	TimerSlack time.Duration `json:"timerSlack,omitempty"`
	// Connects, if set, has the only TCP ports that it can connect to, where the kernel enforces that.
	Connects []int32 `json:"connects,omitempty"`
	// Hidden are files of the machine that it cannot read, likewise.
	Hidden []string `json:"hidden,omitempty"`
}

func (c Command) binary(h home.Home) string {
	if filepath.IsAbs(c.Path) {
		return c.Path
	}
	return filepath.Join(string(h), c.Path)
}

// fingerprint changes when, and only when, a command has to be restarted.
func (u Unit) fingerprint(c Command) string {
	static := map[string][]byte{}
	for name, content := range u.Files {
		if !content.Reloads {
			static[name] = content.Data
		}
	}
	parts := []any{c.Path, c.Args, c.Env, u.RestartToken, static}
	for _, first := range c.Before {
		parts = append(parts, first)
	}
	if len(c.Hidden) > 0 {
		parts = append(parts, c.Hidden)
	}
	if len(c.Connects) > 0 {
		parts = append(parts, c.Connects)
	}
	data, _ := json.Marshal(parts)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// A Report is the supervisor's account of one Group.
type Report struct {
	Supervisor int `json:"supervisor"`
	// Error says why the record cannot be carried out.
	Error     string          `json:"error,omitempty"`
	Processes []ProcessReport `json:"processes,omitempty"`
}

// Process returns what is reported of a command, if that is about the command as it is now recorded.
func (r *Report) Process(u Unit, c Command) (ProcessReport, bool) {
	if r != nil {
		fingerprint := u.fingerprint(c)
		for _, p := range r.Processes {
			if p.Unit == u.Name && p.Command == c.Name && p.Fingerprint == fingerprint {
				return p, true
			}
		}
	}
	return ProcessReport{}, false
}

// A Phase sums up a process.
type Phase string

// The phases.
const (
	Waiting  Phase = "Waiting"
	Starting Phase = "Starting"
	Ready    Phase = "Ready"
	Failing  Phase = "Failing"
)

// A ProcessReport is the state of one Command.
type ProcessReport struct {
	Unit        string `json:"unit"`
	Command     string `json:"command"`
	Fingerprint string `json:"fingerprint"`
	Phase       Phase  `json:"phase"`
	PID         int    `json:"pid,omitempty"`
	Restarts    int32  `json:"restarts,omitempty"`
	Message     string `json:"message,omitempty"`
	// DataLost says what is wrong with its volume, if that keeps it from starting.
	DataLost string `json:"dataLost,omitempty"`
}

// Groups is the table that the supervisor carries out.
func Groups(h home.Home) statefile.Table[Group] {
	return statefile.Table[Group]{Dir: h.Workloads(), Durability: statefile.Durable}
}

// NodesPrefix and a control plane's ID name the group of its local nodes.
const NodesPrefix = "nodes-"

// PlaneIDs lists the groups that are control planes.
func PlaneIDs(h home.Home) ([]string, error) {
	ids, err := Groups(h).IDs()
	return slices.DeleteFunc(ids, func(id string) bool { return strings.HasPrefix(id, NodesPrefix) }), err
}

// Reports is the table that the supervisor writes.
func Reports(h home.Home) statefile.Table[Report] {
	return statefile.Table[Report]{Dir: h.Run("workloads"), Durability: statefile.Volatile}
}

// ErrNotRunning says that nothing watches over a home's processes.
var ErrNotRunning = errors.New("the supervisor is not running\n  run `hangar up`")

// CurrentReport returns what the running supervisor says of a group, or nil if it has said nothing yet.
func CurrentReport(h home.Home, id string) (*Report, error) {
	pid, err := h.SupervisorLock().Holder()
	if err != nil {
		return nil, err
	}
	if pid == 0 {
		return nil, ErrNotRunning
	}
	report, err := Reports(h).Get(id)
	if err != nil || report == nil || report.Supervisor != pid {
		return nil, nil //nolint:nilerr // a report cut short by a power cut is about to be replaced
	}
	return report, nil
}

// UnitDir is a unit's working directory.
func UnitDir(h home.Home, id, unit string) string { return filepath.Join(h.Plane(id), unit) }

// LogPath is the file that a command's output goes to.
func LogPath(h home.Home, id, unit, command string) string {
	return filepath.Join(UnitDir(h, id, unit), workload.LogDir, command+".log")
}

// Removing reports whether a group's removal has been asked for, and has yet to end.
func Removing(h home.Home, id string) bool {
	group, _ := Groups(h).Get(id)
	return group != nil && group.Remove
}
