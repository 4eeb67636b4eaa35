package clusterapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/platform"
)

// A project is one cluster's objects, which lie beside its HostedCluster and have its infraID for a name.
type project struct {
	*Platform
	of platform.Cluster
}

func (p *project) Identity() v1beta1.Infrastructure {
	// Most clouds drop a packet from an address that is not the machine's.
	return v1beta1.Infrastructure{ProjectID: p.of.Namespace, Tag: p.of.InfraID, FiltersSources: true}
}

func (p *project) Provision(ctx context.Context) (v1beta1.Infrastructure, error) {
	made := p.Identity()
	infra := p.cluster(p.of)
	object, err := p.blank(ctx, infra.kind)
	if err == nil {
		err = p.client.Get(ctx, p.key(infra.name), object)
	}
	switch {
	case apierrors.IsNotFound(err) && infra.spec == nil:
		return made, platform.Invalid("spec.platform.clusterAPI.infrastructureRef",
			fmt.Sprintf("there is no %s called %s", infra.kind.Kind, infra.name), "create it in the cluster's namespace")
	case client.IgnoreNotFound(err) != nil:
		return made, p.explain("reading the "+infra.kind.Kind, err)
	case p.of.API.Host == "" || p.of.Kubeconfig == "":
		return made, waiting("the control plane's address")
	}
	cluster, err := p.ensureCluster(ctx, infra)
	if err != nil {
		return made, p.explain("making the Cluster", err)
	}
	if err := p.ensureControlPlane(ctx, cluster); err != nil {
		return made, p.explain("making the HangarControlPlane", err)
	}
	if err := p.ensureInfrastructure(ctx, cluster, infra, object); err != nil {
		return made, p.explain("making the "+infra.kind.Kind, err)
	}
	// A provider that has nothing to make is done in a moment.
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 15*time.Second, true, func(ctx context.Context) (bool, error) {
		return p.client.Get(ctx, p.key(cluster.Name), cluster) == nil && ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false), nil
	})
	if !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
		why := messageOf(cluster.Status.Conditions, clusterv1.InfrastructureReadyCondition)
		return made, waiting("the " + infra.kind.Kind + ": " + cmp.Or(why, "Cluster API has not reported on it -> check that its managers run"))
	}
	made.ClusterAPI = cluster.Name
	return made, nil
}

func waiting(what string) error {
	return &platform.Error{Reason: v1beta1.ReasonProvisioning, Err: errors.New("waiting for " + what)}
}

func messageOf(conditions []metav1.Condition, kind string) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil && c.Status != metav1.ConditionTrue {
		return fmt.Sprintf("%.500s", strings.Join(strings.Fields(c.Message), " "))
	}
	return ""
}

func (p *project) ensureCluster(ctx context.Context, infra infrastructure) (*clusterv1.Cluster, error) {
	cluster := &clusterv1.Cluster{ObjectMeta: p.meta(p.of.InfraID), Spec: clusterv1.ClusterSpec{
		ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: p.of.API.Host, Port: p.of.API.Port},
		ClusterNetwork: clusterv1.ClusterNetwork{
			Pods:     clusterv1.NetworkRanges{CIDRBlocks: cidrs.Strings(p.of.Networks.Pods)},
			Services: clusterv1.NetworkRanges{CIDRBlocks: cidrs.Strings(p.of.Networks.Services)},
		},
		ControlPlaneRef: clusterv1.ContractVersionedObjectReference{
			APIGroup: controlplanev1.GroupVersion.Group, Kind: "HangarControlPlane", Name: p.of.InfraID,
		},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infra.kind.Group, Kind: infra.kind.Kind, Name: infra.name},
	}}
	if err := p.create(ctx, cluster); err != nil {
		return nil, err
	}
	if cluster.DeletionTimestamp != nil {
		return nil, waiting("the Cluster " + cluster.Name + ", which was deleted, to go")
	}
	return cluster, nil
}

