package olm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/olm/catalog"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// The annotations that operator-sdk's commands keep on a CatalogSource.
const (
	indexAnnotation    = "operators.operatorframework.io/index-image"
	injectedAnnotation = "operators.operatorframework.io/injected-bundles"
	serverAnnotation   = "operators.operatorframework.io/registry-pod-name"
)

// An origin is what a catalog was made from.
type origin struct {
	index    string
	injected []injection
}

type injection struct {
	Image string       `json:"imageTag"`
	Mode  catalog.Mode `json:"mode"`
}

// IndexOf returns "" for the image that operator-sdk names when it has no index, which holds no catalog.
func IndexOf(image string) string {
	if ref, err := registry.ParseRepository(image); err == nil && ref.Repository == "operator-framework/opm" {
		return ""
	}
	return image
}

func originOf(source *operatorsv1alpha1.CatalogSource) (o origin, err error) {
	if source.Spec.Image != "" {
		return origin{index: source.Spec.Image}, nil
	}
	if err := json.Unmarshal([]byte(source.Annotations[injectedAnnotation]), &o.injected); err != nil {
		return o, fmt.Errorf("the CatalogSource %s names no image, and has no list of bundles in %s, "+
			"so its catalog cannot be rebuilt\n"+
			"  remove the operator with `hangar cleanup`, and install the new bundle with `hangar run bundle`",
			source.Name, injectedAnnotation)
	}
	o.index = IndexOf(source.Annotations[indexAnnotation])
	return o, nil
}

// fromSDK reports whether operator-sdk made a source for one package, and serves it from a pod.
func fromSDK(source *operatorsv1alpha1.CatalogSource) bool {
	return !isOurs(source) && source.Spec.Publisher == "operator-sdk" && source.Spec.Image == "" &&
		source.Annotations[injectedAnnotation] != ""
}

// ownSource returns Hangar's source for a package, which has no UID if it is yet to be made.
func (c *Cluster) ownSource(in inventory, pkg string) (*operatorsv1alpha1.CatalogSource, error) {
	if own := find(in.sources, func(s *operatorsv1alpha1.CatalogSource) bool {
		return isOurs(s) && s.Labels[packageLabel] == name(pkg, "")
	}); own != nil {
		return own, nil
	}
	for _, suffix := range []string{"-catalog", "-hangar-catalog"} {
		if in.source(name(pkg, suffix)) == nil {
			return &operatorsv1alpha1.CatalogSource{
				ObjectMeta: c.meta(name(pkg, suffix), pkg),
				Spec: operatorsv1alpha1.CatalogSourceSpec{
					SourceType: operatorsv1alpha1.SourceTypeGrpc, DisplayName: pkg, Publisher: "hangar",
				},
			}, nil
		}
	}
	return nil, fmt.Errorf("the CatalogSources %s and %s exist, and Hangar made neither\n"+
		"  delete one, or use another namespace",
		name(pkg, "-catalog"), name(pkg, "-hangar-catalog"))
}

// checkServer is for before anything is made.
func (c *Cluster) checkServer(k content) error {
	if k.parts() > maxParts {
		return fmt.Errorf("the catalog takes %d ConfigMaps, over the limit of %d\n  use an index with fewer packages",
			k.parts(), maxParts)
	}
	if !c.Relayed && c.ServerImage == "" {
		return errors.New("the catalog has to be served by a pod in this cluster, and no image for that is known\n" +
			"  push Hangar's image with `hangar install image --to REPOSITORY`, and give it with --server-image")
	}
	return nil
}

// publish brings a content up, only then points a source at it, and waits until OLM has connected. What the
// source served before is left running.
func (c *Cluster) publish(
	ctx context.Context, source *operatorsv1alpha1.CatalogSource, k content, o origin, secret string,
) error {
	addSecret := func() {
		if secret != "" && !slices.Contains(source.Spec.Secrets, secret) {
			source.Spec.Secrets = append(source.Spec.Secrets, secret)
		}
	}
	addSecret()
	if source.UID == "" {
		c.progressf("creating CatalogSource %s", source.Name)
		if err := c.Create(ctx, source); err != nil {
			return err
		}
	}
	objects := c.contentParts(k, source)
	address := relayAddress(c.Namespace, k.id)
	deployment, service := c.server(ctx, k, source)
	if !c.Relayed {
		objects = append(objects, deployment, service)
		address = fmt.Sprintf("%s.%s.svc:%d", service.Name, c.Namespace, catalog.Port)
	}
	for _, object := range objects {
		if err := client.IgnoreAlreadyExists(c.Create(ctx, object)); err != nil {
			return fmt.Errorf("storing the catalog: %w", err)
		}
	}
	if !c.Relayed {
		// One that an earlier try left may have an image that did not work.
		template := deployment.Spec.Template.DeepCopy()
		if err := c.change(ctx, deployment, func() { deployment.Spec.Template = *template }); err != nil {
			return err
		}
		if err := c.awaitServer(ctx, deployment); err != nil {
			return err
		}
	}
	injected, err := json.Marshal(o.injected)
	if err != nil {
		return err
	}
	err = c.change(ctx, source, func() {
		addSecret()
		source.Spec.Address = address
		source.Labels = labels.Merge(source.Labels, labels.Set(labelsOf(k.pkg)))
		source.Annotations = labels.Merge(source.Annotations, labels.Set{
			contentAnnotation:  k.id,
			indexAnnotation:    o.index,
			injectedAnnotation: string(injected),
			serverAnnotation:   k.name(),
		})
	})
	if err != nil {
		return err
	}
	return c.awaitConnection(ctx, source)
}

// removeSDKServer removes the pod and the ConfigMaps with which operator-sdk served a source.
func (c *Cluster) removeSDKServer(ctx context.Context, source *operatorsv1alpha1.CatalogSource) error {
	for _, list := range []client.ObjectList{&corev1.PodList{}, &corev1.ConfigMapList{}} {
		if err := c.List(ctx, list, client.InNamespace(c.Namespace)); err != nil {
			return err
		}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			_, isPod := object.(*corev1.Pod)
			// OLM gives the source the ConfigMaps that it unpacks bundles into, too.
			if (isPod || strings.Contains(object.GetName(), "-configmap-partition-")) &&
				slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
					return o.UID == source.UID
				}) {
				return c.remove(ctx, object)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
