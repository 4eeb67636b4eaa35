package hangarcontrolplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	bootstrapv1 "github.com/hangar-project/hangar/api/clusterapi/bootstrap/v1beta1"
	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release"
)

// Annotations of a HostedCluster.
const (
	// madeForAnnotation names its HangarControlPlane.
	madeForAnnotation = "hangar.dev/control-plane-object"
	// appliedAnnotation is the digest of what was last applied.
	appliedAnnotation = "hangar.dev/applied"
)

// hostedClusterSpec is what a control plane and its Cluster ask for.
func hostedClusterSpec(cp *controlplanev1.HangarControlPlane, cluster *clusterv1.Cluster) v1beta1.HostedClusterSpec {
	settings := cp.Spec.Settings.DeepCopy()
	spec := v1beta1.HostedClusterSpec{Hangar: settings.Hangar, ClusterSettings: settings.ClusterSettings}
	spec.Release = ptr.Deref(settings.Release, v1beta1.Release{Image: release.BuiltinPrefix + strings.TrimPrefix(cp.Spec.Version, "v")})
	// Most clouds drop a packet from an address that is not the machine's.
	spec.Hangar.Encapsulation = cmp.Or(spec.Hangar.Encapsulation, v1beta1.EncapsulateAlways)
	if ranges := cluster.Spec.ClusterNetwork.Pods.CIDRBlocks; len(ranges) > 0 {
		spec.Networking.ClusterNetwork = nil
		for _, cidr := range ranges {
			spec.Networking.ClusterNetwork = append(spec.Networking.ClusterNetwork, v1beta1.ClusterNetworkEntry{CIDR: v1beta1.CIDR(cidr)})
		}
	}
	if ranges := cluster.Spec.ClusterNetwork.Services.CIDRBlocks; len(ranges) > 0 {
		spec.Networking.ServiceNetwork = nil
		for _, cidr := range ranges {
			spec.Networking.ServiceNetwork = append(spec.Networking.ServiceNetwork, v1beta1.NetworkEntry{CIDR: v1beta1.CIDR(cidr)})
		}
	}
	return spec
}

// checkHostedCluster says why the HostedCluster may be neither made nor changed.
func (p *pass) checkHostedCluster() error {
	name := HostedClusterOf(p.cp).Name
	ranBefore := p.cp.Annotations[controlplanev1.ClusterIDAnnotation] != ""
	stalled := func(format string, args ...any) error {
		return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Err: fmt.Errorf(format, args...)}
	}
	switch {
	case p.cluster == nil || name == "":
		return &report.Waiting{Reason: v1beta1.ReasonWaitingForAvailable, Message: "waiting for a Cluster to name this control plane"}
	case p.hc == nil && (ranBefore || p.cp.Spec.HostedClusterName != ""):
		return stalled("the HostedCluster %s is missing, and Hangar starts no empty one in its place\n"+
			"  bring it back with `hangar restore`", name)
	case p.hc != nil && !p.serves():
		return stalled("a HostedCluster called %s exists and is not this control plane's\n  delete it, or rename the Cluster", name)
	case p.hc != nil && p.hc.DeletionTimestamp != nil:
		return &report.Waiting{Reason: v1beta1.ReasonDeleting, Message: "the HostedCluster is being deleted"}
	}
	if domain := p.cluster.Spec.ClusterNetwork.ServiceDomain; domain != "" && domain != "cluster.local" {
		return stalled("the Cluster's serviceDomain is %.100s, and Hangar's clusters have cluster.local\n  remove it", domain)
	}
	return nil
}

// applyHostedCluster owns only the fields that are set, so that `hangar rotate` and the like work beside it.
func (p *pass) applyHostedCluster(ctx context.Context) error {
	if err := p.checkHostedCluster(); err != nil || p.cp.Spec.HostedClusterName != "" {
		return err
	}
	spec := hostedClusterSpec(p.cp, p.cluster)
	digest := platform.Digest(spec)[:16]
	fields, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		return err
	}
	if p.hc != nil && p.hc.Annotations[appliedAnnotation] == digest && holds(&p.hc.Spec, fields) {
		return nil
	}
	want := &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	want.SetGroupVersionKind(v1beta1.GroupVersion.WithKind("HostedCluster"))
	want.SetNamespace(p.cp.Namespace)
	want.SetName(HostedClusterOf(p.cp).Name)
	want.SetLabels(map[string]string{clusterv1.ClusterNameLabel: p.cluster.Name})
	want.SetAnnotations(map[string]string{madeForAnnotation: p.cp.Name, appliedAnnotation: digest})
	log.FromContext(ctx).Info("applying the HostedCluster", "release", spec.Release.Image)
	err = p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(want), client.FieldOwner("hangar-control-plane"), client.ForceOwnership)
	if apierrors.IsInvalid(err) {
		return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Err: err}
	}
	return err
}

// holds reports whether a spec has some fields as they are, beside others.
func holds(spec *v1beta1.HostedClusterSpec, fields map[string]any) bool {
	all, err := apiruntime.DefaultUnstructuredConverter.ToUnstructured(spec)
	return err == nil && equality.Semantic.DeepDerivative(fields, all)
}

// publishKubeconfig gives Cluster API its way in. No CA goes with it.
func (p *pass) publishKubeconfig(ctx context.Context) error {
	if p.hc == nil || p.hc.Status.Kubeconfig == nil {
		return nil
	}
	data, err := owned.SecretData(ctx, p.client, client.ObjectKey{Namespace: p.hc.Namespace, Name: p.hc.Status.Kubeconfig.Name})
	if data == nil {
		return err
	}
	return owned.PutClusterSecret(ctx, p.client, p.hc.Status.Hangar.ID, p.cp, p.cluster.Name+"-kubeconfig",
		map[string][]byte{"value": data[v1beta1.KubeconfigKey]})
}

// sizePools has each pool of HangarConfigs expect their machines, and deletes one that has neither those nor a node.
func (p *pass) sizePools(ctx context.Context) error {
	var configs bootstrapv1.HangarConfigList
	var pools v1beta1.NodePoolList
	ofCluster := append(owned.OfCluster(p.cluster), client.HasLabels{bootstrapv1.PoolLabel})
	// A config names its pool before that is made, so the pools are read first.
	if err := errors.Join(p.client.List(ctx, &pools, ofCluster...), p.client.List(ctx, &configs, ofCluster...)); err != nil {
		return err
	}
	sizes := map[string]int32{}
	for _, config := range configs.Items {
		sizes[config.Labels[bootstrapv1.PoolLabel]]++
	}
	var errs []error
	for _, pool := range pools.Items {
		size := sizes[pool.Name]
		switch {
		case pool.DeletionTimestamp != nil:
		case size != pool.Spec.Expected():
			before := pool.DeepCopy()
			pool.Spec.Replicas = &size
			errs = append(errs, p.client.Patch(ctx, &pool, client.MergeFrom(before)))
		case size == 0 && pool.Status.Hangar.Nodes == 0:
			log.FromContext(ctx).Info("deleting a pool that no Machine uses", "pool", pool.Name)
			errs = append(errs, client.IgnoreNotFound(p.client.Delete(ctx, &pool)))
		}
	}
	return errors.Join(errs...)
}
