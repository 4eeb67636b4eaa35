package bootstrap

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift/machineconfig"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/runtime"
)

const (
	supplyTask    = "supply"
	supplyTimeout = 30 * time.Minute
)

// A Supply is what a pool's machines need of their release: a kubelet or, from OpenShift, a whole configuration.
type Supply struct {
	Kubelet v1beta1.Program
	// Agent is empty if there is none for the pool's architecture, and its machines can bring their own.
	Agent v1beta1.Program
	// MachineConfig is a rendered one, as JSON. It holds secrets, and is kept only in memory.
	MachineConfig []byte
	// Progress says what is being done while it is not at hand.
	Progress string
}

// Supplies gets each pool's, when a machine first needs it.
type Supplies struct {
	Resolver *pin.Resolver
	Runtime  runtime.Runtime
	Guests   *cache.Cache
	Clock    clock.Clock
	// Runner's owners are pools, as namespace/name. Nothing else may prune its tasks.
	Runner *async.Runner
}

// Get says how far the work is, and starts it if need be.
func (s *Supplies) Get(plane *Plane, pool *v1beta1.NodePool, served Served) async.Result[Supply] {
	tasks := s.Runner.For(client.ObjectKeyFromObject(pool).String())
	task := s.kubeletTask(plane, served, pool.Spec.Arch)
	if distro.OfWorkers(served.Release).Traits().RendersWorkers {
		task = s.renderTask(plane, served)
	}
	task = s.withAgent(task, pool.Spec.Arch, pool.Spec.Platform.Type == v1beta1.NonePlatform)
	result := async.Do(tasks, task)
	pruned := func(p v1beta1.Program) bool { return p.SHA256 != "" && !s.Resolver.Store.Has(p) }
	if result.Done && (pruned(result.Value.Kubelet) || pruned(result.Value.Agent)) {
		tasks.Cancel(supplyTask)
		return async.Do(tasks, task)
	}
	return result
}

// withAgent adds the node agent. It is optional for machines that run `hangar join`.
func (s *Supplies) withAgent(task async.Task[Supply], architecture string, optional bool) async.Task[Supply] {
	run := task.Run
	task.Input += architecture
	task.Run = func(ctx context.Context, publish func(Supply)) (Supply, error) {
		agent, err := s.Resolver.Agent(architecture)
		if err != nil && !optional {
			return Supply{}, err
		}
		supply, err := run(ctx, publish)
		supply.Agent = agent
		return supply, err
	}
	return task
}

// Forget is for a pool that is gone.
func (s *Supplies) Forget(pool string) { s.Runner.For(pool).CancelAll() }

func (s *Supplies) kubeletTask(plane *Plane, served Served, architecture string) async.Task[Supply] {
	request := plane.Request(served.Release.Image)
	input, _ := json.Marshal([]any{request, architecture})
	return async.Task[Supply]{
		Name:    supplyTask,
		Input:   digest(input),
		Timeout: supplyTimeout,
		Run: func(ctx context.Context, publish func(Supply)) (Supply, error) {
			progress := func(message string) { publish(Supply{Progress: message}) }
			kubelet, err := s.Resolver.Kubelet(ctx, request, served.Release, architecture, progress)
			return Supply{Kubelet: kubelet}, err
		},
	}
}

func (s *Supplies) renderTask(plane *Plane, served Served) async.Task[Supply] {
	config := plane.Config(served)
	return async.Task[Supply]{
		Name:    supplyTask,
		Input:   plane.ID() + config.Hash(),
		Timeout: supplyTimeout,
		Run: func(ctx context.Context, publish func(Supply)) (Supply, error) {
			progress := func(message string) { publish(Supply{Progress: message}) }
			rendered, err := s.render(ctx, plane, plane.Request(served.Release.Image), config, progress)
			return Supply{MachineConfig: rendered}, err
		},
	}
}

func (s *Supplies) render(
	ctx context.Context, plane *Plane, request pin.Request, config ignition.Config, progress func(string),
) ([]byte, error) {
	tools, err := s.Resolver.MachineConfigTools(ctx, request, progress)
	if err != nil {
		return nil, err
	}
	gates := clusterspec.GatesOfSet(tools.Release.FeatureSets, config.OpenShift.Cluster.FeatureSet.FeatureSet,
		config.OpenShift.Gates)
	task, err := machineconfig.Task(tools, config, gates)
	if err != nil {
		return nil, err
	}
	progress("rendering the configuration with " + machineconfig.Operator)
	result, err := s.Runtime.Run(ctx, plane.Runtime, task)
	if err != nil {
		return nil, err
	}
	rendered, err := machineconfig.Read(result)
	if err != nil {
		return nil, err
	}
	_, err = ignition.RenderOpenShift(config, "", rendered)
	return rendered, err
}
