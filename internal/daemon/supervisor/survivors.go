package supervisor

import (
	"encoding/json"

	"github.com/hangar-project/hangar/internal/daemon/home"
)

// A mark sits in a child's environment from its first instruction, and is how the next supervisor
// knows it. A pid file could be missing or stale; the mark cannot.
type mark struct {
	Home        home.Home `json:"home"`
	Group       string    `json:"group"`
	Unit        string    `json:"unit"`
	Command     string    `json:"command"`
	Fingerprint string    `json:"fingerprint"`
}

const markPrefix = "HANGAR_PROCESS_V1="

func (m mark) variable() string {
	data, _ := json.Marshal(m)
	return markPrefix + string(data)
}

// A survivor is a process that an earlier supervisor started.
type survivor struct {
	mark
	*process
}
