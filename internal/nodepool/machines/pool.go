package machines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/platform"
)

// An Ask is the part of a Want that a person decides. A new one ends every backoff.
type Ask struct {
	Cluster    platform.Cluster
	Pool       platform.Pool
	Policy     Policy
	Generation int64
	// Paused only looks, and Destroy removes all that the pool has. Abandon ends all work, and removes nothing.
	Paused, Destroy, Abandon bool
}

// A Want is what a pool's machines should be.
type Want struct {
	Ask
	Platform platform.Platform `json:"-"`
	// Boot is nil while a new machine could not join, which Bootable repeats.
	Boot     *platform.Boot `json:"-"`
	Bootable bool
	// Nodes are by name, and nil until the cluster has answered.
	Nodes map[string]Node
	// Memory is what the pool's status has. It is read once.
	Memory Memory `json:"-"`
}

// Memory is what cannot be read off the machines.
type Memory struct {
	// Size is nil for a pool that has had none.
	Size    *int32
	Repairs v1beta1.RepairStatus
}

// A Report is what became of a Want.
type Report struct {
	// Generation is that of the Ask which it is about.
	Generation int64
	Memory
	// Listed is false until the platform has answered.
	Listed   bool
	Machines []platform.Machine
	// Troubles and FloatingIPs are by the machine's name.
	Troubles    map[string]platform.Fault
	FloatingIPs map[string]string
	// Orphans are the nodes whose machines are gone.
	Orphans []string
	// Prepared says that a new machine could be made. Else Unprepared says why not, or Progress what is being done.
	Prepared   bool
	Unprepared platform.Fault
	Progress   string
	// Refused is why the last new machine was, and Failure what else went wrong.
	Refused, Failure platform.Fault
	Brake            string
	Destroyed        bool
}

const (
	// busy and idle pace the looks at a platform, which has no watch.
	busy, idle = time.Second, 15 * time.Second
	// resync is how often what seems in order is compared with the spec anyway.
	resync = 10 * time.Minute
	// batch is how many machines are made before the spec is looked at again.
	batch = 5
)

// A keeper is one pool's loop.
type keeper struct {
	Report
	asked Ask
	// whole paces all calls, making those for new machines, and tidying PostProvision.
	whole, making, tidying async.Backoff
	// tidied names the machines that PostProvision last saw.
	tidied   string
	tidiedAt time.Time
	// deleted has when each machine was, by provider ID, since a platform may be slow to show that.
	deleted map[string]time.Time
}

// NewPools returns the loops of pools.
func NewPools(ctx context.Context, changed func(key string)) *async.Loops[Want, Report] {
	return async.NewLoops(ctx, changed, func() async.Step[Want, Report] { return (&keeper{deleted: map[string]time.Time{}}).step })
}

func (k *keeper) step(ctx context.Context, w Want, publish func(Report)) time.Duration {
	if k.Generation == 0 {
		k.Memory = w.Memory
	}
	if !reflect.DeepEqual(w.Ask, k.asked) {
		*k = keeper{asked: w.Ask, deleted: k.deleted, Report: Report{Generation: w.Generation, Memory: k.Memory, Listed: k.Listed, Machines: k.Machines, FloatingIPs: k.FloatingIPs}}
	} else if left := k.whole.Left(); left > 0 {
		return left
	}
	defer func() { publish(k.Report) }()
	var again time.Duration
	err := async.Recover(ctx, func() (err error) {
		again, err = k.pass(ctx, w, func() { publish(k.Report) })
		return err
	})
	if err != nil {
		k.Failure = platform.FaultOf(err)
		return k.whole.Failed()
	}
	k.whole = async.Backoff{}
	return again
}

func (k *keeper) pass(ctx context.Context, w Want, publish func()) (again time.Duration, err error) {
	if k.Destroyed = k.Destroyed || w.Abandon; k.Destroyed {
		return resync, nil
	}
	project, err := w.Platform.Open(ctx, w.Cluster)
	if err != nil {
		return 0, err
	}
	hooks := project.Pool(w.Pool)
	if w.Destroy {
		err := hooks.PostDestroy(ctx)
		k.Destroyed = err == nil
		return resync, err
	}
	facts, err := k.look(ctx, w, hooks)
	if err != nil || w.Paused {
		k.Failure = platform.Fault{}
		return idle, err
	}
	steps, mayMake := Decide(facts), k.making.Left() == 0
	if mayMake && (!k.Prepared || steps.Create > 0) {
		facts.Usable = k.prepare(ctx, hooks, publish) && w.Bootable
		steps = Decide(facts)
	}
	k.Repairs, k.Brake = steps.Repairs, steps.Brake
	acted, err := k.markAndDelete(ctx, hooks, facts, steps.Retire)
	if steps.Create == 0 {
		k.Refused = platform.Fault{}
	} else if mayMake {
		acted = k.create(ctx, w, hooks, min(steps.Create, batch)) || acted
	}
	if acted || err != nil {
		return 0, err
	}
	k.tidy(ctx, hooks)
	again = idle
	if slices.ContainsFunc(k.Machines, func(m platform.Machine) bool { return m.Building || m.Deleting }) || w.Policy.Repair && len(k.Troubles) > 0 && k.Brake == "" && facts.Usable {
		again = busy
	}
	for _, left := range []time.Duration{k.making.Left(), k.tidying.Left(), untilDue(facts)} {
		if left > 0 {
			again = min(again, left)
		}
	}
	return again, nil
}

