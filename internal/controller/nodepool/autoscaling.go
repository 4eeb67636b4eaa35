package nodepool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	guestcache "github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/nodegroup"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/platform"
)

const nodeGroupTask = "node group"

// followAutoscaler shows the pool to the autoscaler, and takes that one's wish into the facts.
func (s *scope) followAutoscaler(state *machinesState) {
	bounds, status := s.pool.Spec.AutoScaling, &s.pool.Status.Hangar
	if bounds == nil {
		s.removeNodeGroup()
		return
	}
	s.reportAutoscaling(state.resources)
	if !state.facts.NodesKnown {
		return
	}
	// The machines have to be known for certain, since the size cannot fall below them.
	if !state.complete || state.resources.Of == "" {
		s.tasks.Keep(nodeGroupTask)
		return
	}
	group := s.nodeGroup(state)
	id, config := s.plane.ID(), s.plane.Cluster.OperatorConfig()
	result := async.Do(s.tasks, async.Task[nodegroup.Wish]{
		Name:    nodeGroupTask,
		Input:   platform.Digest(id, guestcache.Fingerprint(config), group),
		Timeout: async.NoTimeout,
		Run: func(ctx context.Context, publish func(nodegroup.Wish)) (nodegroup.Wish, error) {
			guest, err := s.Guests.Get(ctx, id, config)
			if err != nil {
				return nodegroup.Wish{}, err
			}
			return nodegroup.Wish{}, nodegroup.Follow(ctx, guest, group, publish)
		},
	})
	wish := result.Value
	if !wish.Known {
		return
	}
	status.NodeGroup = true
	state.facts.Size = wish.Size
	for i, m := range state.facts.Machines {
		state.facts.Machines[i].Unwanted = slices.Contains(wish.Unwanted, m.Name)
	}
}

func (s *scope) nodeGroup(state *machinesState) nodegroup.Group {
	nodes := s.desiredNodes()
	nodes.Labels[corev1.LabelArchStable] = s.pool.Spec.Arch
	group := nodegroup.Group{
		Name:     s.pool.Name,
		Min:      state.facts.Min,
		Max:      state.facts.Max,
		Size:     state.facts.Size,
		Template: nodegroup.Template(state.resources.Capacity, nodes.Labels, nodes.Taints),
	}
	for key, value := range s.pool.Annotations {
		if strings.HasPrefix(key, nodegroup.CapacityPrefix) {
			group.Template[key] = value
		}
	}
	for _, m := range state.members {
		if m.DeletionTimestamp == nil {
			group.Machines = append(group.Machines, nodegroup.Machine{Name: m.Name, ProviderID: s.nodeProviderID(m), HasNode: m.node != nil})
		}
	}
	return group
}

// removeNodeGroup is for a pool that has given up autoScaling, or is being deleted.
func (s *scope) removeNodeGroup() (done bool) {
	status := &s.pool.Status.Hangar
	if !status.NodeGroup || s.plane == nil || s.asleep() {
		return true
	}
	name, id, config := s.pool.Name, s.plane.ID(), s.plane.Cluster.OperatorConfig()
	result := async.Do(s.tasks, async.Task[nodegroup.Wish]{
		Name:    nodeGroupTask,
		Input:   "remove",
		Timeout: time.Minute,
		Run: func(ctx context.Context, _ func(nodegroup.Wish)) (nodegroup.Wish, error) {
			guest, err := s.Guests.Get(ctx, id, config)
			if err != nil {
				return nodegroup.Wish{}, err
			}
			return nodegroup.Wish{}, nodegroup.Remove(ctx, guest, name)
		},
	})
	status.NodeGroup = !result.Done
	return result.Done
}

func (s *scope) deleteNodeGroup(context.Context) error {
	if s.cluster != nil && s.cluster.DeletionTimestamp == nil && !s.removeNodeGroup() {
		return deleting("waiting for the cluster's API server, to take the pool from the autoscaler")
	}
	return nil
}

func (s *scope) reportAutoscaling(found resources) {
	bounds := s.pool.Spec.AutoScaling
	provided := meta.FindStatusCondition(s.cluster.Status.Conditions, v1beta1.AutoscalerProvided)
	sized := found.Capacity != nil || s.pool.Annotations[nodegroup.CapacityPrefix+"cpu"] != ""
	switch {
	case provided == nil:
		s.conditions.Unknown(v1beta1.AutoscalingEnabled, "waiting for the autoscaler")
	case provided.Status != metav1.ConditionTrue:
		condition := *provided
		condition.Type, condition.LastTransitionTime = v1beta1.AutoscalingEnabled, metav1.Time{}
		s.conditions.Put(condition)
	case bounds.Min == 0 && found.Prepared && !sized:
		s.conditions.Set(v1beta1.AutoscalingEnabled, false, v1beta1.ReasonValidationFailed,
			"the pool cannot grow from zero, since its provider does not say how large a machine is -> annotate the pool with "+
				nodegroup.CapacityPrefix+"cpu and "+nodegroup.CapacityPrefix+"memory")
	default:
		s.conditions.MarkTrue(v1beta1.AutoscalingEnabled, fmt.Sprintf("the autoscaler keeps the pool between %d and %d machines", bounds.Min, bounds.Max))
	}
}
