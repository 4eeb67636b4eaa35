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

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/runtime"
)

// objectsOf turns a backup's objects into those of the cluster to make.
func (o *restoreOptions) objectsOf(b *opened, can runtime.Capabilities, p *progress) (*clusterObjects, error) {
	if err := o.checkRestoredNames(); err != nil {
		return nil, err
	}
	hc := b.Cluster.DeepCopy()
	was := b.Summary.Cluster
	objects := &clusterObjects{cluster: hc}
	spec := &hc.Spec
	hc.Name, hc.Namespace = o.name, o.namespace
	isCopy := clusterspec.IsCopy(hc, &b.Contents)
	if makesMachines(spec.Platform.Type) && isCopy == o.takeOver {
		return nil, misuse("under its own name and namespace, and only so, " +
			"this cluster takes over the original's servers: it may replace them, and deletes them with itself\n" +
			"  pause or remove the original and give --take-infrastructure, or give another name to make a copy")
	}
	delete(hc.Annotations, v1beta1.KeepInfrastructureAnnotation)
	spec.PausedUntil = ""
	spec.Hangar.Power = v1beta1.PowerRequest{}
	if isCopy {
		dropIdentity(spec, p)
	}
	if policy := spec.Hangar.Backup; policy != nil && !can.FilePaths && filepath.IsAbs(policy.To) {
		p.warn("spec.hangar.backup is left out, since Kubernetes has no directory %s; give the cluster a place in S3",
			policy.To)
		dropBackupPolicy(&spec.Hangar, p)
	}
	if ttl := spec.Hangar.TTL; ttl != nil {
		p.warn("the cluster has a ttl, and is deleted %s from now", ttl.Duration)
	}
	if err := o.override(hc); err != nil {
		return nil, err
	}
	for _, secret := range b.Secrets {
		if namesSecret(spec, secret.Name) || !namesSecret(&b.Cluster.Spec, secret.Name) {
			objects.inputs = append(objects.inputs, &secret)
		}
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
		pool.Spec.ClusterName = o.name
		if pool.Spec.Release == b.Cluster.Spec.Release {
			pool.Spec.Release = spec.Release
		}
		objects.pools = append(objects.pools, &pool)
	}
	for _, object := range objects.all()[1:] {
		object.SetNamespace(o.namespace)
	}
	return objects, nil
}

// dropIdentity takes out of a copy's spec what belongs to the original alone, and says so.
func dropIdentity(spec *v1beta1.HostedClusterSpec, p *progress) {
	warnOfNewKeys(spec, p)
	resolve.DropIdentity(spec)
	if spec.Hangar.Backup != nil {
		p.warn("spec.hangar.backup is left out, since %s is the original's; give the copy a place of its own",
			spec.Hangar.Backup.To)
		dropBackupPolicy(&spec.Hangar, p)
	}
}

// warnOfNewKeys says which of a cluster's own keys a copy of it lacks.
func warnOfNewKeys(original *v1beta1.HostedClusterSpec, p *progress) {
	if original.ServiceAccountSigningKey != nil {
		p.warn("spec.serviceAccountSigningKey is left out: the copy signs its tokens with a new key")
	}
	if original.SecretEncryption != nil {
		p.warn("spec.secretEncryption is left out: the copy encrypts its Secrets with a new key")
	}
}

func dropBackupPolicy(spec *v1beta1.HangarSpec, p *progress) {
	spec.Backup = nil
	if spec.DeletionPolicy == v1beta1.DeletionBackupFirst {
		p.warn("until then its deletionPolicy is Protect, in place of BackupFirst, and it has no ttl")
		spec.DeletionPolicy, spec.TTL = v1beta1.DeletionProtect, nil
	}
}

func namesSecret(spec *v1beta1.HostedClusterSpec, name string) bool {
	return slices.ContainsFunc(references.Of(spec), func(ref references.Reference) bool {
		return ref.Kind == references.Secret && ref.Name == name
	})
}

// checkRestoredNames takes every name that the API does, which is more than `create cluster` takes.
func (o *restoreOptions) checkRestoredNames() error {
	if faults := validation.IsDNS1123Subdomain(o.name); len(faults) > 0 {
		return misuse("the cluster's name %q is not a DNS name: use lower-case letters, digits, '-' and '.'", o.name)
	}
	if faults := validation.IsDNS1123Label(o.namespace); len(faults) > 0 {
		return misuse("the namespace %q is not a DNS label: use up to 63 lower-case letters, digits and '-'", o.namespace)
	}
	return nil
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
	}
	if published.Spec.Services != nil {
		hc.Spec.Services = published.Spec.Services
	}
	return nil
}

// dropShared leaves out the Secrets and ConfigMaps that exist just as the backup has them.
func (m *management) dropShared(ctx context.Context, objects *clusterObjects) (err error) {
	lookup := references.LookupIn(m, objects.cluster.Namespace)
	objects.inputs = slices.DeleteFunc(objects.inputs, func(input client.Object) bool {
		kind := input.GetObjectKind().GroupVersionKind().Kind
		have, failure := lookup(ctx, kind, input.GetName())
		if failure == nil && !maps.EqualFunc(have, references.Data(input), bytes.Equal) {
			failure = fmt.Errorf("the %s %s exists, with other content than the backup's, and nothing was made\n"+
				"  delete it, or restore into another namespace with -n", kind, input.GetName())
		}
		if !errors.Is(failure, references.ErrAbsent) {
			err = errors.Join(err, failure)
		}
		return failure == nil
	})
	return err
}
