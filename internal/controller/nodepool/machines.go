package nodepool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/validation"
)

// resourcesTask makes, syncs and destroys what a pool's servers share. It is one task, so that those never overlap.
const resourcesTask = "resources"

// A machinesState is what one reconcile has seen of the Machines, and decided.
type machinesState struct {
	inventory
	resources resources
	facts     machines.Facts
	decision  machines.Decision
	arrivals  []rollout.Arrival
	// cannotCreate says why a new machine could not join now.
	cannotCreate string
}

// resources is the state of what a pool's servers share.
type resources struct {
	// Of names the target that it is about.
	Of string
	// Prepared says that a new server could be made. Else Unprepared says why not, or Progress what is being done.
	Prepared   bool
	Unprepared platform.Fault
	Progress   string
	// Capacity is that of a new server's node, or nil.
	Capacity corev1.ResourceList
	// Synced says that FloatingIPs is known, and Unsynced what went wrong.
	Synced      bool
	Unsynced    platform.Fault
	FloatingIPs map[string]string
}

// reconcileMachines scales, replaces and repairs. nodes is nil while those are not known.
func (s *scope) reconcileMachines(ctx context.Context, nodes *rollout.Report) error {
	if s.provisioner == nil {
		return nil
	}
	invalid := append(s.problems.Machines, validation.SamePlatform(&s.pool.Spec, &s.cluster.Spec, s.Platforms)...).Err()
	if invalid != nil || s.provisioner.Describe(s.cluster.Status.Hangar.Infrastructure) == "" {
		s.reportWithoutMachines(invalid)
		return nil
	}
	clusterPaused, left := s.cluster.Spec.PausedUntil.Holds(s.Clock.Now())
	s.recheckAfter(left)
	paused := s.paused || clusterPaused

	state, err := s.observeMachines(ctx, nodes, paused)
	if err != nil {
		return err
	}
	if !paused {
		s.followAutoscaler(&state)
	}
	state.decision = machines.Decide(state.facts)
	s.recheckAfter(state.decision.RecheckAfter)
	if state.complete {
		s.pool.Status.Hangar.Size = new(int32(state.facts.Size))
	}
	if state.complete && !paused {
		s.pool.Status.Hangar.Repairs = state.decision.Repairs
		err = s.applyDecision(ctx, state)
	}
	return errors.Join(err, s.reportMachines(ctx, state))
}

func (s *scope) observeMachines(ctx context.Context, nodes *rollout.Report, paused bool) (state machinesState, err error) {
	data := s.secrets.ForNewServer(s.plane, s.traits.Reach())
	t := s.target(s.plane.Cluster.Inputs)
	t.pool.Config = data.Revision
	var known rollout.Report
	if nodes != nil {
		known = *nodes
	}
	state.arrivals = known.Arrivals
	state.inventory, err = s.takeInventory(ctx, t, known.Nodes)
	if err != nil {
		return state, err
	}
	switch {
	case paused:
		state.cannotCreate = "the pool is paused"
	case data.Unusable != "":
		state.cannotCreate = data.Unusable
	case nodes == nil:
		state.cannotCreate = "waiting for the cluster's API server"
	case meta.IsStatusConditionPresentAndEqual(s.cluster.Status.Conditions, v1beta1.CloudControllersProvided, metav1.ConditionUnknown):
		state.cannotCreate = "waiting for the cloud controller"
	}
	if !paused {
		state.resources = s.ensureResources(t, state.inventory)
	}
	state.facts = machines.Facts{
		Policy:     machines.PolicyOf(&s.pool.Spec),
		NodesKnown: nodes != nil && !s.plane.Restoring(),
		Asleep:     s.asleep() && !s.plane.Restoring(),
		CanCreate:  state.cannotCreate == "" && state.resources.Prepared,
		Repairs:    s.pool.Status.Hangar.Repairs,
		Generation: s.pool.Generation,
		Now:        s.Clock.Now(),
	}
	for _, m := range state.members {
		state.facts.Machines = append(state.facts.Machines, m.facts())
	}
	state.facts.Size = state.facts.SizeFor(s.pool.Status.Hangar.Size, state.facts.Machines)
	return state, nil
}

func (s *scope) target(inputs references.Inputs) target {
	return target{
		provisioner: s.provisioner,
		cluster:     platform.ClusterOf(s.cluster, inputs),
		pool:        platform.PoolOf(s.pool, s.served.Release),
	}
}

