package nodepool

import (
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
)

func TestNodesGetTheLabelsOfTheirCluster(t *testing.T) {
	for name, c := range map[string]struct {
		server string
		want   map[string]string
	}{
		"Kubernetes adds none": {
			v1beta1.KubeAPIServer, map[string]string{v1beta1.NodePoolLabel: "pool", "size": "big"},
		},
		"OpenShift's operators need the worker role": {
			v1beta1.OpenShiftAPIServer,
			map[string]string{v1beta1.NodePoolLabel: "pool", "size": "big", "node-role.kubernetes.io/worker": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scope{pool: &v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}, plane: &bootstrap.Plane{}}
			s.pool.Spec.NodeLabels = map[string]string{"size": "big"}
			s.plane.Cluster.Release.Programs = []v1beta1.Program{{Name: c.server}}
			if got := s.desiredNodes().Labels; !maps.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}
