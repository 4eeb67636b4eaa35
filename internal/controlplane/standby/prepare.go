package standby

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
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
	"github.com/hangar-project/hangar/internal/release/pin"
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
func Pin(ctx context.Context, resolver *pin.Resolver, image string, progress pin.Progress) (v1beta1.PinnedRelease, error) {
	pinned, err := resolver.Release(ctx, pin.Request{Image: image}, progress)
	if traits := distro.Of(pinned).Traits(); err == nil && traits.NeedsName {
		err = fmt.Errorf("it is %s, whose components are given their cluster's name as they start\n"+
			"  name a release of Kubernetes", traits.Name)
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

// withdraw returns the record of a standby that nobody owns, or nil. Nobody can take it until it is ready again.
func (p *Pool) withdraw(id string) (*record, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := records(p.Home).Get(id)
	if r == nil || r.Owner != "" {
		return nil, err
	}
	delete(p.ready, id)
	return r, nil
}

// prepare takes a standby as far as a new cluster gets, from wherever it stands.
func (p *Pool) prepare(ctx context.Context, id string) error {
	r, err := p.withdraw(id)
	if r == nil {
		return err
	}
	keys, err := state.Load(r.Keys)
	if err != nil {
		return err
	}
	// Certificates are stored between the first Expose and the first Apply.
	plane := runtime.Plane{ID: id, Initialized: len(r.Keys.Leaves) > 0, Priority: workload.Spare}
	release := r.Spec.Hangar.Release
	c := plan.Cluster{Distribution: distro.Of(release), Spec: &r.Spec, PKI: keys.PKI, Release: release}
	c.Topology, err = p.Runtime.Expose(ctx, plane, plan.Needs(c.Distribution, c.Spec))
	if errors.Is(err, runtime.ErrDataLost) {
		_, err = p.retire(id) // it held nobody's data, and is replaced
		return err
	}
	if err != nil {
		return err
	}
	c.Topology.Operator = p.Ignition
	if _, err := keys.Issue(plan.Certificates(c), p.Clock.Now(), plan.Lifetime(&r.Spec.Hangar.HangarSpec)); err != nil {
		return err
	}
	if err := p.store(r, keys); err != nil {
		return err
	}
	workloads, err := plan.Plan(c)
	if err != nil {
		return err
	}
	if err := p.Runtime.Apply(ctx, plane, workloads); err != nil {
		return err
	}
	if err := p.awaitPayload(ctx, c); err != nil {
		if cause := p.checkReady(context.WithoutCancel(ctx), id); cause != nil {
			err = cause
		}
		return fmt.Errorf("standby %s has not started: %w", id, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ready == nil {
		p.ready = map[string]*prepared{}
	}
	p.ready[plane.ID] = &prepared{record: r, cluster: c, plan: workloads}
	p.Log.Info("a standby is ready", "id", plane.ID)
	return nil
}

func (p *Pool) awaitPayload(ctx context.Context, c plan.Cluster) error {
	id := c.Spec.Hangar.ID
	started := func(ctx context.Context) (bool, error) { return p.checkReady(ctx, id) == nil, nil }
	if err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, started); err != nil {
		return err
	}
	// A standby is no cluster yet, and shares its clients with nobody.
	api := guest.API{Syncer: payload.Syncer{Guests: &cache.Cache{}, Load: p.Resolver.Payload, Clock: p.Clock}}
	if err := api.Install(ctx, payloadOf(c)); err != nil {
		return err
	}
	return api.AwaitUsable(ctx, guest.Access{ID: id, Config: c.OperatorConfig()})
}

func payloadOf(c plan.Cluster) payload.Target {
	return payload.TargetOf(c, v1beta1.RunningRelease{ReleaseImage: c.Spec.ReleaseImage, Release: c.Release})
}

// checkReady returns nil if all that a cluster waits for is ready.
func (p *Pool) checkReady(ctx context.Context, id string) error {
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
