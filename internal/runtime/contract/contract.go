// Package contract holds the tests that every runtime has to pass.
package contract

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

// A Subject is a runtime under test.
type Subject struct {
	Runtime runtime.Runtime
	// Puppet is a program that calls RunPuppet when its first argument is PuppetCommand.
	Puppet v1beta1.Program
	// Prepare, if not nil, makes what a plane has before a runtime sees it.
	Prepare func(*testing.T, runtime.Plane)
	// Model is set, in place of Puppet, for a runtime that runs no processes. It is spared the tests of their output.
	Model Model
}

// A Model stands in for the puppets of a runtime that runs none.
type Model interface {
	// Ask returns what a workload's puppet would see, or an error if it would not answer.
	Ask(id, name string) (Sight, error)
	// Crash has a workload end unasked.
	Crash(id, name string)
}

// A stage is one plane with two puppets: "front", which is published, waits for "back", which has a volume.
type stage struct {
	Subject
	plane    runtime.Plane
	needs    workload.Needs
	topology workload.Topology
	plan     []workload.Workload
}

func port(name string) workload.PortID { return workload.PortID{Workload: name, Port: "http"} }

func newStage(t *testing.T, subject Subject) *stage {
	id := strings.ToLower(rand.Text()[:12])
	s := &stage{Subject: subject, plane: runtime.Plane{ID: id, Namespace: id}, needs: workload.Needs{
		Listeners: []workload.Listener{
			{PortID: port("back"), Usual: 8080, Publish: &workload.Publishing{}},
			{PortID: port("front"), Usual: 8080, Publish: &workload.Publishing{}},
		},
		Volumes: []workload.Volume{{Workload: "back", Size: resource.MustParse("16Mi")}},
	}}
	if s.Prepare != nil {
		s.Prepare(t, s.plane)
	}
	s.topology = Must(s.Runtime.Expose(t.Context(), s.plane, s.needs))(t)
	for _, name := range []string{"back", "front"} {
		number := s.topology.Internal[port(name)].Port
		s.plan = append(s.plan, workload.Workload{
			Name:     name,
			Replicas: 1,
			Ports:    []workload.Port{{Name: "http", Number: number}},
			Files:    workload.Files{"static": workload.Static([]byte("1")), "reloaded": workload.Reloaded([]byte("1"))},
			Processes: []workload.Process{{
				Name:      name,
				Program:   s.Puppet,
				Command:   []string{PuppetCommand},
				StopGrace: time.Second,
				Flags:     workload.Flags{"listen": workload.Address{Host: s.topology.BindIP, Port: number}.String()},
				Ready:     &workload.Probe{Port: "http", Path: "/"},
			}},
		})
	}
	s.plan[0].Volume, s.plan[0].Exclusive = true, true
	s.plan[1].After = []string{"back"}
	t.Cleanup(func() { s.remove(t) })
	return s
}

// apply waits until the workloads are in some states.
func (s *stage) apply(t *testing.T, back, front v1beta1.ComponentState) (state runtime.State) {
	t.Helper()
	Eventually(t, func() (err error) {
		if err := s.Runtime.Apply(t.Context(), s.plane, s.plan); err != nil {
			return err
		}
		state, err = s.Runtime.Observe(t.Context(), s.plane)
		if err != nil || len(state.Workloads) != 2 || state.Workloads[0].State != back ||
			state.Workloads[1].State != front || !state.Endpoints[0].Serving || !state.Endpoints[1].Serving {
			return fmt.Errorf("state %+v, error %w", state, err)
		}
		return nil
	})
	return state
}

func (s *stage) ready(t *testing.T) {
	t.Helper()
	s.apply(t, v1beta1.ComponentReady, v1beta1.ComponentReady)
}

func (s *stage) ask(name string) (Sight, error) {
	if s.Model != nil {
		return s.Model.Ask(s.plane.ID, name)
	}
	return s.get(name, "/")
}

func (s *stage) crash(name string) {
	if s.Model != nil {
		s.Model.Crash(s.plane.ID, name)
		return
	}
	_, _ = s.get(name, "/exit") // it ends before it answers
}

func (s *stage) get(name, path string) (seen Sight, err error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet,
		"http://"+s.topology.Published[port(name)].String()+path, nil)
	if err != nil {
		return seen, err
	}
	request.Close = true
	response, err := (&http.Client{Timeout: 2 * time.Second}).Do(request)
	if err != nil {
		return seen, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&seen)
	return seen, err
}

// see waits for the first answer, since a route may be a moment behind its backend.
func (s *stage) see(t *testing.T, name string) (seen Sight) {
	t.Helper()
	Eventually(t, func() (err error) {
		seen, err = s.ask(name)
		return err
	})
	return seen
}