// untilDue is how long until a machine runs out of time, or 0.
func untilDue(f Facts) (soonest time.Duration) {
	for _, m := range f.Machines {
		left := m.Created.Add(f.JoinTimeout).Sub(f.Now)
		if m.Node != nil {
			left = m.Node.Since.Add(f.UnhealthyTimeout).Sub(f.Now)
		}
		if !m.ready() && left > 0 && (soonest == 0 || left < soonest) {
			soonest = left
		}
	}
	return soonest
}

// look lists the machines, and sets them beside their nodes.
func (k *keeper) look(ctx context.Context, w Want, hooks platform.Hooks) (Facts, error) {
	var known []string
	for _, m := range k.Machines {
		known = append(known, m.ProviderID)
	}
	for _, node := range w.Nodes {
		known = append(known, node.ProviderID)
	}
	listed, err := hooks.Machines(ctx, known)
	if err != nil {
		return Facts{}, err
	} else if len(listed) < len(k.Machines) && k.Refused.Reason != "" {
		k.making = async.Backoff{} // it may have freed the quota
	}
	maps.DeleteFunc(k.deleted, func(_ string, at time.Time) bool { return time.Since(at) > time.Minute })
	for i, m := range listed {
		listed[i].Deleting = m.Deleting || !k.deleted[m.ProviderID].IsZero()
	}
	k.Listed, k.Machines, k.Troubles, k.Orphans = true, listed, map[string]platform.Fault{}, nil
	f := Facts{Policy: w.Policy, NodesKnown: w.Nodes != nil, Usable: k.Prepared && w.Bootable, Repairs: k.Repairs, Generation: w.Generation, Now: time.Now()}
	orphans := maps.Clone(w.Nodes)
	for _, found := range listed {
		m := Machine{Machine: found}
		if node, joined := w.Nodes[m.Name]; joined {
			m.Node = &node
		}
		if trouble := f.Trouble(m, f.Now); trouble.Reason != "" && (f.NodesKnown || m.Fault != "") {
			k.Troubles[m.Name] = trouble
		}
		f.Machines = append(f.Machines, m)
		delete(orphans, m.Name)
	}
	k.Orphans = slices.Sorted(maps.Keys(orphans))
	// Between the bounds of autoScaling, a pool keeps the size that it has.
	f.Size = count(f.Machines, func(m Machine) bool { return !m.Leaving && !m.Deleting })
	if k.Size != nil {
		f.Size = int(*k.Size)
	}
	f.Size = min(max(f.Size, f.Min), f.Max)
	k.Size = new(int32(f.Size))
	return f, nil
}

func (k *keeper) prepare(ctx context.Context, hooks platform.Hooks, publish func()) bool {
	err := hooks.PreProvision(ctx, func(message string) { k.Progress = message; publish() })
	if k.Prepared, k.Unprepared, k.Progress = err == nil, platform.FaultOf(err), ""; err != nil {
		k.making.Failed()
	}
	return k.Prepared
}

// markAndDelete takes each machine that is to go one step further. A machine with a node is marked
// first, so that a drain which has begun is finished by whichever operator comes next.
func (k *keeper) markAndDelete(ctx context.Context, hooks platform.Hooks, f Facts, retire []Machine) (acted bool, errs error) {
	for _, m := range f.Machines {
		goes := m.Leaving || slices.ContainsFunc(retire, func(other Machine) bool { return other.ProviderID == m.ProviderID })
		var err error
		switch {
		case m.Deleting || !f.NodesKnown:
			continue
		case goes && (m.Node == nil || m.Node.Drained || m.Fault != "" && !m.Leaving): // one in error takes no mark
			if err = hooks.Delete(ctx, m.Machine); err == nil {
				k.deleted[m.ProviderID] = time.Now()
			}
		case goes && !m.Leaving:
			err = hooks.Mark(ctx, m.Machine, platform.Leaving)
		case m.Node != nil && !m.Joined && !m.Building && m.Fault == "":
			err = hooks.Mark(ctx, m.Machine, platform.Joined)
		default:
			continue
		}
		acted, errs = true, errors.Join(errs, err)
	}
	return acted, errs
}

func (k *keeper) create(ctx context.Context, w Want, hooks platform.Hooks, n int) (acted bool) {
	k.tidied = ""
	for range n {
		name := strings.TrimRight(fmt.Sprintf("%.50s", strings.ReplaceAll(w.Pool.Name, ".", "-")), "-") + "-" + utilrand.String(5)
		userData, err := hooks.Ignition(ctx, name, *w.Boot)
		if err == nil {
			err = hooks.Create(ctx, name, userData)
		}
		if k.Refused = platform.FaultOf(err); err != nil {
			k.making.Failed()
			break
		}
		k.making = async.Backoff{}
	}
	// Even a failure may have made a machine, so nothing is tidied away before another look.
	return true
}

func (k *keeper) tidy(ctx context.Context, hooks platform.Hooks) {
	seen := fmt.Sprint(k.Machines)
	if k.tidying.Left() > 0 {
		return
	} else if k.Failure = (platform.Fault{}); seen == k.tidied && time.Since(k.tidiedAt) < resync {
		return
	}
	floating, err := hooks.PostProvision(ctx, k.Machines)
	if k.FloatingIPs, k.Failure = floating, platform.FaultOf(err); err != nil {
		k.tidied = ""
		k.tidying.Failed()
	} else {
		k.tidied, k.tidiedAt, k.tidying = seen, time.Now(), async.Backoff{}
	}
}
