package guest

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Nodes are a cluster's, by name.
type Nodes map[string]Node

// A Node is what a control plane has to know of one.
type Node struct {
	// Trust names the CAs that it trusts. It is nil for one that Hangar did not configure.
	Trust *string
	// Local says that it stops while its control plane sleeps.
	Local bool
}

// Nodes lists a cluster's.
func (a API) Nodes(ctx context.Context, access Access) (Nodes, error) {
	nodes := Nodes{}
	add := func(node *metav1.PartialObjectMetadata) error {
		found := Node{Local: node.Labels[v1beta1.LocalNodeLabel] != ""}
		if node.Annotations[ignition.CurrentAnnotation] != "" {
			found.Trust = new(node.Annotations[ignition.TrustAnnotation])
		}
		nodes[node.Name] = found
		return nil
	}
	err := a.with(ctx, access, func(cluster *cache.Cluster) error {
		return forEach(ctx, cluster.Metadata.Resource(core("nodes")), metav1.ListOptions{}, add)
	})
	return nodes, err
}

// Sleepless counts those that would go on running without their control plane.
func (n Nodes) Sleepless() (count int) {
	for _, node := range n {
		if !node.Local {
			count++
		}
	}
	return count
}

// Behind names the nodes that trust other CAs.
func (n Nodes) Behind(trust string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(n)) {
		if has := n[name].Trust; has != nil && *has != trust {
			names = append(names, name)
		}
	}
	return names
}
