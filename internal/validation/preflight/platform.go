package preflight

import (
	"context"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/validation"
)

// checkPlatform asks a cluster's cloud about all that it and its pools name, unless they are wrong in themselves.
func (c *checker) checkPlatform(
	ctx context.Context, d *declared[v1beta1.HostedCluster], inputs references.Inputs,
	releases map[*v1beta1.NodePool]v1beta1.WorkerRelease,
) {
	hc := d.object
	var pools []*declared[v1beta1.NodePool]
	var specs []platform.Pool
	for _, of := range c.pools {
		pool := of.object
		if pool.Namespace != hc.Namespace || pool.Spec.ClusterName != hc.Name {
			continue
		}
		c.Problems = append(c.Problems, of.locate(validation.SamePlatform(&pool.Spec, &hc.Spec, c.platforms)...)...)
		valid := len(of.faulty) == 0 && len(validation.Pool(&pool.Spec, c.platforms).Machines) == 0
		if valid && pool.Spec.Platform.Type == hc.Spec.Platform.Type {
			pools = append(pools, of)
			specs = append(specs, platform.PoolOf(pool, releases[pool]))
		}
	}
	provisioner := c.platforms.Provisioner(hc.Spec.Platform.Type)
	if provisioner == nil || inputs.Cloud == nil || len(d.faulty) > 0 {
		return
	}
	if len(validation.Cluster(hc, v1beta1.PinnedRelease{}, c.environment()).Invalid) > 0 {
		return
	}
	if !c.AskCloud {
		c.Unchecked = append(c.Unchecked,
			d.locate(problem.Problem{Field: "spec.platform", Cause: "the cloud was not asked"})...)
		return
	}
	c.Progress("asking the cloud of " + hc.Name)
	ofCluster, ofPools := provisioner.Check(ctx, platform.ClusterOf(hc, inputs), specs)
	c.Problems = append(c.Problems, d.locate(ofCluster...)...)
	for i, found := range ofPools {
		c.Problems = append(c.Problems, pools[i].locate(found...)...)
	}
}
