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
	"github.com/hangar-project/hangar/internal/runtime"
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

// Take gives a new cluster a standby that runs just what it would, or nil. data is its Source's, or "" if it is
// no clone. Asked again, it gives the same one.
func (p *Pool) Take(
	ctx context.Context, owner types.UID, spec v1beta1.HostedControlPlaneSpec, inputs references.Inputs, data string,
) (*Handover, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if taken, err := p.TakenBy(ctx, owner); taken != nil || err != nil {
		return taken, err
	}
	oldestFirst := func(a, b *prepared) int { return a.Born.Compare(b.Born) }
	for _, s := range slices.SortedFunc(maps.Values(p.ready), oldestFirst) {
		if s.Data != data || !s.suits(spec, inputs, p.Runtime.Capabilities()) || p.checkReady(ctx, s.plane) != nil {
			continue
		}
		// Even if the write fails, it may have happened.
		delete(p.ready, s.id())
		s.Owner = owner
		p.taken = p.Clock.Now()
		err := p.Place.put(ctx, s.record)
		p.wake()
		return s.handover(), err
	}
	return nil, nil
}

// TakenBy returns nil if the cluster took none, or has had it for a while.
func (p *Pool) TakenBy(ctx context.Context, owner types.UID) (*Handover, error) {
	ids, err := p.Place.ids(ctx)
	for _, id := range ids {
		r, err := p.Place.get(ctx, id)
		if err != nil {
			return nil, err
		}
		if r != nil && r.Owner == owner {
			return r.handover(), nil
		}
	}
	return nil, err
}

// Namespace is the one that a standby runs in, and that its cluster has to keep. It is "" if any will do.
func (p *Pool) Namespace(id string) string { return p.Place.namespace(id) }

// suits plans the cluster with the standby's keys and addresses, so that no setting can be overlooked that reaches a
// process.
func (s *prepared) suits(spec v1beta1.HostedControlPlaneSpec, inputs references.Inputs, can runtime.Capabilities) bool {
	spec.Hangar.ID = s.Spec.Hangar.ID
	same, own := equality.Semantic.DeepEqual, &spec.Hangar.HangarSpec
	// These act on the keys, or on whether anything runs, before there is a plan.
	if inputs.EncryptionKey != nil || inputs.BackupKey != nil || clusterspec.KMSKey(&spec.ClusterSettings).ARN != "" ||
		own.Power.State == v1beta1.PowerAsleep {
		return false
	}
	if !same(own.Rotate, s.Spec.Hangar.Rotate) || !same(own.Certificates, s.Spec.Hangar.Certificates) {
		return false
	}
	needed, given := needs(&spec), needs(&s.Spec)
	if !same(needed.Listeners, given.Listeners) {
		return false
	}
	// A volume may tie its pod to a node.
	if can.Scheduling && (!same(needed.Volumes, given.Volumes) || !same(spec.NodeSelector, s.Spec.NodeSelector) ||
		!same(spec.Tolerations, s.Spec.Tolerations) || !same(spec.Labels, s.Spec.Labels)) {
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

func needs(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
	return plan.Needs(distro.Of(spec.Hangar.Release), spec)
}
