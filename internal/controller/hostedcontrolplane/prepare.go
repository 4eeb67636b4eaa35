package hostedcontrolplane

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/prepared"
	"github.com/hangar-project/hangar/internal/lib/async"
)

// preparedSets is how many sets of prepared data are kept. Each takes about 200 KiB.
const preparedSets = 32

// preparedKey is the same for clusters whose first starts write the same, or "" if this one does not start from nothing.
// It has the namespace, so that no team's cluster starts from data that another team could have touched.
func (p *pass) preparedKey() string {
	spec := p.cluster.Spec
	if p.cp.Restore != nil || spec.Etcd.Unmanaged != nil {
		return ""
	}
	return digest([]any{
		owned.Cluster(p.hcp).Namespace, p.cluster.Release, spec.Configuration, spec.Hangar.FeatureGates, spec.Hangar.Components,
	})
}

// writePrepared uses the second that a new cluster's API server takes to start.
func (p *pass) writePrepared(found *findings) {
	if !found.Component(v1beta1.Etcd).Serves() {
		return
	}
	cached, _ := p.prepared.Get(p.preparedKey())
	data, known := cached.(prepared.Data)
	if !known {
		return
	}
	store, prefix, id := p.cluster.Etcd(), p.cluster.StoragePrefix(), p.id()
	async.Do(p.tasks, async.Task[struct{}]{
		Name: "write the prepared data",
		Run: async.Action(func(ctx context.Context) error {
			err := p.Datastore.Prepare(ctx, store, prefix, data)
			if err == nil {
				log.FromContext(ctx).Info("starting from prepared data", "id", id, "objects", len(data))
			}
			return err
		}),
	})
}

// collectPrepared returns the work of keeping this cluster's data for the next. A failure only makes that one slower.
func (p *pass) collectPrepared() func(context.Context) {
	key, store, prefix := p.preparedKey(), p.cluster.Etcd(), p.cluster.StoragePrefix()
	return func(ctx context.Context) {
		if _, known := p.prepared.Get(key); known || key == "" {
			return
		}
		if data, err := p.Datastore.Collect(ctx, store, prefix); err == nil && len(data) > 0 {
			p.prepared.Add(key, data)
		}
	}
}