func (s *scope) applyDecision(ctx context.Context, state machinesState) error {
	for _, deletion := range state.decision.Delete {
		for _, m := range state.members {
			if m.Name != deletion.Name {
				continue
			}
			if err := s.deleteMachine(ctx, m.Machine, deletion.Cause); err != nil {
				return err
			}
		}
	}
	prefix := strings.TrimRight(fmt.Sprintf("%.50s", strings.ReplaceAll(s.pool.Name, ".", "-")), "-")
	for range state.decision.Create {
		m := s.newMachine(prefix+"-"+utilrand.String(5), "")
		log.FromContext(ctx).Info("Creating a Machine", "machine", m.Name, "size", state.facts.Size)
		if err := s.client.Create(ctx, m); err != nil {
			return fmt.Errorf("creating the Machine %s: %w", m.Name, err)
		}
	}
	return nil
}

func (s *scope) deleteMachine(ctx context.Context, m *hangarv1.Machine, cause string) error {
	if m.DeletionTimestamp != nil {
		return nil
	}
	log.FromContext(ctx).Info("Deleting a Machine", "machine", m.Name, "cause", cause)
	if err := s.client.Delete(ctx, m.DeepCopy(), client.Preconditions{UID: &m.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the Machine %s: %w", m.Name, err)
	}
	return nil
}

// ensureResources returns the zero value until the task has come to this target.
func (s *scope) ensureResources(t target, found inventory) resources {
	if !found.listed {
		s.tasks.Keep(resourcesTask)
		return resources{}
	}
	var listed []platform.Server
	missing := map[string][]platform.Mark{}
	for _, m := range found.members {
		if m.server == nil {
			continue
		}
		server := *m.server
		// A server takes no mark while it is being built or is in error.
		markable := !server.Building && !server.Deleting && server.Fault == ""
		if markable && m.joined() && !server.Joined {
			missing[m.Name] = append(missing[m.Name], platform.Joined)
		}
		if markable && m.DeletionTimestamp != nil && m.node != nil && !server.Leaving {
			missing[m.Name] = append(missing[m.Name], platform.Leaving)
		}
		server.Joined = m.joined()
		server.Leaving = m.DeletionTimestamp != nil
		listed = append(listed, server)
	}
	result := async.Do(s.tasks, async.Task[resources]{
		Name: resourcesTask,
		// Another image ends the upload of the last.
		Input:    platform.Digest(s.pool.UID, s.pool.Spec.Platform, s.pool.Spec.Hangar, t.pool.Release.BootImage),
		Revision: platform.Digest(t.digest(), s.pool.Generation, listed, missing),
		Timeout:  async.NoTimeout,
		Period:   platform.Resync,
		MaxRetry: platform.MaxRetry,
		Run: func(ctx context.Context, publish func(resources)) (resources, error) {
			return t.syncResources(ctx, listed, missing, publish)
		},
	})
	if result.Value.Of == "" && result.Err != nil {
		return resources{Unprepared: platform.FaultOf(result.Err)} // a panic
	}
	if result.Value.Of != t.digest() {
		return resources{}
	}
	return result.Value
}

func (t target) syncResources(
	ctx context.Context, listed []platform.Server, missing map[string][]platform.Mark, publish func(resources),
) (resources, error) {
	state := resources{Of: t.digest()}
	prepareErr := t.call(ctx, func(servers platform.Servers) error {
		err := servers.Prepare(ctx, func(message string) { publish(resources{Of: state.Of, Progress: message}) })
		if sized, is := servers.(platform.Sized); is && err == nil {
			state.Capacity = sized.Capacity()
		}
		return err
	})
	syncErr := t.call(ctx, func(servers platform.Servers) (err error) {
		var errs []error
		for _, server := range listed {
			for _, mark := range missing[server.Name] {
				errs = append(errs, servers.Mark(ctx, server, mark))
			}
		}
		state.FloatingIPs, err = servers.Sync(ctx, listed)
		return errors.Join(append(errs, err)...)
	})
	state.Prepared = prepareErr == nil
	state.Unprepared = platform.FaultOf(prepareErr)
	state.Synced = syncErr == nil
	state.Unsynced = platform.FaultOf(syncErr)
	return state, errors.Join(prepareErr, syncErr)
}
