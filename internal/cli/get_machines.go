package cli

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// listMachines has a row for each machine, and the pools that have any for its objects.
func (o *getOptions) listMachines(ctx context.Context) (listing, error) {
	var pools v1beta1.NodePoolList
	_, err := o.list(ctx, &pools, o.allNamespaces, "nodepool")
	found := listing{source: &pools, heading: []string{"POOL", "PHASE", "ADDRESSES", "MESSAGE"}, wide: []string{"CLUSTER"}}
	for _, pool := range pools.Items {
		if len(pool.Status.Hangar.Machines) > 0 {
			found.objects = append(found.objects, &pool)
		}
		for _, m := range pool.Status.Hangar.Machines {
			addresses := strings.Trim(strings.Join(append(m.Addresses, m.FloatingIP), ","), ",")
			message := m.Message
			if message == "" && m.Outdated {
				message = "is outdated"
			}
			found.rows = append(found.rows, row{
				&metav1.ObjectMeta{Namespace: pool.Namespace, Name: m.Name, CreationTimestamp: m.Created, Labels: pool.Labels},
				[]string{pool.Name, string(m.Phase), cmp.Or(addresses, "-"), message}, []string{pool.Spec.ClusterName},
			})
		}
	}
	return found, err
}
