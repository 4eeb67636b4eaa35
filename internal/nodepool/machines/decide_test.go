package machines

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	. "github.com/hangar-project/hangar/test/framework"
)

// A model is a cloud and its cluster, in which each thing takes some steps.
type model struct {
	Facts
	made int
	// broken keeps new machines from joining.
	broken bool
}

func (m *model) addReady(outdated bool) {
	m.made++
	m.Machines = append(m.Machines, Machine{
		Name:     fmt.Sprint("m", m.made),
		Created:  m.Now,
		Outdated: outdated,
		Joined:   true,
		Node:     &Node{Ready: true, Since: m.Now},
	})
}

func (m *model) available() int {
	return count(m.Machines, func(one Machine) bool { return one.ready() && !one.Deleting })
}

func deletes(d Decision, m Machine) bool {
	return slices.ContainsFunc(d.Delete, func(deletion Deletion) bool { return deletion.Name == m.Name })
}

// step decides, and then lets each machine that moves picks come one step further.
func (m *model) step(moves func() bool) Decision {
	decision := Decide(m.Facts)
	m.Repairs = decision.Repairs
	m.Now = m.Now.Add(time.Minute)
	m.Machines = slices.DeleteFunc(m.Machines, func(one Machine) bool { return one.Drained && moves() })
	for i := range m.Machines {
		switch one := &m.Machines[i]; {
		case deletes(decision, *one):
			one.Deleting = true
		case !moves():
		case one.Deleting:
			one.Drained = true
		case one.pending():
			one.Created = m.Now
		case !one.Joined && !m.broken:
			one.Node = &Node{Ready: true, Since: m.Now}
			one.Joined = true
		}
	}
	for range decision.Create {
		m.made++
		m.Machines = append(m.Machines, Machine{Name: fmt.Sprint("m", m.made)})
	}
	return decision
}

func modelOf(size int) *model {
	policy := Policy{Roll: true, Surge: intstr.FromInt32(1), JoinTimeout: time.Hour, UnhealthyTimeout: time.Hour}
	return &model{
		Facts: Facts{Policy: policy, Size: size, NodesKnown: true, CanCreate: true, Now: time.Unix(1e9, 0), Generation: 1},
	}
}

func drawModel(t *rapid.T) (m *model, surge, unavailable int) {
	amount := rapid.SampledFrom([]intstr.IntOrString{
		intstr.FromInt32(0), intstr.FromInt32(1), intstr.FromInt32(3), intstr.FromString("25%"), intstr.FromString("100%"),
	})
	m = modelOf(rapid.IntRange(0, 8).Draw(t, "size"))
	m.Surge = amount.Draw(t, "surge")
	m.Unavailable = amount.Draw(t, "unavailable")
	surge, unavailable = m.pace(m.Size)
	return m, surge, unavailable
}

func TestAnyPoolComesToItsSpecWithinItsBudgets(t *testing.T) {
	Property(t, func(t *rapid.T) {
		m, surge, unavailable := drawModel(t)
		for range rapid.IntRange(0, 10).Draw(t, "machines") {
			m.addReady(rapid.Bool().Draw(t, "outdated"))
		}
		floor := min(m.available(), m.Size-unavailable)
		slow := rapid.IntRange(0, 20).Draw(t, "slow steps")
		for i := range slow + 80 {
			had := len(m.Machines)
			decision := m.step(func() bool { return i >= slow || rapid.Bool().Draw(t, "moves") })
			if m.available() < floor || decision.Create > 0 && had+decision.Create > m.Size+surge {
				t.Fatalf("%d are available and %d are made beside %d", m.available(), decision.Create, had)
			}
		}
		if len(m.Machines) != m.Size || m.available() != m.Size ||
			count(m.Machines, func(one Machine) bool { return one.Outdated }) > 0 {
			t.Fatalf("it ends with %+v", m.Machines)
		}
	})
}

func TestMachinesThatNeverJoinHaltARolloutAndThenRepair(t *testing.T) {
	Property(t, func(t *rapid.T) {
		m, surge, unavailable := drawModel(t)
		m.broken, m.Repair = true, true
		for range m.Size {
			m.addReady(true)
		}
		var last Decision
		for range 600 {
			last = m.step(func() bool { return true })
		}
		made := m.made - m.Size
		if m.available() < m.Size-unavailable || made > surge+unavailable+maxRepairs || m.Size > 0 && last.RepairHalted == "" {
			t.Fatalf("%d are available, %d were made, and repair says %q", m.available(), made, last.RepairHalted)
		}
	})
}

