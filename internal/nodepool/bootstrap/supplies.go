package bootstrap

import (
	"context"
	"encoding/json"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift/machineconfig"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/runtime"
)

// A Supply is what a pool's machines need of their release: a kubelet or, from OpenShift, a whole configuration.
type Supply struct {
	Kubelet v1beta1.Program
	// MachineConfig is a rendered one, as JSON. It holds secrets, and is kept only in memory.
	MachineConfig []byte
}

// Supplies gets each pool's, when a machine first needs it.
type Supplies struct {
	resolver *resolve.Resolver
	runtime  runtime.Runtime
	guests   *cache.Cache
	// jobs is keyed by namespace/name.
	jobs *async.Jobs[Supply]
}

// NewSupplies calls changed when there is news of a pool's supply.
func NewSupplies(ctx context.Context, resolver *resolve.Resolver, r runtime.Runtime, guests *cache.Cache, changed func(pool string)) *Supplies {
	return &Supplies{resolver: resolver, runtime: r, guests: guests, jobs: async.New[Supply](ctx, changed)}
}

// Get says how far the work is, and starts it if need be.
func (s *Supplies) Get(plane *Plane, pool *v1beta1.NodePool, served Served) async.Outcome[Supply] {
	key, request, architecture := client.ObjectKeyFromObject(pool).String(), plane.Request(served.Release.Image), pool.Spec.Arch
	if distro.OfWorkers(served.Release).Traits().RendersWorkers {
		config, where := plane.Config(served), owned.Plane(plane.Object, plane.Cluster.Inputs)
		return s.jobs.Get(key, plane.ID()+config.Hash(), func(ctx context.Context, progress func(string)) (supply Supply, err error) {
			supply.MachineConfig, err = s.render(ctx, request, where, config, progress)
			return supply, err
		})
	}
	input, _ := json.Marshal([]any{request, architecture})
	outcome := s.jobs.Get(key, owned.Digest(input), func(ctx context.Context, progress func(string)) (supply Supply, err error) {
		supply.Kubelet, err = s.resolver.Kubelet(ctx, request, served.Release, architecture, progress)
		return supply, err
	})
	if outcome.Done && !s.resolver.Store.Has(outcome.Value.Kubelet) {
		s.jobs.Forget(key)
		return s.Get(plane, pool, served)
	}
	return outcome
}

func (s *Supplies) render(ctx context.Context, request resolve.Request, where runtime.Plane, config ignition.Config, progress func(string)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	tools, err := s.resolver.MachineConfigTools(ctx, request, progress)
	if err != nil {
		return nil, err
	}
	gates := resolve.GatesOfSet(tools.Release.FeatureSets, config.OpenShift.Cluster.FeatureSet.FeatureSet, config.OpenShift.Gates)
	task, err := machineconfig.Task(tools, config, gates)
	if err != nil {
		return nil, err
	}
	progress("rendering the configuration with " + machineconfig.Operator)
	result, err := s.runtime.Run(ctx, where, task)
	if err != nil {
		return nil, err
	}
	rendered, err := machineconfig.Read(result)
	if err == nil {
		_, err = ignition.RenderOpenShift(config, "", rendered)
	}
	return rendered, err
}

// Forget is for a pool that is gone.
func (s *Supplies) Forget(pool string) { s.jobs.Forget(pool) }
