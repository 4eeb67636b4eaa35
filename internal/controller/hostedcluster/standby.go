package hostedcluster

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/state"
)

// takeStandby gives a cluster that has nothing yet the ID of a control plane that already runs.
func (p *pass) takeStandby(ctx context.Context) error {
	if source, _ := clusterspec.RestoreSource(&p.hc.Spec); source != nil || p.order != nil {
		return nil
	}
	return p.takeStandbyWith(ctx, "")
}

// takeClone takes a standby that has the present data of the cluster which the spec names, if there is one.
func (p *pass) takeClone(ctx context.Context) error {
	source, err := p.Taker.Source(ctx, client.ObjectKey{Namespace: p.hc.Namespace, Name: p.hc.Spec.Hangar.CloneFrom})
	if source == nil {
		return err
	}
	return p.takeStandbyWith(ctx, source.Data)
}

func (p *pass) takeStandbyWith(ctx context.Context, data string) error {
	status := &p.hc.Status.Hangar
	if p.Standbys == nil || p.namespace != nil || status.Standby != "" || p.initialized() {
		return nil
	}
	taken, err := p.Standbys.Take(ctx, p.hc.UID, p.controlPlaneSpec(p.hc, "", ""), p.inputs, data)
	if taken == nil || err != nil {
		return err
	}
	// This is stored before anything is made under the new ID.
	changed := p.hc.DeepCopy()
	changed.Status.Hangar.Standby = taken.ID
	changed.Status.Hangar.ID = taken.ID
	if err := p.client.Status().Update(ctx, changed); err != nil {
		return err
	}
	log.FromContext(ctx).Info("took a standby", "id", taken.ID)
	p.hc.ResourceVersion = changed.ResourceVersion
	status.Standby = taken.ID
	status.ID = taken.ID
	p.id = taken.ID
	// The read returns once the cache, which routes events by ID, has the write.
	return p.client.Get(ctx, client.ObjectKeyFromObject(changed), changed)
}

// claimNamespace makes the one that a standby runs in, if any, the cluster's.
func (p *pass) claimNamespace(ctx context.Context) error {
	id := p.hc.Status.Hangar.Standby
	if p.Standbys == nil || id == "" || p.initialized() || p.Standbys.Namespace(id) == "" {
		return nil
	}
	namespace := &corev1.Namespace{}
	if err := p.Live.Get(ctx, client.ObjectKey{Name: p.Standbys.Namespace(id)}, namespace); err != nil {
		return fmt.Errorf("finding the standby's namespace: %w", err)
	}
	before := namespace.DeepCopy()
	namespace.Annotations = labels.Merge(namespace.Annotations, labels.Set{
		v1beta1.ClusterAnnotation: p.name(), v1beta1.ClusterUIDAnnotation: string(p.hc.UID),
	})
	delete(namespace.Annotations, v1beta1.AllowDeletionAnnotation)
	if err := p.client.Patch(ctx, namespace, client.MergeFrom(before)); err != nil {
		return err
	}
	p.namespace = namespace
	return nil
}

// adoptStandby moves a standby's keys into the namespace, and has a new HostedControlPlane go on with its data.
func (p *pass) adoptStandby(ctx context.Context, hcp *v1beta1.HostedControlPlane) error {
	if p.Standbys == nil || p.hc.Status.Hangar.Standby == "" || p.hc.Status.Hangar.Initialized || p.record.Running != nil {
		return nil
	}
	hcp.Spec.Hangar.Initialized = true
	taken, err := p.Standbys.TakenBy(ctx, p.hc.UID)
	if taken == nil {
		return err
	}
	if !equality.Semantic.DeepEqual(taken.Release, hcp.Spec.Hangar.Release) {
		hcp.Spec.ReleaseImage = taken.ReleaseImage
		hcp.Spec.Hangar.Release = taken.Release
	}
	keys, err := state.Load(taken.Keys)
	if err != nil {
		return err
	}
	if keys.Restore == nil && hcp.Spec.ReleaseImage != taken.ReleaseImage {
		// In the history, another name for the same release would look like an upgrade.
		keys.SetPayload(nil, v1beta1.PayloadStatus{})
	}
	keys.Initialized = true
	keys.Used = true
	stored, err := keys.Store()
	if err != nil {
		return err
	}
	return errors.Join(
		owned.PutSecret(ctx, p.client, p.id, p.key(owned.Authorities), stored.Roots),
		owned.PutSecret(ctx, p.client, p.id, p.key(owned.Certificates), stored.Leaves),
	)
}
