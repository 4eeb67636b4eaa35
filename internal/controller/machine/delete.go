package machine

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
)

const (
	// deletePeriod paces a deletion, since neither a budget that refuses an eviction nor a platform can be watched.
	deletePeriod = time.Second
	// credentialsRecheck is how often a deletion that fails reads the cluster's Secret again.
	credentialsRecheck = 5 * time.Second
)

// A deletion is how far one has come.
type deletion struct {
	// Draining says what the drain waits for.
	Draining string
	Gone     bool
}

func (s *scope) delete(ctx context.Context) (outcome, error) {
	deleting := outcome{v1beta1.ReasonDeleting, "is being deleted"}
	if !controllerutil.ContainsFinalizer(s.machine, v1beta1.Finalizer) {
		return deleting, nil
	}
	if s.provisioner == nil || machines.Abandoned(s.cluster, s.pool) {
		ended := async.Do(s.tasks, async.Task[deletion]{
			Name:  serverTask,
			Input: "abandon",
			Run:   func(context.Context, func(deletion)) (deletion, error) { return deletion{}, nil },
		})
		if !ended.Done {
			return deleting, nil
		}
		log.FromContext(ctx).Info("Releasing the Machine, and leaving its server to the cluster")
		return deleting, s.release(ctx)
	}
	// A pause does not hold up the deletion of a whole pool.
	if s.paused && (s.pool == nil || s.pool.DeletionTimestamp == nil) {
		return outcome{machines.ReasonDraining, "is not drained until the pause ends"}, nil
	}
	plane, err := s.plane(ctx)
	if err != nil {
		return outcome{}, err
	}
	if why := whyNoDrain(plane); why != "" {
		if !s.neverJoined(plane) {
			return outcome{machines.ReasonDraining, "cannot be drained: " + why}, nil
		}
		plane = nil
	}
	inputs, err := owned.CloudInputs(ctx, s.client, s.Live, s.cluster)
	if err != nil {
		return outcome{}, err
	}

	result := async.Do(s.tasks, s.deleteTask(plane, platform.ClusterOf(s.cluster, inputs)))
	switch {
	case result.Value.Draining != "" && result.Err != nil:
		message := result.Value.Draining + ": " + problem.OneLine(result.Err)
		return outcome{machines.ReasonDraining, message}, nil //nolint:nilerr // the task retries, and the status tells of its failure
	case result.Value.Draining != "":
		return outcome{machines.ReasonDraining, result.Value.Draining}, nil
	case result.Err != nil:
		s.next = report.Soonest(s.next, credentialsRecheck)
		fault := platform.FaultOf(result.Err)
		return outcome{fault.Reason, fault.Message}, nil //nolint:nilerr // the task retries, and the status tells of its failure
	case !result.Done:
		return outcome{machines.ReasonDraining, "is being drained"}, nil
	case !result.Value.Gone:
		return deleting, nil
	}
	log.FromContext(ctx).Info("Deleted the server and its Node", "providerID", s.machine.Spec.ProviderID)
	return deleting, s.release(ctx)
}

func (s *scope) release(ctx context.Context) error {
	return s.patch(ctx, func(m *hangarv1.Machine) { controllerutil.RemoveFinalizer(m, v1beta1.Finalizer) })
}

// neverJoined reports whether the server is known to have no Node. A Machine that was created again has lost its
// status, so that alone does not tell.
func (s *scope) neverJoined(plane *bootstrap.Plane) bool {
	if s.machine.Status.Joined {
		return false
	}
	observed := s.pool != nil && s.machine.Status.Phase != ""
	return s.machine.Spec.ProviderID == "" || observed && plane != nil && plane.Asleep() && !plane.Restoring()
}

// whyNoDrain says why the cluster's API cannot be asked, or believed, about a Node.
func whyNoDrain(plane *bootstrap.Plane) string {
	switch {
	case plane == nil:
		return "the cluster's control plane is not ready"
	case plane.Asleep():
		return "the cluster is asleep -> run `hangar wake`"
	case plane.Restoring():
		return "the cluster is being restored"
	}
	return ""
}

// deleteTask drains by live reads, and never by what the pool last saw. plane is nil if there can be no Node.
func (s *scope) deleteTask(plane *bootstrap.Plane, cluster platform.Cluster) async.Task[deletion] {
	machine := s.machine.DeepCopy()
	var drainTimeout time.Duration
	if s.pool != nil && s.pool.Spec.NodeDrainTimeout != nil {
		drainTimeout = s.pool.Spec.NodeDrainTimeout.Duration
	}
	return async.Task[deletion]{
		Name:     serverTask,
		Input:    platform.Digest("delete", machine.UID, cluster, plane == nil),
		Revision: fmt.Sprint(drainTimeout, machine.Status.ServerGone),
		Period:   deletePeriod,
		MaxRetry: platform.MaxRetry,
		Run: func(ctx context.Context, _ func(deletion)) (deletion, error) {
			// The pods of a server that is gone have ended, whatever their budgets say.
			if plane != nil && !machine.Status.ServerGone {
				if waiting, err := s.drain(ctx, plane, machine.Name, drainTimeout); waiting != "" {
					return deletion{Draining: waiting}, err
				}
			}
			gone, err := s.deleteServer(ctx, cluster, machine)
			if !gone || plane == nil {
				return deletion{Gone: gone}, err
			}
			err = s.deleteNode(ctx, plane, machine.Name)
			return deletion{Gone: err == nil}, err
		},
	}
}

// drain says what it waits for. That is empty only if the Node is known to be empty, or not to exist.
func (r *reconciler) drain(ctx context.Context, plane *bootstrap.Plane, node string, timeout time.Duration) (string, error) {
	const failed = "cannot be drained"
	records, err := plane.Records(ctx, r.Guests)
	if err != nil {
		return failed, err
	}
	waiting, err := rollout.Drain(ctx, records.API, node, timeout, r.Clock.Now())
	if err != nil && waiting == "" {
		return failed, err
	}
	return waiting, err
}

func (s *scope) deleteServer(ctx context.Context, cluster platform.Cluster, machine *hangarv1.Machine) (gone bool, err error) {
	err = platform.WhileProgressing(ctx, func() error {
		servers, err := platform.OpenPool(ctx, s.provisioner, cluster, platform.Pool{Name: machine.Spec.NodePoolName})
		if err != nil {
			return err
		}
		gone, err = servers.Delete(ctx, machine.Name, machine.Spec.ProviderID)
		return err
	})
	return gone, err
}

func (r *reconciler) deleteNode(ctx context.Context, plane *bootstrap.Plane, node string) error {
	records, err := plane.Records(ctx, r.Guests)
	if err != nil {
		return err
	}
	if err := records.DeleteNode(ctx, node); err != nil {
		return fmt.Errorf("deleting the Node: %w", err)
	}
	// That spares a Node whose claim has been lost.
	return client.IgnoreNotFound(records.API.CoreV1().Nodes().Delete(ctx, node, metav1.DeleteOptions{}))
}