// A missing Node is what deleted records, a restore and a sleeping cluster all come to.
func TestAMissingRecordNeverDeletesAMachine(t *testing.T) {
	Property(t, func(t *rapid.T) {
		m, _, unavailable := drawModel(t)
		m.Repair = rapid.Bool().Draw(t, "repair")
		m.CanCreate = rapid.Bool().Draw(t, "can create")
		var lost []Machine
		for i := range rapid.IntRange(1, 10).Draw(t, "machines") {
			m.addReady(rapid.Bool().Draw(t, "outdated"))
			if rapid.Bool().Draw(t, "lost") {
				m.Machines[i].Node = nil
				m.Machines[i].Fault = rapid.SampledFrom([]string{"", "is PAUSED"}).Draw(t, "fault")
				lost = append(lost, m.Machines[i])
			}
		}
		floor := min(m.available(), m.Size-unavailable)
		for range 100 {
			decision := m.step(func() bool { return true })
			if slices.ContainsFunc(lost, func(one Machine) bool { return deletes(decision, one) }) || m.available() < floor {
				t.Fatalf("%+v leaves %d available, of %+v", decision, m.available(), m.Machines)
			}
		}
	})
}

func TestDecisions(t *testing.T) {
	down := func(m *model, n int) {
		for _, one := range m.Machines[:n] {
			*one.Node = Node{Since: m.Now.Add(-time.Hour)}
		}
	}
	type want struct {
		delete  string
		create  int
		halted  bool
		recheck time.Duration
	}
	for name, c := range map[string]struct {
		change func(*model)
		want   want
	}{
		"a healthy pool is left alone": {func(*model) {}, want{}},
		"the newest goes first":        {func(m *model) { m.Size = 4 }, want{delete: "m5"}},
		"one that is not Ready goes before it": {
			func(m *model) { m.Size, m.Machines[1].Node.Ready = 4, false }, want{delete: "m2"},
		},
		"only a few wait for a server at once":            {func(m *model) { m.Size = 100 }, want{create: maxPending}},
		"nothing goes while the cluster has not answered": {func(m *model) { m.NodesKnown, m.Size = false, 0 }, want{}},
		"a machine whose server is gone goes even then": {
			func(m *model) { m.NodesKnown, m.Machines[0].Doomed = false, true }, want{delete: "m1"},
		},
		"no outdated machine goes while none can be made": {
			func(m *model) { m.CanCreate, m.Machines[0].Outdated = false, true }, want{},
		},
		"the new machine comes before the outdated goes":   {func(m *model) { m.Machines[0].Outdated = true }, want{create: 1}},
		"a machine whose Node was deleted keeps its place": {func(m *model) { m.Machines[0].Node = nil }, want{}},
		"a drain may wait for the replacement":             {func(m *model) { m.Machines[0].Deleting = true }, want{create: 1}},
		"a drained machine frees its quota first": {
			func(m *model) { m.Machines[0].Deleting, m.Machines[0].Drained = true, true }, want{},
		},
		"of two failed nodes one is repaired at a time": {func(m *model) { down(m, 2) }, want{delete: "m2"}},
		"an outage of most nodes is not repaired":       {func(m *model) { down(m, 3) }, want{halted: true}},
		"a node that is not Ready gets its time": {
			func(m *model) { m.Machines[0].Node.Ready = false }, want{recheck: time.Hour},
		},
		"a second repair waits": {func(m *model) {
			down(m, 1)
			m.Repairs.Count = 2
			m.Repairs.Generation = 1
			m.Repairs.Last.Time = m.Now
		}, want{recheck: 2 * repairPause}},
		"a sleeping cluster loses only machines that never joined": {func(m *model) {
			m.NodesKnown = false
			m.Asleep = true
			m.CanCreate = false
			m.Size = 0
			for i := range m.Machines {
				m.Machines[i].Node = nil
			}
			m.Machines[2].Joined = false
		}, want{delete: "m3"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := modelOf(5)
			m.Repair = true
			for range m.Size {
				m.addReady(false)
			}
			c.change(m)
			decision := Decide(m.Facts)
			got := want{create: decision.Create, halted: decision.RepairHalted != "", recheck: decision.RecheckAfter}
			for _, deletion := range decision.Delete {
				got.delete += deletion.Name
			}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
