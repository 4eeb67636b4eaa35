package localnode

import "github.com/hangar-project/hangar/internal/lib/problem"

// A Finding is the result of one check of the machine.
type Finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Result string `json:"result"`
	// Fix is mostly a command.
	Fix string `json:"fix,omitempty"`
}

// Findings are those of Doctor.
type Findings []Finding

// Problems returns those that keep nodes from running.
func (f Findings) Problems() (found problem.List) {
	for _, finding := range f {
		if !finding.OK {
			found.Add(finding.Check, finding.Result, finding.Fix)
		}
	}
	return found
}

func limitsNote(obstacle string) string {
	if obstacle == "" {
		return "pods' resource limits are enforced"
	}
	return "pods' resource limits are accepted and not enforced: " + obstacle
}
