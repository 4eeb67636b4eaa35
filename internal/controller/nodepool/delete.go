package nodepool

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
)

// credentialsRecheck is how often a deletion that fails reads the cluster's Secret again.
const credentialsRecheck = 5 * time.Second

func deleting(message string) error {
	return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: message}
}

// finalize removes all that the pool has. Each step looks at what is left, so it can be cut short anywhere.
func (s *scope) finalize(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(s.pool, v1beta1.Finalizer) {
		return nil
	}
	if err := report.RunPhases(ctx, s.deleteNodeGroup, s.deleteServers, s.deleteNodes, s.secrets.Delete); err != nil {
		return err
	}
	log.FromContext(ctx).Info("All that the pool had is gone")
	s.nodes.Drop(s.key)
	released := s.pool.DeepCopy()
	controllerutil.RemoveFinalizer(released, v1beta1.Finalizer)
	err := s.client.Patch(ctx, released, client.MergeFromWithOptions(s.pool, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	s.pool.Finalizers = released.Finalizers
	return nil
}

// deleteServers adopts each server that has no Machine, deletes the Machines, and then what their servers shared.
func (s *scope) deleteServers(ctx context.Context) error {
	if s.provisioner == nil {
		return nil
	}
	objects, err := s.listMachines(ctx)
	if err != nil {
		return err
	}
	if machines.Abandoned(s.cluster, s.pool) || !s.Platforms.Fits(s.pool.Spec.Platform.Type, s.cluster.Spec.Platform.Type) {
		return s.abandonServers(ctx, objects)
	}
	// A cluster whose credentials never worked has nothing on its platform.
	portable, isPortable := s.provisioner.(platform.Portable)
	mayHaveServers := s.cluster.Status.Hangar.Infrastructure.ProjectID != ""
	if isPortable {
		mayHaveServers = portable.Serves(platform.ClusterOf(s.cluster, references.Inputs{}))
	}
	if !mayHaveServers && len(objects) == 0 {
		return s.abandonServers(ctx, nil)
	}
	inputs, err := owned.CloudInputs(ctx, s.client, s.Live, s.cluster)
	if err != nil {
		return err
	}
	t := s.target(inputs)
	found, err := s.takeInventory(ctx, t, nil)
	if err != nil {
		return err
	}
	if found.failure.Reason != "" {
		return s.heldUp(found.failure)
	}
	if err := s.drainAndDelete(ctx, found); err != nil {
		return err
	}
	result := async.Do(s.tasks, async.Task[resources]{
		Name:     resourcesTask,
		Input:    "destroy " + t.digest(),
		Timeout:  platform.Resync,
		MaxRetry: platform.MaxRetry,
		Run: func(ctx context.Context, _ func(resources)) (resources, error) {
			return resources{}, t.call(ctx, func(servers platform.Servers) error { return servers.Destroy(ctx) })
		},
	})
	if result.Err != nil {
		return s.heldUp(platform.FaultOf(result.Err))
	}
	if !result.Done {
		return deleting("deleting what the machines shared")
	}
	return nil
}

// drainAndDelete returns nil once the pool has no Machine and no server.
func (s *scope) drainAndDelete(ctx context.Context, found inventory) error {
	if !found.listed {
		return deleting("looking for servers")
	}
	for _, m := range found.members {
		// The status comes first: it says whether an adopted server needs a drain.
		if err := s.writeMachineStatus(ctx, m, m.statusWhileDeleted()); err != nil {
			return err
		}
		if err := s.deleteMachine(ctx, m.Machine, "the pool is being deleted"); err != nil {
			return err
		}
	}
	var waiting []string
	for _, m := range found.members {
		if fault := m.fault(); fault.Reason != "" && m.DeletionTimestamp != nil {
			return s.heldUp(fault)
		}
		waiting = append(waiting, m.Name+" "+m.Status.Message)
	}
	switch {
	case waiting != nil:
		return deleting(summarize(waiting))
	case !found.complete:
		return deleting("looking for servers")
	case found.strays != nil:
		return s.heldUp(platform.Fault{
			Reason: hangarv1.ReasonServerNotAdopted, Message: summarize(found.strays) + " -> " + strayFix,
		})
	}
	s.pool.Status.Hangar.Machines = nil
	return nil
}

// abandonServers deletes the Machines, which leave their servers alone, and waits for the pool's own work to end.
func (s *scope) abandonServers(ctx context.Context, objects []hangarv1.Machine) error {
	ended := async.Do(s.tasks, async.Task[resources]{
		Name:  resourcesTask,
		Input: "abandon",
		Run:   func(context.Context, func(resources)) (resources, error) { return resources{}, nil },
	})
	s.tasks.Prune()
	for i := range objects {
		if err := s.deleteMachine(ctx, &objects[i], "the pool is being deleted, and leaves its servers"); err != nil {
			return err
		}
	}
	if !ended.Done || len(objects) > 0 {
		return deleting("deleting the Machines")
	}
	return nil
}

func (s *scope) heldUp(fault platform.Fault) error {
	s.recheckAfter(credentialsRecheck)
	return &report.Waiting{
		Reason: fault.Reason,
		Message: fmt.Sprintf("%s | Hangar keeps trying -> to leave the rest in the cloud, annotate the pool with %s=true",
			fault.Message, v1beta1.KeepInfrastructureAnnotation),
	}
}

// deleteNodes drains and deletes the nodes that are left, and revokes the credentials of those that have yet to join.
func (s *scope) deleteNodes(context.Context) error {
	if !s.inUse() || s.asleep() || s.cluster == nil || s.cluster.DeletionTimestamp != nil {
		return nil
	}
	var latest rollout.Report
	if s.plane != nil {
		want := s.desiredNodes()
		want.Remove = true
		want.Paused = false
		want.Labels = nil
		want.Taints = s.served.Taints
		want.Machines = nil
		latest = s.nodes.Ensure(s.key, s.plane.ID(), s.plane.Nodes(), want)
	}
	switch {
	case !latest.Of.Remove:
		return deleting("waiting for the cluster's API server, to delete the nodes")
	case len(latest.Nodes) > 0:
		return deleting(strings.TrimSpace(latest.Nodes[0].Name + " " + latest.Nodes[0].Updating + " " + latest.Failure))
	case len(latest.Arrivals) > 0:
		return deleting("revoking the credentials of machines that have not joined")
	}
	return nil
}