func (s *stage) remove(t *testing.T) {
	Eventually(t, func() error {
		if done, err := s.Runtime.Remove(context.Background(), s.plane); !done {
			return errors.Join(errors.New("not removed"), err)
		}
		return nil
	})
}

// Test tests a runtime.
func Test(t *testing.T, subject Subject) {
	t.Run("contract", func(t *testing.T) { testAll(t, subject) })
}

func testAll(t *testing.T, subject Subject) {
	tests := map[string]func(*testing.T, *stage){
		"addresses never change, and are each plane's own":   stableAddresses,
		"an old address is served for as long as it is kept": keptAddress,
		"a change restarts only what needs it":               minimalRestarts,
		"a refresh changes only reloaded files":              refresh,
		"a process that ends is restarted on its data":       restartOnData,
		"a crash loop says why, and holds others up":         crashLoop,
		"data is never taken for a new plane's":              unexpectedData,
		"removal leaves nothing, not even data":              removal,
		"keeping a file says where, or why not":              keep,
		"news arrives by watch":                              news,
	}
	if subject.Model == nil {
		tests["logs can be tailed"] = logs
		tests["what comes first has ended before a start"] = before
		tests["a task's steps run in order, or it says why not"] = task
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newStage(t, subject))
		})
	}
}

func stableAddresses(t *testing.T, s *stage) {
	s.plane.Initialized = true
	if again := Must(s.Runtime.Expose(t.Context(), s.plane, s.needs))(t); !reflect.DeepEqual(again, s.topology) {
		t.Errorf("first %v, then %v", s.topology, again)
	}
	other := newStage(t, s.Subject).topology
	if other.Published[port("front")] == s.topology.Published[port("front")] ||
		other.Internal[port("front")] == s.topology.Internal[port("front")] {
		t.Errorf("two planes share an address: %v and %v", s.topology, other)
	}
}

func keptAddress(t *testing.T, s *stage) {
	s.ready(t)
	s.plane.Initialized = true
	front := port("front")
	publish := s.needs.Listeners[1].Publish
	old := s.topology.Published[front]
	// It is a node port, and below those that a runtime picks first.
	moved := workload.Address{Host: old.Host, Port: 30000 + int32(crc32.ChecksumIEEE([]byte(s.plane.ID))%80)}
	publish.Strategy.Type = v1beta1.NodePort
	publish.Strategy.NodePort = &v1beta1.NodePortPublishingStrategy{Address: moved.Host, Port: moved.Port}
	serves := func(at workload.Address, want bool) {
		t.Helper()
		s.topology.Published[front] = at
		Eventually(t, func() error {
			state, err := s.Runtime.Observe(t.Context(), s.plane)
			has := slices.ContainsFunc(state.Endpoints, func(e runtime.Endpoint) bool { return e.Is(front, at) && e.Serving })
			if err != nil || has != want {
				return fmt.Errorf("want %s served: %t; have %+v, error %w", at, want, state.Endpoints, err)
			}
			if _, err := s.ask("front"); s.Model == nil && (err == nil) != want {
				return fmt.Errorf("want an answer at %s: %t; error %w", at, want, err)
			}
			return nil
		})
	}

	publish.Keep = []workload.Address{old}
	both := Must(s.Runtime.Expose(t.Context(), s.plane, s.needs))(t)
	if both.Published[front] != moved || !slices.Equal(both.Kept[front], publish.Keep) {
		t.Fatalf("published %v, kept %v", both.Published, both.Kept)
	}
	s.ready(t)
	serves(old, true)
	serves(moved, true)

	publish.Keep = []workload.Address{moved}
	Must(s.Runtime.Expose(t.Context(), s.plane, s.needs))(t)
	serves(old, false)
	serves(moved, true)
}

func minimalRestarts(t *testing.T, s *stage) {
	s.ready(t)
	back := s.see(t, "back")
	front := s.see(t, "front")
	s.plan[1].Files["reloaded"] = workload.Reloaded([]byte("2"))
	s.ready(t)
	Eventually(t, func() error {
		if now := s.see(t, "front"); now.Reloaded != "2" || now.Born != front.Born {
			return fmt.Errorf("after a change to a reloaded file: %+v, then %+v", front, now)
		}
		return nil
	})
	const text = "$(HOME) ${PATH} {replica} 'a b' \"c\"\n;"
	for what, change := range map[string]func(){
		"a static file":     func() { s.plan[1].Files["static"] = workload.Static([]byte("2")) },
		"a flag":            func() { s.plan[1].Processes[0].Flags["text"] = text },
		"the restart token": func() { s.plan[1].RestartToken = "now" },
	} {
		change()
		s.ready(t)
		if now := s.see(t, "front"); now.Born == front.Born {
			t.Errorf("after a change to %s, Ready describes the old process", what)
		}
		front = s.see(t, "front")
	}
	if front.Static != "2" || front.Text != text || s.see(t, "back") != back {
		t.Errorf("front sees %+v; back was %+v and is %+v", front, back, s.see(t, "back"))
	}
}

