// Package machines keeps a cluster's machines, and what they share, as the spec asks. It decides
// what to make, drain and delete, and has a platform's hooks do that.
package machines

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// A Policy is how many machines a pool has, and when one is replaced.
type Policy struct {
	Min, Max int
	// Roll replaces outdated machines, at the pace of Surge and Unavailable.
	Roll               bool
	Surge, Unavailable intstr.IntOrString
	Repair             bool
	// JoinTimeout and UnhealthyTimeout are how long a machine may be no node, and a node not Ready.
	JoinTimeout, UnhealthyTimeout time.Duration
}

// PolicyOf fills in the defaults.
func PolicyOf(spec *v1beta1.NodePoolSpec) Policy {
	p := Policy{
		Min: int(spec.Expected()), Max: int(spec.Expected()), Repair: spec.Management.AutoRepair, Surge: intstr.FromInt32(1),
		JoinTimeout:      cmp.Or(spec.Hangar.JoinTimeout, &metav1.Duration{Duration: 20 * time.Minute}).Duration,
		UnhealthyTimeout: cmp.Or(spec.Hangar.UnhealthyTimeout, &metav1.Duration{Duration: 8 * time.Minute}).Duration,
	}
	if spec.AutoScaling != nil {
		p.Max = int(spec.AutoScaling.Max)
	}
	replace := cmp.Or(spec.Management.Replace, &v1beta1.ReplaceUpgrade{})
	p.Roll = spec.Management.UpgradeType == v1beta1.UpgradeTypeReplace && replace.Strategy != "OnDelete"
	if pace := replace.RollingUpdate; pace != nil {
		p.Surge, p.Unavailable = *cmp.Or(pace.MaxSurge, &p.Surge), *cmp.Or(pace.MaxUnavailable, &p.Unavailable)
	}
	return p
}

