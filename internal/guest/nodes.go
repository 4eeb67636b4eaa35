package guest

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Nodes has each Node's name, with the CAs that it trusts. Those are nil for one that Hangar did not configure.
type Nodes map[string]*string

// Nodes lists a cluster's.
func (a API) Nodes(ctx context.Context, access Access) (Nodes, error) {
	nodes := Nodes{}
	add := func(node *metav1.PartialObjectMetadata) error {
		nodes[node.Name] = nil
		if node.Annotations[ignition.CurrentAnnotation] != "" {
			nodes[node.Name] = new(node.Annotations[ignition.TrustAnnotation])
		}
		return nil
	}
	err := a.with(ctx, access, func(cluster *cache.Cluster) error {
		return forEach(ctx, cluster.Metadata.Resource(core("nodes")), metav1.ListOptions{}, add)
	})
	return nodes, err
}

// Behind names the nodes that trust other CAs.
func (n Nodes) Behind(trust string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(n)) {
		if has := n[name]; has != nil && *has != trust {
			names = append(names, name)
		}
	}
	return names
}
