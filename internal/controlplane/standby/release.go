package standby

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
)

// retire keeps a standby from being taken, unless it has been. It returns the owner, or "" if there is no record.
func (p *Pool) retire(ctx context.Context, id string) (types.UID, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, err := p.Place.get(ctx, id)
	if r == nil {
		return "", err
	}
	if r.Owner != "" {
		return r.Owner, nil
	}
	p.Log.Info("retiring a standby", "id", id)
	delete(p.ready, id)
	r.Owner = retired
	return retired, p.Place.put(ctx, r)
}

var errPending = errors.New("the standby is still being handed over or removed")

// release forgets a standby once a cluster runs it, and removes one that no cluster ever will.
func (p *Pool) release(ctx context.Context, c client.Reader, id string) error {
	owner, err := p.retire(ctx, id)
	if owner == "" || err != nil {
		return err
	}
	inUse, err := p.inUse(ctx, c, id, owner)
	if err != nil {
		return err
	}
	if !inUse {
		done, err := p.Runtime.Remove(ctx, runtime.Plane{ID: id, Namespace: p.Place.namespace(id)})
		if err != nil {
			return err
		}
		if !done {
			return errPending
		}
		if err := p.Place.close(ctx, id); err != nil {
			return err
		}
	}
	return p.Place.forget(ctx, id)
}

// inUse returns errPending while a cluster may still come for the keys. That its owner is missing does not make a
// standby unused: the object may have been created again, or lost with the management API.
func (p *Pool) inUse(ctx context.Context, c client.Reader, id string, owner types.UID) (bool, error) {
	if owner == retired {
		return false, nil
	}
	if runs, err := p.Place.runsForCluster(ctx, id); runs || err != nil {
		return runs, err
	}
	var clusters v1beta1.HostedClusterList
	if err := c.List(ctx, &clusters); err != nil {
		return false, err
	}
	for _, hc := range clusters.Items {
		if hc.Status.Hangar.ID == id || hc.UID == owner && !hc.Status.Hangar.Initialized {
			return false, errPending
		}
	}
	var namespaces corev1.NamespaceList
	if err := c.List(ctx, &namespaces, client.MatchingLabels{v1beta1.ControlPlaneLabel: id}); err != nil {
		return false, err
	}
	for _, namespace := range namespaces.Items {
		if namespace.Name != p.Place.namespace(id) || namespace.Annotations[v1beta1.ClusterAnnotation] != "" {
			return false, errPending
		}
	}
	return false, nil
}
