package nodepool

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
)

// reconcileNodes says what the nodes should be, and reports what they are. It returns nil while that is not known.
func (s *scope) reconcileNodes(deliverable bool) *rollout.Report {
	if !s.inUse() || s.asleep() {
		s.nodes.Drop(s.key)
		s.reportNodes(rollout.Report{})
		return nil
	}
	want := s.desiredNodes()
	want.Roll = deliverable && s.pool.Spec.Management.UpgradeType == v1beta1.UpgradeTypeInPlace
	if config := s.plane.Config(s.served); config.Hash() == want.Hash && !s.standalone() {
		want.Shape = config.Shape()
		// A node that took up CAs ahead of the control plane would only meet its restart.
		want.Refresh = deliverable && s.plane.Trusts(config)
	}
	want.NeedsCgroupV2 = s.plane.Config(s.served).NeedsCgroupV2()
	latest := s.nodes.Ensure(s.key, s.plane.ID(), s.plane.Nodes(), want)
	// Until the cluster has answered, the status stays as it was.
	if latest.Of.Name == "" {
		return nil
	}
	s.reportNodes(latest)
	return &latest
}

func (s *scope) desiredNodes() rollout.Pool {
	spec := &s.pool.Spec
	want := rollout.Pool{
		Name:           s.pool.Name,
		Labels:         map[string]string{},
		Taints:         bootstrap.Taints(s.pool),
		Hash:           s.pool.Status.Hangar.ConfigHash,
		MaxUnavailable: intstr.FromInt32(1),
		Paused:         s.paused || !s.serving || len(s.problems.Nodes) > 0,
		Machines:       s.allowedMachines(),
	}
	maps.Copy(want.Labels, distro.Of(s.plane.Cluster.Release).Traits().NodeLabels)
	maps.Copy(want.Labels, spec.NodeLabels)
	maps.Copy(want.Labels, s.traits.NodeLabels)
	if len(validation.IsValidLabelValue(s.pool.Name)) == 0 {
		want.Labels[v1beta1.NodePoolLabel] = s.pool.Name
	}
	if inPlace := spec.Management.InPlace; inPlace != nil && inPlace.MaxUnavailable != nil {
		want.MaxUnavailable = *inPlace.MaxUnavailable
	}
	if spec.NodeDrainTimeout != nil {
		want.DrainTimeout = spec.NodeDrainTimeout.Duration
	}
	return want
}

// allowedMachines are the only ones that may be the pool's nodes, or nil where the machines are the user's own. They
// come from the status, so certificates are renewed while the platform is down.
func (s *scope) allowedMachines() *rollout.Machines {
	if s.provisioner == nil {
		return nil
	}
	status := &s.pool.Status.Hangar
	if status.Size == nil {
		return &rollout.Machines{} // the platform has never answered
	}
	allowed := &rollout.Machines{ByName: map[string]rollout.Machine{}}
	for _, m := range status.Machines {
		addresses := m.Addresses
		if m.FloatingIP != "" {
			addresses = append(slices.Clone(addresses), m.FloatingIP) // a cloud controller puts it on the Node
		}
		allowed.ByName[m.Name] = rollout.Machine{
			ProviderID: m.ProviderID,
			Addresses:  addresses,
			Leaving:    m.Phase == v1beta1.MachineDeleting,
		}
	}
	return allowed
}