// ensureControlPlane makes what tells Cluster API of the HostedCluster. The agent provider reads the last two fields.
func (p *project) ensureControlPlane(ctx context.Context, cluster *clusterv1.Cluster) error {
	cp := &controlplanev1.HangarControlPlane{ObjectMeta: ownedBy(p.meta(cluster.Name), clusterv1.ClusterKind, cluster)}
	cp.Spec.HostedClusterName = p.of.Name
	cp.Spec.DNS.BaseDomain = p.of.BaseDomain
	cp.Spec.PullSecret.Name = p.of.PullSecret
	return p.create(ctx, cp)
}

// ensureInfrastructure takes the provider's object as it was read, which has no UID if there is none.
func (p *project) ensureInfrastructure(
	ctx context.Context, cluster *clusterv1.Cluster, infra infrastructure, object *unstructured.Unstructured,
) error {
	if infra.spec == nil {
		return nil
	}
	if err := p.ensureIgnitionCA(ctx, cluster, infra.ignitionCA); err != nil {
		return err
	}
	for name, data := range infra.secrets {
		if err := p.ensureSecret(ctx, cluster, name, data); err != nil {
			return err
		}
	}
	if object.GetUID() != "" && !p.owns(object) {
		return platform.Invalid("spec.infraID", fmt.Sprintf("the %s %s is not this cluster's", infra.kind.Kind, infra.name), "delete or rename that")
	}
	if object.GetUID() == "" {
		meta := ownedBy(p.meta(infra.name), clusterv1.ClusterKind, cluster)
		if infra.external {
			meta.Annotations[clusterv1.ManagedByAnnotation] = "hangar"
		}
		if err := fill(object, meta, infra.spec); err != nil {
			return err
		}
		if err := p.client.Create(ctx, object, strictly); err != nil {
			return err
		}
	}
	if ready, _, _ := unstructured.NestedBool(object.Object, "status", "ready"); ready || !infra.external {
		return nil
	}
	// Each contract has its field, and the API server drops the other.
	provisioned := []byte(`{"status": {"ready": true, "initialization": {"provisioned": true}}}`)
	return p.client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, provisioned))
}

func (p *project) ensureIgnitionCA(ctx context.Context, cluster *clusterv1.Cluster, name string) error {
	if name == "" {
		return nil
	}
	var admin corev1.Secret
	if err := p.client.Get(ctx, p.key(p.of.Kubeconfig), &admin); err != nil {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(admin.Data[v1beta1.KubeconfigKey])
	if err != nil {
		return err
	}
	return p.ensureSecret(ctx, cluster, name, map[string][]byte{corev1.TLSCertKey: config.CAData})
}

func (p *project) ensureSecret(ctx context.Context, cluster *clusterv1.Cluster, name string, data map[string][]byte) error {
	secret := &corev1.Secret{ObjectMeta: ownedBy(p.meta(name), clusterv1.ClusterKind, cluster), Data: maps.Clone(data)}
	if err := p.create(ctx, secret); err != nil || maps.EqualFunc(secret.Data, data, bytes.Equal) {
		return err
	}
	secret.Data = data
	return p.client.Update(ctx, secret)
}

// Destroy deletes the Cluster, which takes all else along.
func (p *project) Destroy(ctx context.Context) error {
	var cluster clusterv1.Cluster
	gone := false
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := p.client.Get(ctx, p.key(p.of.InfraID), &cluster)
		gone = isAbsent(err) || err == nil && !p.owns(&cluster)
		if gone {
			return true, nil
		}
		if err == nil && cluster.DeletionTimestamp == nil {
			err = p.client.Delete(ctx, &cluster)
		}
		return false, client.IgnoreNotFound(err)
	})
	if !gone && cluster.DeletionTimestamp != nil {
		why := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.DeletingCondition)
		return fmt.Errorf("the Cluster %s is still being deleted: %s", cluster.Name,
			cmp.Or(ptr.Deref(why, metav1.Condition{}).Message, "Cluster API has not reported on that -> check that its managers run"))
	}
	return p.explain("deleting the Cluster", err)
}
