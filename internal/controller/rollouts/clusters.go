package rollouts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/fleet"
)

// A change is an edit of a cluster or a pool, which fails if that has changed since it was read.
type change struct{ before, after client.Object }

func keyOf(c *hangarv1.RolloutCluster) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: c.Name}
}

// cluster returns nil if there is none.
func cluster(ctx context.Context, from client.Reader, c *hangarv1.RolloutCluster) (*v1beta1.HostedCluster, error) {
	hc := &v1beta1.HostedCluster{}
	if err := from.Get(ctx, keyOf(c), hc); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return hc, nil
}

func (p *pass) member(ctx context.Context, c *hangarv1.RolloutCluster) (m fleet.Member, err error) {
	if m.Cluster, err = cluster(ctx, p.Live, c); err != nil {
		return m, err
	}
	var pools v1beta1.NodePoolList
	if err := p.client.List(ctx, &pools, client.InNamespace(c.Namespace), client.MatchingFields{owned.ByCluster: c.Name}); err != nil {
		return m, err
	}
	for _, cached := range pools.Items {
		var pool v1beta1.NodePool
		if err := p.Live.Get(ctx, client.ObjectKeyFromObject(&cached), &pool); err == nil {
			m.Pools = append(m.Pools, pool)
		} else if !apierrors.IsNotFound(err) {
			return m, err
		}
	}
	slices.SortFunc(m.Pools, func(a, b v1beta1.NodePool) int { return strings.Compare(a.Name, b.Name) })
	return m, nil
}

// reviewEnded fails a cluster that has fallen ill since its upgrade. One that has failed gets back, in its spec, the
// release that it runs, and is tried again once that is asked for.
func (p *pass) reviewEnded(ctx context.Context) error {
	retry := p.Spec.Retry != p.Status.Retry
	for i := range p.Status.Clusters {
		c := &p.Status.Clusters[i]
		soaking := c.State == hangarv1.ClusterUpgraded && c.Release != "" && c.Wave == p.Status.Wave
		if !soaking && c.State != hangarv1.ClusterFailed {
			continue
		}
		hc, err := cluster(ctx, p.client, c)
		if err != nil {
			return err
		}
		switch obstacle := fleet.Obstacle(&p.Spec, hc); {
		case soaking:
			if trouble := fleet.Unwell(hc); trouble != "" {
				c.State, c.Message = hangarv1.ClusterFailed, short("after its upgrade, "+trouble)
			}
		case obstacle != "":
			c.State, c.Message = hangarv1.ClusterSkipped, obstacle
		case p.takeBack(c, hc):
			retry = false
		}
	}
	for c := first(p.Rollout, hangarv1.ClusterFailed); retry && c != nil; c = first(p.Rollout, hangarv1.ClusterFailed) {
		c.State, c.Message = hangarv1.ClusterPending, ""
	}
	if retry {
		p.Status.Retry = p.Spec.Retry
	}
	return nil
}

// takeBack reports whether a failed cluster's spec still names the release that it failed with.
func (p *pass) takeBack(c *hangarv1.RolloutCluster, hc *v1beta1.HostedCluster) bool {
	running := hc.Status.Hangar.Running.ReleaseImage
	if hc.Spec.Release.Image != c.Release || c.Release == running {
		return false
	}
	p.setRelease(hc, running)
	return true
}

// short bounds the size of the status.
func short(message string) string { return fmt.Sprintf("%.350s", message) }

func (p *pass) setRelease(hc *v1beta1.HostedCluster, image string) {
	changed := hc.DeepCopy()
	changed.Spec.Release.Image = image
	if u := hc.Status.Hangar.Upgrade; u != nil && u.FailedGeneration != 0 && u.To.Image == image {
		changed.Spec.Hangar.Upgrade.Retry = fmt.Sprint("generation-", hc.Generation)
	}
	p.changes = append(p.changes, change{hc, changed})
}

// mayBegin reports whether a control plane may be given its next release now.
func (p *pass) mayBegin() bool {
	if p.Spec.State != hangarv1.RolloutRunning || first(p.Rollout, hangarv1.ClusterFailed) != nil {
		return false
	}
	opens := fleet.NextOpening(p.Spec.Windows, p.now)
	if opens.After(p.now) {
		p.waitUntil(opens, "waiting for the window that opens at ")
	}
	return !opens.After(p.now)
}

func (p *pass) continueUpgrades(ctx context.Context) error {
	for i := range p.Status.Clusters {
		if c := &p.Status.Clusters[i]; c.State == hangarv1.ClusterUpgrading {
			if err := p.step(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) beginUpgrades(ctx context.Context) error {
	var all hangarv1.RolloutList
	if err := p.client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	free, takenBy := p.Spec.MaxConcurrent, map[client.ObjectKey]string{}
	for _, r := range all.Items {
		if r.Name == p.Name {
			r = *p.Rollout
		}
		for _, c := range r.Status.Clusters {
			if c.State == hangarv1.ClusterUpgrading {
				takenBy[keyOf(&c)] = r.Name
				if r.Name == p.Name {
					free--
				}
			}
		}
	}
	for i := range p.Status.Clusters {
		c := &p.Status.Clusters[i]
		switch other := takenBy[keyOf(c)]; {
		case c.State != hangarv1.ClusterPending || c.Wave != p.Status.Wave:
		case free <= 0 || !p.mayBegin():
			return nil
		case other != "":
			c.Message = "waiting for the Rollout " + other
		default:
			if err := p.step(ctx, c); err != nil {
				return err
			}
			if c.State == hangarv1.ClusterUpgrading {
				free--
			}
		}
	}
	return nil
}

func (p *pass) step(ctx context.Context, c *hangarv1.RolloutCluster) error {
	m, err := p.member(ctx, c)
	if err != nil {
		return err
	}
	step := fleet.Decide(&p.Spec, *c, m, p.mayBegin())
	c.State, c.Message = step.State, short(step.Message)
	if step.Release != "" {
		c.Release = step.Release
		p.setRelease(m.Cluster, step.Release)
	}
	if c.State == hangarv1.ClusterFailed {
		p.takeBack(c, m.Cluster)
	}
	for _, pool := range m.Pools {
		if slices.Contains(step.Pools, pool.Name) {
			changed := pool.DeepCopy()
			changed.Spec.Release.Image = m.Cluster.Status.Hangar.Running.ReleaseImage
			c.Release = changed.Spec.Release.Image
			p.changes = append(p.changes, change{&pool, changed})
		}
	}
	return nil
}

func (p *pass) apply(ctx context.Context) error {
	for _, c := range p.changes {
		log.FromContext(ctx).Info("changing a release", "of", client.ObjectKeyFromObject(c.after))
		err := p.client.Patch(ctx, c.after, client.MergeFromWithOptions(c.before, client.MergeFromWithOptimisticLock{}))
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
