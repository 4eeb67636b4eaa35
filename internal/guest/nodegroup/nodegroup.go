// Package nodegroup shows a pool to the cluster's autoscaler, in the form of Cluster API's MachineSet and Machines, and
// reads back what that wants. An administrator of the cluster can write these too, and so size the pool within its bounds,
// as a Pending pod would.
package nodegroup

import (
	"context"
	_ "embed" // for the definitions
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
)

//go:embed definitions.yaml
var definitions string

// A Group is a pool as it is now.
type Group struct {
	Name           string
	Min, Max, Size int
	Machines       []Machine
	// Template has the annotations that describe a new node, for a pool that has none.
	Template map[string]string
}

// A Machine is one that is not being deleted.
type Machine struct {
	Name, ProviderID string
	HasNode          bool
}

// A Wish is the autoscaler's.
type Wish struct {
	// Known is false until the cluster has answered.
	Known bool
	Size  int
	// Unwanted names the machines that it has drained.
	Unwanted []string
}

const (
	minAnnotation    = plan.AutoscalingGroup + "/cluster-api-autoscaler-node-group-min-size"
	maxAnnotation    = plan.AutoscalingGroup + "/cluster-api-autoscaler-node-group-max-size"
	deleteAnnotation = plan.AutoscalingGroup + "/delete-machine"
	setLabel         = plan.AutoscalingGroup + "/set"
	// CapacityPrefix begins the keys of a Template.
	CapacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
)

func version() schema.GroupVersion {
	return schema.GroupVersion{Group: plan.AutoscalingGroup, Version: "v1"}
}

// Template describes a node. capacity may be nil.
func Template(capacity corev1.ResourceList, nodeLabels map[string]string, taints []corev1.Taint) map[string]string {
	template := map[string]string{CapacityPrefix + "labels": labels.Set(nodeLabels).String()}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if amount, known := capacity[name]; known {
			template[CapacityPrefix+string(name)] = amount.String()
		}
	}
	var texts []string
	for _, taint := range taints {
		texts = append(texts, taint.ToString())
	}
	template[CapacityPrefix+"taints"] = strings.Join(texts, ",")
	return template
}

// Follow keeps a group's objects in a cluster, and publishes each wish, until ctx ends.
func Follow(ctx context.Context, cluster *cache.Cluster, group Group, publish func(Wish)) error {
	if err := define(ctx, cluster); err != nil {
		return fmt.Errorf("defining the autoscaler's kinds: %w", err)
	}
	changed := async.NewSignal()
	for _, resource := range []string{"machinesets", "machines"} {
		query := cache.Query{Resource: version().WithResource(resource), Namespace: plan.AutoscalingNamespace}
		if _, err := cache.WatchMetadata(ctx, cluster, query, changed); err != nil {
			return err
		}
	}
	changed.Notify()
	return cache.Follow(ctx, "node groups", changed, func(ctx context.Context) error {
		wish, err := mirror{cluster, group}.sync(ctx)
		if err == nil {
			publish(wish)
		}
		return err
	})
}

// Remove takes a group's objects away. The Machines go with their owner.
func Remove(ctx context.Context, cluster *cache.Cluster, name string) error {
	return client.IgnoreNotFound(mirror{cluster: cluster}.objects("machinesets").Delete(ctx, name, metav1.DeleteOptions{}))
}

func define(ctx context.Context, cluster *cache.Cluster) error {
	api := cluster.Dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	for document := range strings.SplitSeq(definitions, "\n---\n") {
		definition := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), definition); err != nil {
			return err
		}
		_, err := api.Get(ctx, definition.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = api.Create(ctx, definition, metav1.CreateOptions{})
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}