func (p Policy) pace(size int) (surge, unavailable int) {
	surge, _ = intstr.GetScaledValueFromIntOrPercent(&p.Surge, size, true) // the spec has been checked
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&p.Unavailable, size, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

// A Node is what the cluster says of a machine.
type Node struct {
	ProviderID string
	// Unready is empty if it is Ready, and Since is when that last changed.
	Unready string
	Since   time.Time
	// Drained says that a node which is leaving has no pod left to wait for.
	Drained bool
}

// A Machine has its node, or nil.
type Machine struct {
	platform.Machine
	Node *Node
}

// Outdated reports whether a new machine would differ.
func (m Machine) Outdated() bool { return m.OtherTemplate || m.OtherConfig }

func (m Machine) ready() bool { return m.Node != nil && m.Node.Unready == "" }

// worth ranks what the pool would lose with it.
func (m Machine) worth() int {
	switch {
	case m.ready():
		return 3
	case m.Node != nil:
		return 2
	case m.Fault == "":
		return 1
	}
	return 0
}

// Trouble says what is wrong with a machine that waiting will not mend.
func (p Policy) Trouble(m Machine, now time.Time) platform.Fault {
	switch {
	case m.ready() || m.Leaving || m.Deleting:
	case m.Fault != "":
		return platform.Fault{Reason: v1beta1.ReasonMachineFailed, Message: m.Fault}
	case m.Node == nil && !m.Joined && now.Sub(m.Created) >= p.JoinTimeout:
		return platform.Fault{Reason: v1beta1.ReasonJoinTimeout, Message: fmt.Sprint("has not joined within ", p.JoinTimeout)}
	case m.Node != nil && now.Sub(m.Node.Since) >= p.UnhealthyTimeout:
		return platform.Fault{Reason: v1beta1.ReasonNodeNotReady, Message: fmt.Sprint("has not been Ready for ", p.UnhealthyTimeout)}
	}
	return platform.Fault{}
}

// Facts are all that a decision rests on.
type Facts struct {
	Policy
	Size int
	// Machines are the oldest first.
	Machines []Machine
	// NodesKnown is false while the cluster has not answered, and Usable while no new machine could be made.
	NodesKnown, Usable bool
	Repairs            v1beta1.RepairStatus
	Generation         int64
	Now                time.Time
}

// Steps are what is to be done now.
type Steps struct {
	Create int
	// Retire has the machines that are to go from now on.
	Retire []Machine
	// Repairs counts a repair among those, and Brake says why one is held back.
	Repairs v1beta1.RepairStatus
	Brake   string
}

// Decide is pure.
func Decide(f Facts) Steps {
	s := Steps{Repairs: f.Repairs}
	staying := slices.DeleteFunc(slices.Clone(f.Machines), func(m Machine) bool { return m.Leaving || m.Deleting })
	// The first to go is what is worth least, then what is outdated, then the newest.
	slices.Reverse(staying)
	rank := func(m Machine) int { return 2*m.worth() + map[bool]int{false: 1}[m.Outdated()] }
	slices.SortStableFunc(staying, func(a, b Machine) int { return rank(a) - rank(b) })
	retire := func(goes func(Machine) bool) {
		staying = slices.DeleteFunc(staying, func(m Machine) bool {
			if f.NodesKnown && goes(m) {
				s.Retire = append(s.Retire, m)
				return true
			}
			return false
		})
	}
	old := func(m Machine) bool { return f.Roll && m.Outdated() }
	current := func(m Machine) bool { return !old(m) }
	surge, unavailable := f.pace(f.Size)

	// Deleting a Node is how a person asks for another machine.
	retire(func(m Machine) bool { return m.Node == nil && (m.Joined || old(m) && f.Usable) })
	retire(upTo(count(staying, current)-f.Size, current))
	if f.Usable {
		// New machines that are not Ready use up the room, so a template that does not work takes little with it.
		room := len(staying) - max(f.Size-unavailable, 0) - count(staying, func(m Machine) bool { return current(m) && !m.ready() })
		retire(upTo(room, old))
	} else {
		retire(upTo(len(staying)-f.Size-min(surge, count(staying, current)), old))
	}
	if f.Repair && f.Usable && f.NodesKnown {
		if sick := s.repair(f, staying); sick != "" {
			retire(func(m Machine) bool { return m.Name == sick })
		}
	}

	// What is going still takes up quota and hosts. Only a drain, which may wait for the new machine, makes no claim on those.
	limit := f.Size + count(f.Machines, func(m Machine) bool { return m.Leaving && !m.Deleting && m.Node != nil && !m.Node.Drained })
	if slices.ContainsFunc(f.Machines, old) {
		limit = f.Size + surge
	}
	if f.Usable {
		s.Create = max(min(f.Size-count(staying, current), limit-len(f.Machines)), 0)
	}
	return s
}

const (
	// maxRepairs in a row stop autoRepair, until the spec changes or all has been well for calm.
	maxRepairs = 3
	calm       = 30 * time.Minute
	// repairPause doubles with each repair in a row.
	repairPause = 5 * time.Second
)

// repair names the one machine to replace now, or none.
func (s *Steps) repair(f Facts, staying []Machine) string {
	if s.Repairs.Generation != f.Generation || count(staying, Machine.ready) >= max(f.Size, len(staying)) && f.Now.Sub(s.Repairs.Last.Time) >= calm {
		s.Repairs = v1beta1.RepairStatus{}
	}
	i := slices.IndexFunc(staying, func(m Machine) bool { return f.Trouble(m, f.Now) != platform.Fault{} })
	unready := count(staying, func(m Machine) bool { return m.Node != nil && !m.ready() })
	switch {
	case i < 0:
	case s.Repairs.Count >= maxRepairs:
		s.Brake = fmt.Sprintf("autoRepair has stopped after %d replacements in a row\n  mend the cause; any change to the pool's spec starts it again", s.Repairs.Count)
	case staying[i].Node != nil && unready > max(2, len(staying)*2/5):
		s.Brake = fmt.Sprintf("autoRepair waits, because %d of %d nodes are not Ready at once, which new machines are unlikely to mend\n  see to their network, or delete the Nodes to have them replaced", unready, len(staying))
	case s.Repairs.Count == 0 || f.Now.Sub(s.Repairs.Last.Time) >= repairPause<<(s.Repairs.Count-1):
		s.Repairs = v1beta1.RepairStatus{Count: s.Repairs.Count + 1, Last: metav1.NewTime(f.Now.Truncate(time.Second)), Generation: f.Generation}
		return staying[i].Name
	}
	return ""
}

func count(machines []Machine, matches func(Machine) bool) (n int) {
	for _, m := range machines {
		if matches(m) {
			n++
		}
	}
	return n
}

// upTo matches only the first n.
func upTo(n int, matches func(Machine) bool) func(Machine) bool {
	return func(m Machine) bool {
		if n <= 0 || !matches(m) {
			return false
		}
		n--
		return true
	}
}
