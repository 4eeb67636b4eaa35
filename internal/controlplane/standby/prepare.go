package standby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/payload"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A prepared standby has started, and has its payload.
type prepared struct {
	*record
	cluster plan.Cluster
	plan    []workload.Workload
}

// Pin reads the release of a pool, and refuses one whose control planes cannot be started without an owner.
func Pin(ctx context.Context, resolver *resolve.Resolver, image string, progress resolve.Progress) (v1beta1.PinnedRelease, error) {
	pinned, err := resolver.Release(ctx, resolve.Request{Image: image}, progress)
	if traits := distro.Of(pinned).Traits(); err == nil && traits.NeedsName {
		err = fmt.Errorf("it is %s, whose components are given their cluster's name as they start\n  name a release of Kubernetes", traits.Name)
	}
	if err != nil {
		return pinned, fmt.Errorf("the standbys' release %s: %w", image, err)
	}
	return pinned, nil
}

// template is the control plane of a cluster that sets nothing but its release.
func (p *Pool) template(ctx context.Context, c client.Client) (*v1beta1.HostedControlPlaneSpec, error) {
	pinned, err := Pin(ctx, p.Resolver, p.Release, func(string) {})
	if err != nil {
		return nil, err
	}
	hc := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, GenerateName: "standby-"}}
	hc.Spec.Release.Image = p.Release
	// The schema has the defaults.
	if err := c.Create(ctx, hc, client.DryRunAll); err != nil {
		return nil, err
	}
	return new(resolve.ControlPlane(hc, pinned, signin.Config{}, "", "")), nil
}

// prepare takes a standby as far as a new cluster gets, from wherever it stands.
func (p *Pool) prepare(ctx context.Context, r *record) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	keys, err := state.Load(r.Keys)
	if err != nil {
		return err
	}
	// Certificates are stored between the first Expose and the first Apply.
	plane := runtime.Plane{ID: r.Spec.Hangar.ID, Initialized: len(r.Keys.Leaves) > 0, Priority: workload.Spare}
	c := plan.Cluster{Distribution: distro.Of(r.Spec.Hangar.Release), Spec: &r.Spec, PKI: keys.PKI, Release: r.Spec.Hangar.Release}
	if c.Topology, err = p.Runtime.Expose(ctx, plane, plan.Needs(c.Distribution, c.Spec)); err != nil {
		return err
	}
	c.Topology.Operator = p.Ignition
	if _, err := keys.Issue(plan.Certificates(c), time.Now(), plan.Lifetime(&r.Spec.Hangar.HangarSpec)); err != nil {
		return err
	} else if err := p.store(r, keys); err != nil {
		return err
	}
	workloads, err := plan.Plan(c)
	if err != nil {
		return err
	} else if err := p.Runtime.Apply(ctx, plane, workloads); err != nil {
		return err
	} else if err := p.awaitPayload(ctx, c); err != nil {
		return fmt.Errorf("standby %s has not started: %w", plane.ID, cmp.Or(p.trouble(context.WithoutCancel(ctx), plane.ID), err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ready == nil {
		p.ready = map[string]*prepared{}
	}
	p.ready[plane.ID] = &prepared{r, c, workloads}
	p.Log.Info("a standby is ready", "id", plane.ID)
	return nil
}

func (p *Pool) awaitPayload(ctx context.Context, c plan.Cluster) error {
	id := c.Spec.Hangar.ID
	started := func(ctx context.Context) (bool, error) { return p.trouble(ctx, id) == nil, nil }
	if err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, started); err != nil {
		return err
	}
	// A standby is no cluster yet, and shares its clients with nobody.
	api := guest.API{Syncer: payload.Syncer{Guests: &cache.Cache{}, Load: p.Resolver.Payload, Clock: clock.RealClock{}}}
	if err := api.Install(ctx, payloadOf(c)); err != nil {
		return err
	}
	return api.AwaitUsable(ctx, guest.Access{ID: id, Config: c.OperatorConfig()})
}

func payloadOf(c plan.Cluster) payload.Target {
	return payload.TargetOf(c, v1beta1.RunningRelease{ReleaseImage: c.Spec.ReleaseImage, Release: c.Release})
}

// trouble is nil if all that a cluster waits for is ready.
func (p *Pool) trouble(ctx context.Context, id string) error {
	state, err := p.Runtime.Observe(ctx, runtime.Plane{ID: id})
	for _, w := range state.Workloads {
		if w.State != v1beta1.ComponentReady && !plan.IsAuxiliary(w.Name) {
			return fmt.Errorf("%s is %s: %s", w.Name, w.State, w.Message)
		}
	}
	if err == nil && len(state.Workloads) == 0 {
		return errors.New("it has no process")
	}
	return err
}
