package fake_test

import (
	"errors"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/contract"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

// model shows the contract what its puppet would see in a fake runtime.
type model struct{ *fake.Runtime }

func (m model) Ask(id, name string) (contract.Sight, error) {
	if !m.Ready(id, name) {
		return contract.Sight{}, errors.New("connection refused")
	}
	w := m.Running(id)[name]
	return contract.Sight{
		Born:     int64(m.Starts(id)[name]),
		Text:     w.Processes[0].Flags["text"],
		Reloaded: string(w.Files["reloaded"].Data),
		Static:   string(w.Files["static"].Data),
		Runs:     m.Volume(id, name).Boots,
	}, nil
}

func TestContract(t *testing.T) {
	rt := fake.New(fake.Options{})
	rt.Fail(fake.AnyPlane, "out of cheese", fake.Flag("die"))
	contract.Test(t, contract.Subject{Runtime: rt, Model: model{rt}})
}

// started returns a plane with one workload, "store", which has a volume.
func started(t *testing.T) (*fake.Runtime, runtime.Plane, workload.Needs) {
	rt := fake.New(fake.Options{})
	plane := runtime.Plane{ID: "one"}
	needs := workload.Needs{Volumes: []workload.Volume{{Workload: "store"}}}
	Must(rt.Expose(t.Context(), plane, needs))(t)
	Check(t, rt.Apply(t.Context(), plane, []workload.Workload{{Name: "store", Replicas: 1, Volume: true}}))
	plane.Initialized = true
	return rt, plane, needs
}

func TestDataHasAnIdentity(t *testing.T) {
	rt, plane, needs := started(t)
	data := func() string { return rt.Volume(plane.ID, "store").Data }
	first := data()
	rt.Crash(plane.ID, "store")
	if first == "" || data() != first {
		t.Errorf("the data was %q, and after a crash is %q", first, data())
	}

	for name, lose := range map[string]func(id, name string) func(){"lost": rt.LoseVolume, "emptied": rt.EmptyVolume} {
		putBack := lose(plane.ID, "store")
		if _, err := rt.Expose(t.Context(), plane, needs); !errors.Is(err, runtime.ErrDataLost) || rt.Ready(plane.ID, "store") {
			t.Errorf("with the volume %s, the workload is ready or Expose gives %v", name, err)
		}
		putBack()
		if data() != first || !rt.Ready(plane.ID, "store") {
			t.Errorf("with the %s volume back, the data is %q", name, data())
		}
	}

	rt.LoseVolume(plane.ID, "store")
	plane.Initialized = false
	Must(rt.Expose(t.Context(), plane, needs))(t)
	Check(t, rt.Apply(t.Context(), plane, []workload.Workload{{Name: "store", Replicas: 1, Volume: true}}))
	if data() == first || data() == "" {
		t.Errorf("after an empty start the data is %q", data())
	}
}

func TestFaultsOfAWorkloadEndWhenUndone(t *testing.T) {
	rt, plane, _ := started(t)
	state := func() runtime.State { return Must(rt.Observe(t.Context(), plane))(t) }
	for want, inject := range map[v1beta1.ComponentState]func() func(){
		v1beta1.ComponentFailing:  func() func() { return rt.Fail(plane.ID, "no", fake.Named("store")) },
		v1beta1.ComponentStarting: func() func() { return rt.Stall(fake.AnyPlane) },
		v1beta1.ComponentReady:    func() func() { return rt.Fail("another", "no") },
	} {
		undo := inject()
		during := state().Workloads[0].State
		undo()
		if after := state().Workloads[0].State; during != want || after != v1beta1.ComponentReady {
			t.Errorf("want %s and then Ready, got %s and then %s", want, during, after)
		}
	}

	undo := rt.Linger(plane.ID)
	Check(t, rt.Apply(t.Context(), plane, nil))
	lingered := state().Stopping
	undo()
	if !lingered || state().Stopping {
		t.Errorf("Stopping was %t, and then %t", lingered, state().Stopping)
	}
}

func TestAWakeRequestCountsOnlyForItsHold(t *testing.T) {
	rt, plane, needs := started(t)
	plane.Hold = "first"
	Must(rt.Expose(t.Context(), plane, needs))(t)
	rt.Connect(plane.ID)
	for hold, want := range map[string]bool{"first": true, "second": false, "": false} {
		plane.Hold = hold
		if got := Must(rt.Observe(t.Context(), plane))(t).WakeRequested; got != want {
			t.Errorf("with the hold %q: %t", hold, got)
		}
	}
}
