package standby

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A Handover is what a cluster needs to go on with a standby.
type Handover struct {
	ID           string
	Keys         pki.Stored
	ReleaseImage string
	Release      v1beta1.PinnedRelease
}

func (r *record) handover() *Handover {
	return &Handover{
		ID:           r.Spec.Hangar.ID,
		Keys:         r.Keys,
		ReleaseImage: r.Spec.ReleaseImage,
		Release:      *r.Spec.Hangar.Release.DeepCopy(),
	}
}

// Take gives a new cluster a standby that runs just what it would, or nil. Asked again, it gives the same one.
func (p *Pool) Take(
	ctx context.Context, owner types.UID, spec v1beta1.HostedControlPlaneSpec, inputs references.Inputs,
) (*Handover, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if taken, err := p.TakenBy(owner); taken != nil || err != nil {
		return taken, err
	}
	oldestFirst := func(a, b *prepared) int { return a.Born.Compare(b.Born) }
	for _, s := range slices.SortedFunc(maps.Values(p.ready), oldestFirst) {
		id := s.Spec.Hangar.ID
		if !s.suits(spec, inputs) || p.checkReady(ctx, id) != nil {
			continue
		}
		// Even if the write fails, it may have happened.
		delete(p.ready, id)
		s.Owner = owner
		p.taken = p.Clock.Now()
		err := records(p.Home).Put(id, *s.record)
		p.wake()
		return s.handover(), err
	}
	return nil, nil
}

// TakenBy returns nil if the cluster took none, or has had it for a while.
func (p *Pool) TakenBy(owner types.UID) (*Handover, error) {
	ids, err := records(p.Home).IDs()
	for _, id := range ids {
		r, err := records(p.Home).Get(id)
		if err != nil {
			return nil, err
		}
		if r != nil && r.Owner == owner {
			return r.handover(), nil
		}
	}
	return nil, err
}

// suits plans the cluster with the standby's keys and addresses, so that no setting can be overlooked that reaches a
// process.
func (s *prepared) suits(spec v1beta1.HostedControlPlaneSpec, inputs references.Inputs) bool {
	spec.Hangar.ID = s.Spec.Hangar.ID
	same, own := equality.Semantic.DeepEqual, &spec.Hangar.HangarSpec
	// These act on the keys, or on whether anything runs, before there is a plan.
	if inputs.EncryptionKey != nil || inputs.BackupKey != nil || own.Power.State == v1beta1.PowerAsleep {
		return false
	}
	if !same(own.Rotate, v1beta1.Rotations{}) || !same(own.Certificates, s.Spec.Hangar.Certificates) {
		return false
	}
	if !same(listeners(&spec), listeners(&s.Spec)) {
		return false
	}
	c := s.cluster
	c.Spec = &spec
	c.Inputs = inputs
	c.Release = spec.Hangar.Release
	c.Disabled = clusterspec.DisabledCapabilities(&v1beta1.HostedControlPlane{Spec: spec})
	if !same(c.Release, s.cluster.Release) {
		return false
	}
	workloads, err := plan.Plan(c)
	wants := payloadOf(c)
	has := payloadOf(s.cluster)
	return err == nil && same(workloads, s.plan) &&
		reflect.DeepEqual(wants.Selector, has.Selector) && reflect.DeepEqual(wants.Networks, has.Networks)
}

func listeners(spec *v1beta1.HostedControlPlaneSpec) []workload.Listener {
	return plan.Needs(distro.Of(spec.Hangar.Release), spec).Listeners
}
