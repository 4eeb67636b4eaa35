package contract

import (
	"errors"
	"testing"

	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func (s *stage) step(name, flag, value string) workload.Process {
	return workload.Process{Name: name, Program: s.Puppet, Command: []string{PuppetCommand}, Flags: workload.Flags{flag: value}}
}

func before(t *testing.T, s *stage) {
	s.plan[1].Before = []workload.Process{s.step("one", "note", "1"), s.step("two", "note", "2")}
	s.ready(t)
	if seen := s.see(t, "front"); seen.Notes != "12" {
		t.Errorf("it found the notes %q", seen.Notes)
	}
}

func task(t *testing.T, s *stage) {
	s.ready(t)
	job := workload.Task{
		Name:   "job",
		Files:  map[string][]byte{"kept/notes": []byte("0"), "other": nil},
		Result: "kept",
		Config: workload.Files{"note": workload.Static([]byte("!"))},
		Steps:  []workload.Process{s.step("one", "note", "1"), s.step("two", "note", "$(HOME)")},
	}
	result := Must(s.Runtime.Run(t.Context(), s.plane, job))(t)
	if len(result) != 1 || string(result["notes"]) != "01!$(HOME)!" {
		t.Errorf("the result is %q", result)
	}
	job.Steps[1] = s.step("two", "die", "out of cheese")
	_, err := s.Runtime.Run(t.Context(), s.plane, job)
	ErrorContains(t, err, "two ended", "3", "out of cheese")
	if exit, ok := errors.AsType[*runtime.ExitError](err); !ok || exit.Killed() {
		t.Errorf("%v is not a step's own exit", err)
	}
	s.ready(t)
}
