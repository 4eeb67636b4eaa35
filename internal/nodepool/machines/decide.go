// Package machines decides which of a pool's Machines to create and to delete. It is pure.
package machines

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

const (
	// maxPending is how many Machines may wait for a server at once. It bounds the calls to a cloud that refuses them.
	maxPending = 5
	// maxRepairs in a row stop autoRepair, until the spec changes or the pool has been healthy for repairReset.
	maxRepairs  = 3
	repairReset = 30 * time.Minute
	// repairPause doubles with each repair in a row.
	repairPause = 5 * time.Second
)

// Facts are all that a decision rests on.
type Facts struct {
	Policy
	Size int
	// Machines are the oldest first.
	Machines []Machine
	// NodesKnown is false while the cluster has not said which Nodes it has.
	NodesKnown bool
	// Asleep says that the cluster is. It was put to sleep with no Node, but a restore may have brought some since.
	Asleep bool
	// CanCreate is false while a new machine could not be made, or could not join.
	CanCreate  bool
	Repairs    v1beta1.RepairStatus
	Generation int64
	Now        time.Time
}

// A Decision is what is to be done now.
type Decision struct {
	Create int
	Delete []Deletion
	// Repairs counts a repair among the deletions, and RepairHalted says why one is held back.
	Repairs      v1beta1.RepairStatus
	RepairHalted string
	// RecheckAfter is how long until time alone changes the decision, or 0.
	RecheckAfter time.Duration
}

// A Deletion names a Machine, and says why it goes.
type Deletion struct{ Name, Cause string }

type decider struct {
	Facts
	decision Decision
	// staying has the machines that count towards the pool's size, in the order in which they would go.
	staying []Machine
}

// Decide scales, replaces and repairs. It never deletes a machine for want of a record.
func Decide(f Facts) Decision {
	d := &decider{Facts: f, decision: Decision{Repairs: f.Repairs}}
	d.staying = slices.DeleteFunc(slices.Clone(f.Machines), func(m Machine) bool { return m.Deleting })
	// The first to go is what is worth least, then what is outdated, then the newest.
	slices.Reverse(d.staying)
	slices.SortStableFunc(d.staying, func(a, b Machine) int { return a.rank() - b.rank() })

	d.deleteUpTo(len(d.staying), "its server is gone or going", func(m Machine) bool { return m.Doomed })
	if !f.NodesKnown && !f.Asleep {
		return d.decision
	}
	d.staying = slices.DeleteFunc(d.staying, Machine.lost)
	d.deleteUpTo(count(d.staying, d.current)-f.Size, "the pool has too many machines", d.current)
	d.roll()
	if f.CanCreate {
		d.repair()
		d.create()
	}
	for _, m := range d.staying {
		if !m.ready() && !m.pending() {
			d.recheckAt(f.deadline(m))
		}
	}
	return d.decision
}

func (d *decider) old(m Machine) bool     { return d.Roll && m.Outdated && !m.lost() }
func (d *decider) current(m Machine) bool { return !d.old(m) }

// deleteUpTo deletes the first n of the staying machines that match.
func (d *decider) deleteUpTo(n int, cause string, matches func(Machine) bool) {
	var rest []Machine
	for _, m := range d.staying {
		if n > 0 && matches(m) {
			d.decision.Delete = append(d.decision.Delete, Deletion{Name: m.Name, Cause: cause})
			n--
		} else {
			rest = append(rest, m)
		}
	}
	d.staying = rest
}

func (d *decider) recheckAt(t time.Time) {
	left := t.Sub(d.Now)
	if left > 0 && (d.decision.RecheckAfter == 0 || left < d.decision.RecheckAfter) {
		d.decision.RecheckAfter = left
	}
}

func (d *decider) roll() {
	const cause = "it is outdated"
	surge, unavailable := d.pace(d.Size)
	if !d.CanCreate {
		// Nothing can take their place, so only those go that the pool does not need.
		d.deleteUpTo(len(d.staying)-d.Size-min(surge, count(d.staying, d.current)), cause, d.old)
		return
	}
	d.deleteUpTo(len(d.staying), cause, func(m Machine) bool { return d.old(m) && m.Node == nil })
	// New machines that are not Ready use up the room, so a template that does not work takes little with it.
	starting := count(d.staying, func(m Machine) bool { return d.current(m) && !m.ready() })
	d.deleteUpTo(len(d.staying)-max(d.Size-unavailable, 0)-starting, cause, d.old)
}

// repair replaces at most one failed machine.
func (d *decider) repair() {
	if !d.Repair {
		return
	}
	repairs := &d.decision.Repairs
	healthy := count(d.staying, Machine.ready) >= max(d.Size, len(d.staying))
	if repairs.Generation != d.Generation || healthy && d.Now.Sub(repairs.Last.Time) >= repairReset {
		*repairs = v1beta1.RepairStatus{}
	}
	if healthy && repairs.Count > 0 {
		d.recheckAt(repairs.Last.Add(repairReset))
	}
	i := slices.IndexFunc(d.staying, func(m Machine) bool { return d.FailureOf(m) != Failure{} })
	if i < 0 {
		return
	}
	failed := d.staying[i]
	unready := count(d.staying, func(m Machine) bool { return m.Node != nil && !m.ready() })
	earliest := d.Now
	if repairs.Count > 0 {
		earliest = repairs.Last.Add(repairPause << (repairs.Count - 1))
	}
	switch {
	case repairs.Count >= maxRepairs:
		d.decision.RepairHalted = fmt.Sprintf("autoRepair has stopped after %d replacements in a row\n"+
			"  fix the cause; any change to the pool's spec starts it again", repairs.Count)
	case failed.Node != nil && unready > max(2, len(d.staying)*2/5):
		d.decision.RepairHalted = fmt.Sprintf("autoRepair waits, because %d of %d nodes are not Ready at once, "+
			"which new machines are unlikely to fix\n  check their network, or delete their Machines to replace them",
			unready, len(d.staying))
	case d.Now.Before(earliest):
		d.recheckAt(earliest)
	default:
		*repairs = v1beta1.RepairStatus{
			Count:      repairs.Count + 1,
			Last:       metav1.NewTime(d.Now.Truncate(time.Second)),
			Generation: d.Generation,
		}
		d.deleteUpTo(1, "it "+d.FailureOf(failed).Message, func(m Machine) bool { return m.Name == failed.Name })
	}
}

func (d *decider) create() {
	// A machine that is going, or is lost, still takes up quota and a host. Only one whose drain may be waiting for
	// the new machine is allowed beside it.
	draining := count(d.Machines, func(m Machine) bool { return m.Deleting && m.Node != nil && !m.Drained })
	limit := d.Size + draining
	if slices.ContainsFunc(d.Machines, d.old) {
		surge, _ := d.pace(d.Size)
		limit = d.Size + surge + count(d.Machines, func(m Machine) bool { return m.lost() && !m.Deleting })
	}
	missing := d.Size - count(d.staying, d.current)
	d.decision.Create = max(min(missing, limit-len(d.Machines), maxPending-count(d.staying, Machine.pending)), 0)
}
