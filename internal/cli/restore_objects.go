package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/resolve"
)

// objectsOf turns a backup's objects into those of the cluster to make. pods says that the management side is Kubernetes.
func (o *restoreOptions) objectsOf(b *opened, pods bool, p *progress) (*clusterObjects, error) {
	if err := o.checkNames(); err != nil {
		return nil, err
	}
	hc, was := b.Cluster.DeepCopy(), b.Summary.Cluster
	objects, spec := &clusterObjects{cluster: hc}, &hc.Spec
	if hc.Name = o.name; o.name != was {
		spec.InfraID = "" // a copy must not take the original's infrastructure for its own
	}
	if same := o.name == was && o.namespace == b.Summary.Namespace; spec.Platform.Type == v1beta1.OpenStackPlatform && same != o.takeOver {
		return nil, misuse("under its own name and namespace, and only so, this cluster takes over the original's servers: it may replace them, and deletes them with itself\n" +
			"  pause or remove the original and give --take-infrastructure, or give another name to make a copy")
	}
	delete(hc.Annotations, v1beta1.KeepInfrastructureAnnotation)
	spec.PausedUntil, spec.Hangar.Power = "", v1beta1.PowerRequest{}
	if ttl := spec.Hangar.TTL; ttl != nil {
		p.warn("the cluster has a ttl, and is deleted %s from now", ttl.Duration)
	}
	if policy := spec.Hangar.Backup; policy != nil && pods && filepath.IsAbs(policy.To) {
		p.warn("spec.hangar.backup is left out, since Kubernetes has no folder %s; give the cluster a place in S3", policy.To)
		if spec.Hangar.Backup = nil; spec.Hangar.DeletionPolicy == v1beta1.DeletionBackupFirst {
			p.warn("until then its deletionPolicy is Protect, in place of BackupFirst, and it has no ttl")
			spec.Hangar.DeletionPolicy, spec.Hangar.TTL = v1beta1.DeletionProtect, nil
		}
	}
	if err := o.override(hc); err != nil {
		return nil, err
	}
	for _, secret := range b.Secrets {
		objects.inputs = append(objects.inputs, &secret)
	}
	for _, configMap := range b.ConfigMaps {
		objects.inputs = append(objects.inputs, &configMap)
	}
	for _, pool := range b.Pools {
		if rest, named := strings.CutPrefix(pool.Name, was); named {
			pool.Name = o.name + rest
		} else if o.name != was {
			pool.Name = o.name + "-" + pool.Name
		}
		if pool.Spec.ClusterName = o.name; pool.Spec.Release == b.Cluster.Spec.Release {
			pool.Spec.Release = spec.Release
		}
		objects.pools = append(objects.pools, &pool)
	}
	for _, object := range objects.all()[1:] {
		object.SetNamespace(o.namespace)
	}
	return objects, nil
}

// override applies the flags that change what the backup says.
func (o *restoreOptions) override(hc *v1beta1.HostedCluster) (err error) {
	if o.releaseImage != "" {
		if hc.Spec.Release.Image, err = o.release(); err != nil {
			return err
		}
	}
	if managed := hc.Spec.Etcd.Managed; o.storageClass != "" && managed != nil {
		managed.Storage.PersistentVolume = cmp.Or(managed.Storage.PersistentVolume, &v1beta1.EtcdVolumeSpec{})
		managed.Storage.PersistentVolume.StorageClassName = o.storageClass
	}
	var published v1beta1.HostedCluster
	if err := o.setServices(&published); err != nil {
		return usageError{err}
	} else if published.Spec.Services != nil {
		hc.Spec.Services = published.Spec.Services
	}
	return nil
}

// dropShared leaves out the Secrets and ConfigMaps that exist just as the backup has them.
func (m *management) dropShared(ctx context.Context, objects *clusterObjects) (err error) {
	lookup := resolve.LookupIn(m, objects.cluster.Namespace)
	objects.inputs = slices.DeleteFunc(objects.inputs, func(input client.Object) bool {
		kind := input.GetObjectKind().GroupVersionKind().Kind
		have, failure := lookup(ctx, kind, input.GetName())
		if failure == nil && !maps.EqualFunc(have, resolve.Data(input), bytes.Equal) {
			failure = fmt.Errorf("the %s %s exists, with other content than the backup's, and nothing was made\n  delete it, or restore into another namespace with -n", kind, input.GetName())
		}
		if !errors.Is(failure, resolve.ErrAbsent) {
			err = errors.Join(err, failure)
		}
		return failure == nil
	})
	return err
}
