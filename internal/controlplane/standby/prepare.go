package standby

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/net/http/httpproxy"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/restore"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/daemon/etcd/datadir"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/payload"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A prepared standby has started, and has its objects.
type prepared struct {
	*record
	plane   runtime.Plane
	cluster plan.Cluster
	plan    []workload.Workload
}

// withdraw returns the record of a standby that nobody owns, or nil. Nobody can take it until it is ready again.
func (p *Pool) withdraw(ctx context.Context, id string) (*record, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := p.Place.get(ctx, id)
	if r == nil || r.Owner != "" {
		return nil, err
	}
	delete(p.ready, id)
	return r, nil
}

// prepare takes a standby as far as a new cluster gets, from wherever it stands.
func (p *Pool) prepare(ctx context.Context, id string, t *template) error {
	r, err := p.withdraw(ctx, id)
	if r == nil {
		return err
	}
	keys, err := state.Load(r.Keys)
	if err != nil {
		return err
	}
	spec := &r.Spec
	s := &prepared{record: r, plane: runtime.Plane{
		ID: id, Namespace: p.Place.namespace(id), Priority: workload.Spare,
		// Certificates are stored between the first Expose and the first Apply.
		Initialized:  len(r.Keys.Leaves) > 0,
		Restoring:    t.source != nil && keys.Restore == nil,
		NodeSelector: spec.NodeSelector, Labels: spec.Labels, Tolerations: spec.Tolerations, PullSecret: t.inputs.PullSecret,
	}}
	release := spec.Hangar.Release
	s.cluster = plan.Cluster{
		Distribution: distro.Of(release), Spec: spec, Inputs: t.inputs, PKI: keys.PKI, Release: release,
		Disabled: clusterspec.DisabledCapabilities(&v1beta1.HostedControlPlane{Spec: *spec}),
	}
	if t.source != nil {
		s.cluster.Restore.ID, s.cluster.Restore.Step = id, datadir.Try
	}
	if err := p.expose(ctx, s, keys); errors.Is(err, runtime.ErrDataLost) {
		_, err = p.retire(ctx, id) // it held nobody's data, and is replaced
		return err
	} else if err != nil {
		return err
	}
	if err := p.start(ctx, s, keys, t.source); err != nil {
		if cause := p.checkReady(context.WithoutCancel(ctx), s.plane); cause != nil && ctx.Err() != nil {
			err = cause
		}
		return fmt.Errorf("standby %s has not started: %w", id, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ready == nil {
		p.ready = map[string]*prepared{}
	}
	p.ready[id] = s
	p.Log.Info("a standby is ready", "id", id)
	return nil
}

// expose gets a standby its addresses and volumes, and stores the certificates for them.
func (p *Pool) expose(ctx context.Context, s *prepared, keys state.State) (err error) {
	if err := p.Place.open(ctx, s.id()); err != nil {
		return err
	}
	c := &s.cluster
	if c.Topology, err = p.Runtime.Expose(ctx, s.plane, plan.Needs(c.Distribution, c.Spec)); err != nil {
		return err
	}
	c.Topology.Operator, c.Topology.AllowedEgress = p.Ignition, p.Resolver.AllowedEgress
	c.Topology.Proxy = *httpproxy.FromEnvironment()
	if _, err := keys.Issue(plan.Certificates(*c), p.Clock.Now(), plan.Lifetime(&c.Spec.Hangar.HangarSpec)); err != nil {
		return err
	}
	return p.store(ctx, s.record, keys)
}

// start returns once a standby is usable, with its source's objects or else its payload.
func (p *Pool) start(ctx context.Context, s *prepared, keys state.State, source *Source) error {
	if s.plane.Restoring {
		if err := p.load(ctx, s, keys, source); err != nil {
			return err
		}
		s.plane.Restoring, s.plane.Initialized = false, true
	}
	if err := p.run(ctx, s, plan.Everything); err != nil {
		return err
	}
	// A standby is no cluster yet, and shares its clients with nobody.
	api := guest.API{Syncer: payload.Syncer{Guests: &cache.Cache{}, Load: p.Resolver.Payload, Clock: p.Clock}}
	if source == nil {
		if err := p.install(ctx, s, keys, api.Syncer); err != nil {
			return err
		}
	}
	return api.AwaitUsable(ctx, guest.Access{ID: s.id(), Config: s.cluster.OperatorConfig()})
}

// install records a payload that will be the same for the standby's cluster, which then does not wait for it again.
func (p *Pool) install(ctx context.Context, s *prepared, keys state.State, syncer payload.Syncer) error {
	target := payloadOf(s.cluster)
	report, err := syncer.Install(ctx, target)
	if err != nil || target.NamesCluster() {
		return err
	}
	keys.SetPayload(&report.Version, report.Payload)
	return p.store(ctx, s.record, keys)
}

// load gives etcd a copy of the source's data, and records that as a restore which has completed.
func (p *Pool) load(ctx context.Context, s *prepared, keys state.State, source *Source) error {
	if err := p.run(ctx, s, plan.OneMember); err != nil {
		return err
	}
	order := restore.Order{ID: s.id(), Source: source.Record.ID, Copy: &restore.Copy{Keyring: source.Keyring}}
	into := restore.Import{
		Prefix:       s.cluster.StoragePrefix(),
		Keyring:      keys.Keyring,
		ServiceRange: s.cluster.Networks().Services[0],
	}
	if err := order.Deliver(ctx, source.Read, s.cluster.Etcd(), into); err != nil {
		return err
	}
	keys.SetPayload(source.Record.Version, source.Record.Payload)
	keys.Restore = &state.Restore{RestoreStatus: v1beta1.RestoreStatus{
		ID: order.ID, URL: clusterspec.CloneURL(source.Cluster.Name), Stage: v1beta1.RestoreCompleted, Since: metav1.NewTime(p.Clock.Now()),
	}}
	return p.store(ctx, s.record, keys)
}

// run returns once a part of a standby is ready. A runtime may hold a workload back until it is applied again.
func (p *Pool) run(ctx context.Context, s *prepared, part plan.Extent) (err error) {
	s.cluster.Runs = part
	if s.plan, err = plan.Plan(s.cluster); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := p.Runtime.Apply(ctx, s.plane, s.plan)
		return err == nil && p.checkReady(ctx, s.plane) == nil, err
	})
}

func payloadOf(c plan.Cluster) payload.Target {
	return payload.TargetOf(c, v1beta1.RunningRelease{ReleaseImage: c.Spec.ReleaseImage, Release: c.Release})
}

// checkReady returns nil if all that a cluster waits for is ready.
func (p *Pool) checkReady(ctx context.Context, plane runtime.Plane) error {
	state, err := p.Runtime.Observe(ctx, plane)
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
