package backups

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
)

// Describe returns what an archive of a cluster would hold beside its snapshot.
func (t Taker) Describe(ctx context.Context, hc *v1beta1.HostedCluster) (backup.Contents, error) {
	plane, err := t.plane(ctx, hc.Status.Hangar.ID)
	if err != nil {
		return backup.Contents{}, err
	}
	return t.gather(ctx, Request{Cluster: hc}, plane)
}

// gather describes the cluster as it runs, which a spec that was refused, or an input that was deleted, does not.
func (t Taker) gather(ctx context.Context, r Request, plane *bootstrap.Plane) (c backup.Contents, err error) {
	hcp, running := plane.Object, plane.Object.Status.Hangar.Running
	c.Summary = backup.Summary{
		ID:                r.ID,
		Namespace:         r.Cluster.Namespace,
		Cluster:           r.Cluster.Name,
		Taken:             t.Clock.Now().UTC().Truncate(time.Second),
		Version:           running.Release.Version,
		KubernetesVersion: running.Release.KubernetesVersion,
	}
	c.Cluster = v1beta1.HostedCluster{ObjectMeta: declared(r.Cluster), Spec: v1beta1.HostedClusterSpec{
		Release:         v1beta1.Release{Image: running.ReleaseImage},
		ClusterSettings: hcp.Spec.ClusterSettings,
		Hangar:          hcp.Spec.Hangar.HangarSpec,
	}}
	c.Cluster.Spec.DNS = r.Cluster.Spec.DNS // without the management side's default
	c.Cluster.Spec.Hangar.RestoreFrom = nil // its URL may hold a credential
	c.Cluster.Spec.Hangar.CloneFrom = ""
	c.State = backup.State{Version: hcp.Status.Version, Payload: hcp.Status.Hangar.Payload, Ports: map[string]int32{}}
	for port, address := range plane.Cluster.Topology.Published {
		c.State.Ports[port.String()] = address.Port
	}
	c.State.Keys, err = state.State{PKI: plane.Cluster.PKI, Record: plane.Record}.Portable()
	if err != nil {
		return c, err
	}
	for _, ref := range references.Of(&c.Cluster.Spec) {
		used := ref.Give(&plane.Cluster.Inputs)
		if used == nil {
			continue
		}
		if err := t.addInput(ctx, &c, ref.Kind, ref.Name, used); err != nil {
			return c, err
		}
	}
	var pools v1beta1.NodePoolList
	err = t.Client.List(ctx, &pools, client.InNamespace(r.Cluster.Namespace), client.MatchingFields{
		owned.ByCluster: r.Cluster.Name,
	})
	for _, pool := range pools.Items {
		c.Pools = append(c.Pools, v1beta1.NodePool{ObjectMeta: declared(&pool), Spec: pool.Spec})
		for _, ref := range pool.Spec.Config {
			err = errors.Join(err, t.addInput(ctx, &c, references.ConfigMap, ref.Name, nil))
		}
	}
	return c, err
}

// addInput adds a Secret or ConfigMap as it is now, with the entries that the control plane runs with in place of its own.
func (t Taker) addInput(ctx context.Context, c *backup.Contents, kind, name string, used map[string][]byte) error {
	key := client.ObjectKey{Namespace: c.Summary.Namespace, Name: name}
	if kind == references.Secret {
		secret, err := entry(ctx, t.Live, key, &c.Secrets)
		if err != nil {
			return err
		}
		secret.ObjectMeta, secret.Data = declared(secret), references.Data(secret)
		maps.Copy(secret.Data, used)
		return nil
	}
	configMap, err := entry(ctx, t.Live, key, &c.ConfigMaps)
	if err != nil {
		return err
	}
	configMap.ObjectMeta = declared(configMap)
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	for name, value := range used {
		delete(configMap.BinaryData, name)
		configMap.Data[name] = string(value)
	}
	return nil
}

// entry finds an object in a list, where it is added if need be: empty, if it has been deleted.
func entry[T any, P interface {
	*T
	client.Object
}](ctx context.Context, live client.Reader, key client.ObjectKey, list *[]T) (P, error) {
	for i := range *list {
		if P(&(*list)[i]).GetName() == key.Name {
			return &(*list)[i], nil
		}
	}
	*list = append(*list, *new(T))
	object := P(&(*list)[len(*list)-1])
	err := client.IgnoreNotFound(live.Get(ctx, key, object))
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	return object, err
}

// declared is the part of an object's metadata that its user wrote.
func declared(object client.Object) metav1.ObjectMeta {
	m := metav1.ObjectMeta{
		Namespace:   object.GetNamespace(),
		Name:        object.GetName(),
		Labels:      object.GetLabels(),
		Annotations: maps.Clone(object.GetAnnotations()),
	}
	delete(m.Annotations, corev1.LastAppliedConfigAnnotation)
	return m
}
