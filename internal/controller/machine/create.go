package machine

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/platform"
)

// createTimeout leaves time to store a whole configuration, with its kubelet, in the cloud.
const createTimeout = 30 * time.Minute

func waiting(message string) outcome { return outcome{v1beta1.ReasonProvisioning, message} }

// create makes the server from the pool's present spec, once. A server that goes missing is not made again: the pool
// replaces its Machine.
func (s *scope) create(ctx context.Context) (outcome, error) {
	created := outcome{v1beta1.ReasonAsExpected, "the server has been created"}
	err := s.patch(ctx, func(m *hangarv1.Machine) { controllerutil.AddFinalizer(m, v1beta1.Finalizer) })
	switch {
	case err != nil || s.machine.Spec.ProviderID != "":
		return created, err
	case s.cluster == nil || s.pool == nil || s.pool.DeletionTimestamp != nil:
		return waiting("waits for its pool and its cluster"), nil
	case s.paused:
		return waiting("waits for the pause to end"), nil
	case s.provisioner == nil || s.provisioner.Describe(s.cluster.Status.Hangar.Infrastructure) == "":
		return waiting("waits for the cluster's network"), nil
	}
	plane, err := s.plane(ctx)
	if plane == nil {
		return waiting("waits for the cluster's control plane"), err
	}
	secrets, err := bootstrap.SecretsOf(ctx, s.client, s.pool, plane)
	if err != nil {
		return outcome{}, err
	}
	data := secrets.ForNewServer(plane, s.provisioner.Traits(&s.pool.Spec).Reach())
	if data.Unusable != "" {
		return waiting("cannot be created yet: " + data.Unusable), nil
	}

	result := async.Do(s.tasks, s.createTask(plane, data))
	if result.Err != nil {
		fault := platform.FaultOf(result.Err)
		return outcome{fault.Reason, fault.Message}, nil //nolint:nilerr // the task retries, and the status tells of its failure
	}
	if !result.Done {
		return waiting("is being created"), nil
	}
	log.FromContext(ctx).Info("Created the server", "providerID", result.Value)
	return created, s.patch(ctx, func(m *hangarv1.Machine) { m.Spec.ProviderID = result.Value })
}

func (s *scope) createTask(plane *bootstrap.Plane, data bootstrap.ServerData) async.Task[string] {
	name, provisioner := s.machine.Name, s.provisioner
	cluster := platform.ClusterOf(s.cluster, plane.Cluster.Inputs)
	pool := platform.PoolOf(s.pool, data.Served.Release)
	pool.Config = data.Revision
	boot := platform.Boot{
		Pointer:     data.UserData,
		TrustBundle: data.Config.Cluster.TrustBundle,
		Proxy:       data.Config.Cluster.Proxy,
		Whole:       s.Supplies.Whole(plane, s.pool, data.Served),
	}
	return async.Task[string]{
		Name:  serverTask,
		Input: platform.Digest("create", s.machine.UID, cluster, pool),
		// Another machine that has gone may have freed the quota.
		Revision: platform.Digest(s.pool.Generation, len(s.pool.Status.Hangar.Machines)),
		Timeout:  createTimeout,
		MaxRetry: platform.MaxRetry,
		Run: func(ctx context.Context, _ func(string)) (providerID string, err error) {
			err = platform.WhileProgressing(ctx, func() error {
				servers, err := platform.OpenPool(ctx, provisioner, cluster, pool)
				if err != nil {
					return err
				}
				providerID, err = servers.Create(ctx, name, boot)
				return err
			})
			return providerID, err
		},
	}
}
