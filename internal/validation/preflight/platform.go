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
func (c *checker) checkPlatform(ctx context.Context, d *declared[v1beta1.HostedCluster], inputs references.Inputs, releases map[*v1beta1.NodePool]v1beta1.WorkerRelease) {
	hc := d.object
	var pools []*declared[v1beta1.NodePool]
	var specs []platform.Pool
	for _, of := range c.pools {
		pool := of.object
		if pool.Namespace != hc.Namespace || pool.Spec.ClusterName != hc.Name {
			continue
		}
		mismatch := validation.SamePlatform(&pool.Spec, &hc.Spec)
		if c.Problems = append(c.Problems, of.locate(mismatch...)...); pool.Spec.Platform.Type == hc.Spec.Platform.Type && len(of.faulty)+len(validation.Pool(&pool.Spec).Machines) == 0 {
			pools, specs = append(pools, of), append(specs, platform.PoolOf(pool, releases[pool]))
		}
	}
	if hc.Spec.Platform.Type != v1beta1.OpenStackPlatform || inputs.Cloud == nil || len(d.faulty)+len(validation.Cluster(hc, v1beta1.PinnedRelease{}, c.environment()).Invalid) > 0 {
		return
	}
	hooks := c.Platforms.Provisioner(hc.Spec.Platform.Type)
	if hooks == nil {
		c.Unchecked = append(c.Unchecked, d.locate(problem.Problem{Field: "spec.platform", Cause: "the cloud was not asked"})...)
		return
	}
	c.Progress("asking the cloud of " + hc.Name)
	ofCluster, ofPools := hooks.Check(ctx, platform.ClusterOf(hc, inputs), specs)
	c.Problems = append(c.Problems, d.locate(ofCluster...)...)
	for i, found := range ofPools {
		c.Problems = append(c.Problems, pools[i].locate(found...)...)
	}
}