func refresh(t *testing.T, s *stage) {
	s.ready(t)
	want := s.see(t, "front")
	want.Reloaded = "2"
	s.plan[1].Files = workload.Files{"static": workload.Static([]byte("2")), "reloaded": workload.Reloaded([]byte("2"))}
	s.plan[1].Processes[0].Flags["text"] = "changed"
	Check(t, s.Runtime.Refresh(t.Context(), s.plane, s.plan))
	Eventually(t, func() error {
		if now := s.see(t, "front"); now != want {
			return fmt.Errorf("want %+v, have %+v", want, now)
		}
		return nil
	})
}

func restartOnData(t *testing.T, s *stage) {
	s.ready(t)
	s.see(t, "back")
	s.crash("back")
	Eventually(t, func() error {
		if seen, err := s.ask("back"); seen.Runs < 2 {
			return errors.Join(errors.New("no second run on the volume"), err)
		}
		return nil
	})
	state := s.apply(t, v1beta1.ComponentReady, v1beta1.ComponentReady)
	if state.Workloads[0].Restarts == 0 || state.Workloads[1].Restarts != 0 {
		t.Errorf("restarts: %+v", state.Workloads)
	}
}

func crashLoop(t *testing.T, s *stage) {
	s.plan[0].Processes[0].Flags["die"] = "out of cheese"
	state := s.apply(t, v1beta1.ComponentFailing, v1beta1.ComponentWaiting)
	Contains(t, state.Workloads[0].Message, "out of cheese", "3")
	Contains(t, state.Workloads[1].Message, "back")
	delete(s.plan[0].Processes[0].Flags, "die")
	s.ready(t)
}

func logs(t *testing.T, s *stage) {
	s.ready(t)
	for tail, want := range map[int]string{
		-1: "first line\nsecond line\n",
		5:  "first line\nsecond line\n",
		1:  "second line\n",
		0:  "",
	} {
		var text strings.Builder
		Check(t, s.Runtime.Logs(t.Context(), s.plane, runtime.LogOptions{Workload: "front", Log: "front", Tail: tail}, &text))
		if text.String() != want {
			t.Errorf("tail %d gave %q", tail, text.String())
		}
	}
}

func unexpectedData(t *testing.T, s *stage) {
	s.ready(t)
	if _, err := s.Runtime.Expose(t.Context(), s.plane, s.needs); !errors.Is(err, runtime.ErrUnexpectedData) {
		t.Errorf("exposing a plane that has run as a new one: %v", err)
	}
	s.plane.Restoring = true
	Must(s.Runtime.Expose(t.Context(), s.plane, s.needs))(t)
}

func removal(t *testing.T, s *stage) {
	s.ready(t)
	s.remove(t)
	if _, err := s.ask("front"); err == nil {
		t.Error("it still answers")
	}
	if state := Must(s.Runtime.Observe(t.Context(), s.plane))(t); len(state.Workloads)+len(state.Endpoints) > 0 {
		t.Errorf("left %+v", state)
	}
	s.plane.Initialized = true
	if _, err := s.Runtime.Expose(t.Context(), s.plane, s.needs); !errors.Is(err, runtime.ErrDataLost) {
		t.Errorf("exposing a plane whose data is gone: %v", err)
	}
}

func keep(t *testing.T, s *stage) {
	s.ready(t)
	where := Must(s.Runtime.Keep(t.Context(), s.plane, "kept", strings.NewReader("whole")))(t)
	if !strings.Contains(where, "kept") {
		t.Errorf("it is said to lie at %q", where)
	}
	_, err := s.Runtime.Keep(t.Context(), s.plane, "kept", iotest.ErrReader(errors.New("cut short")))
	ErrorContains(t, err, "cut short")
}

func news(t *testing.T, s *stage) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var ready sync.Once
	told := errors.New("was never told that the workloads are ready")
	Check(t, s.Runtime.Apply(ctx, s.plane, s.plan))
	Check(t, s.Runtime.Watch(ctx, func(id string) {
		if id == s.plane.ID {
			_ = s.Runtime.Apply(ctx, s.plane, s.plan) // a race is tried again at the next news
		}
		state, _ := s.Runtime.Observe(ctx, s.plane)
		if id == s.plane.ID && len(state.Workloads) == 2 && state.Workloads[1].State == v1beta1.ComponentReady {
			ready.Do(func() {
				told = nil
				cancel()
			})
		}
	}))
	Check(t, told)
}
