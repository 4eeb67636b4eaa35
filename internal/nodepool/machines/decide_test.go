package machines

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/hangar-project/hangar/internal/platform"
	. "github.com/hangar-project/hangar/test/framework"
)

// A pool is a model of a cloud and its cluster, in which each thing takes some steps.
type model struct {
	Facts
	made int
	// broken keeps new machines from joining.
	broken bool
}

func (m *model) add(ready, outdated bool) {
	m.made++
	machine := Machine{Machine: platform.Machine{Name: fmt.Sprint("m", m.made), Created: m.Now, OtherConfig: outdated, Joined: ready}}
	if ready {
		machine.Node = &Node{Since: m.Now}
	}
	m.Machines = append(m.Machines, machine)
}

func (m *model) available() int {
	return count(m.Machines, func(one Machine) bool { return one.ready() && !one.Leaving })
}

// step decides, and then lets each machine that moves picks come one step further.
func (m *model) step(moves func() bool) Steps {
	steps := Decide(m.Facts)
	m.Repairs, m.Now = steps.Repairs, m.Now.Add(time.Minute)
	m.Machines = slices.DeleteFunc(m.Machines, func(one Machine) bool { return one.Deleting && moves() })
	for i := range m.Machines {
		switch one := &m.Machines[i]; {
		case slices.ContainsFunc(steps.Retire, func(r Machine) bool { return r.Name == one.Name }):
			one.Leaving = true
		case !moves():
		case one.Leaving:
			one.Deleting = true
		case one.Node == nil && !m.broken:
			one.Node, one.Joined = &Node{Since: m.Now}, true
		}
	}
	for range steps.Create {
		m.add(false, false)
	}
	return steps
}

func newModel(t *rapid.T) (m *model, surge, unavailable int) {
	amount := rapid.SampledFrom([]intstr.IntOrString{intstr.FromInt32(0), intstr.FromInt32(1), intstr.FromInt32(3), intstr.FromString("25%"), intstr.FromString("100%")})
	m = &model{Facts: Facts{Size: rapid.IntRange(0, 8).Draw(t, "size"), NodesKnown: true, Usable: true, Now: time.Unix(1e9, 0), Generation: 1, Policy: Policy{
		Roll: true, Surge: amount.Draw(t, "surge"), Unavailable: amount.Draw(t, "unavailable"), JoinTimeout: time.Hour, UnhealthyTimeout: time.Hour,
	}}}
	surge, unavailable = m.pace(m.Size)
	return m, surge, unavailable
}

func TestAnyPoolComesToItsSpecWithinItsBudgets(t *testing.T) {
	Property(t, func(t *rapid.T) {
		m, surge, unavailable := newModel(t)
		for range rapid.IntRange(0, 10).Draw(t, "machines") {
			m.add(true, rapid.Bool().Draw(t, "outdated"))
		}
		floor, slow := min(m.available(), m.Size-unavailable), rapid.IntRange(0, 20).Draw(t, "slow steps")
		for i := range slow + 60 {
			had := len(m.Machines)
			steps := m.step(func() bool { return i >= slow || rapid.Bool().Draw(t, "moves") })
			if m.available() < floor || steps.Create > 0 && had+steps.Create > m.Size+surge {
				t.Fatalf("%d are available and %d are made beside %d", m.available(), steps.Create, had)
			}
		}
		if len(m.Machines) != m.Size || m.available() != m.Size || slices.ContainsFunc(m.Machines, Machine.Outdated) {
			t.Fatalf("it ends with %+v", m.Machines)
		}
	})
}

func TestMachinesThatNeverJoinHaltARolloutAndThenRepair(t *testing.T) {
	Property(t, func(t *rapid.T) {
		m, surge, unavailable := newModel(t)
		m.broken, m.Repair = true, true
		for range m.Size {
			m.add(true, true)
		}
		var last Steps
		for range 600 {
			last = m.step(func() bool { return true })
		}
		if made := m.made - m.Size; m.available() < m.Size-unavailable || made > surge+unavailable+maxRepairs || m.Size > 0 && last.Brake == "" {
			t.Fatalf("%d are available, %d were made, and the brake says %q", m.available(), made, last.Brake)
		}
	})
}

func TestWhatIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model)
		retire int
	}{
		"nothing goes while the cluster has not answered": {func(m *model) { m.NodesKnown, m.Size = false, 0 }, 0},
		"no outdated machine goes while none can be made": {func(m *model) { m.Usable, m.Machines[0].OtherTemplate = false, true }, 0},
		"a machine whose Node was deleted goes":           {func(m *model) { m.Machines[0].Node = nil }, 1},
		"of two sick nodes one is repaired at a time":     {func(m *model) { m.Machines[0].Node.Unready, m.Machines[1].Node.Unready = "down", "down" }, 1},
		"an outage of most nodes is not repaired": {func(m *model) {
			for _, one := range m.Machines[:3] {
				one.Node.Unready = "down"
			}
		}, 0},
	} {
		m := &model{Facts: Facts{Size: 5, NodesKnown: true, Usable: true, Policy: Policy{Roll: true, Repair: true}}}
		for range m.Size {
			m.add(true, false)
		}
		if c.change(m); len(Decide(m.Facts).Retire) != c.retire {
			t.Errorf("%s: %+v", name, Decide(m.Facts))
		}
	}
}
