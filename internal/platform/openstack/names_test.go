package openstack

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// Existing servers bear these. With another tag they would be lost, and with another template replaced.
func TestStoredNamesDoNotChange(t *testing.T) {
	cluster := platform.Cluster{Namespace: "clusters", Name: "demo", InfraID: "demo-abcde", ClusterID: "id"}
	cluster.Spec.OpenStack = &v1beta1.OpenStackPlatformSpec{}
	cluster.Made.SubnetIDs = []string{"subnet"}
	spec := platform.Pool{Name: "workers"}
	spec.Spec.OpenStack = &v1beta1.OpenStackNodePoolPlatform{Flavor: "small", ImageName: "own"}
	p := (&project{cluster: cluster, own: ownerOf(cluster)}).pool(spec)

	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	tag := "hangar-" + sum(`["clusters","demo","demo-abcde","id"]`)[:12]
	template := `[{"Servers":{"flavor":"small","imageName":"own"},"Policy":"soft-anti-affinity","Image":"","Subnets":["subnet"]}]`
	for what, c := range map[string]struct{ got, want string }{
		"the cluster's tag": {p.own.mark(), tag},
		"the pool's tag":    {p.mine.mark(), tag + "-pool-" + sum(`["workers"]`)[:8]},
		"the template":      {p.template(), sum(template)[:8]},
	} {
		if c.got != c.want {
			t.Errorf("%s is %s, want %s", what, c.got, c.want)
		}
	}
}
