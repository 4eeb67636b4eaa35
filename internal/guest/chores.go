package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// withMetadata gives work a client that never reads a Secret's data.
func withMetadata(config *rest.Config, resource schema.GroupVersionResource, work func(metadata.Getter) error) error {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, time.Minute
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(httpClient.Transport)
	c, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return err
	}
	return work(c.Resource(resource))
}

func core(resource string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(resource)
}

func eachOf(ctx context.Context, objects metadata.Getter, only metav1.ListOptions, visit func(*metav1.PartialObjectMetadata) error) error {
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return objects.List(ctx, o) })
	return pages.EachListItem(ctx, only, func(item runtime.Object) error { return visit(item.(*metav1.PartialObjectMetadata)) })
}

// A Census has each Node's name, with the CAs that it has taken up. Those are nil for one that Hangar did not configure.
type Census map[string]*string

// TakeCensus lists a cluster's Nodes.
func TakeCensus(ctx context.Context, config *rest.Config) (Census, error) {
	census := Census{}
	return census, withMetadata(config, core("nodes"), func(nodes metadata.Getter) error {
		return eachOf(ctx, nodes, metav1.ListOptions{}, func(node *metav1.PartialObjectMetadata) error {
			if census[node.Name] = nil; node.Annotations[ignition.CurrentAnnotation] != "" {
				census[node.Name] = new(node.Annotations[ignition.TrustAnnotation])
			}
			return nil
		})
	})
}

// Behind names the nodes that have other CAs.
func (c Census) Behind(trust string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if has := c[name]; has != nil && *has != trust {
			names = append(names, name)
		}
	}
	return names
}

// RewriteSecrets has every Secret stored under the key that encrypts now.
func RewriteSecrets(ctx context.Context, config *rest.Config) error {
	return rewrite(ctx, config, "Secret", core("secrets"))
}

// RewriteSecretsAndRoutes is that for OpenShift.
func RewriteSecretsAndRoutes(ctx context.Context, config *rest.Config) error {
	return errors.Join(RewriteSecrets(ctx, config), rewrite(ctx, config, "Route", schema.GroupVersionResource{Group: "route.openshift.io", Version: "v1", Resource: "routes"}))
}

// rewrite changes nothing. A server encrypts anew at any write.
func rewrite(ctx context.Context, config *rest.Config, kind string, resource schema.GroupVersionResource) error {
	return withMetadata(config, resource, func(objects metadata.Getter) error {
		var writes errgroup.Group
		writes.SetLimit(8)
		err := eachOf(ctx, objects, metav1.ListOptions{}, func(s *metav1.PartialObjectMetadata) error {
			namespace, name := s.Namespace, s.Name
			writes.Go(func() error {
				if _, err := objects.Namespace(namespace).Patch(ctx, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{}); client.IgnoreNotFound(err) != nil {
					return fmt.Errorf("the %s %s/%s: %w", kind, namespace, name, err)
				}
				return nil
			})
			return nil
		})
		return cmp.Or(writes.Wait(), err)
	})
}

// ReissueTokenSecrets has the controller manager sign anew the token of each Secret that holds a long-lived one.
func ReissueTokenSecrets(ctx context.Context, config *rest.Config) error {
	only := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	dropToken := []byte(`{"data": {"token": null}}`)
	return withMetadata(config, core("secrets"), func(secrets metadata.Getter) error {
		return eachOf(ctx, secrets, only, func(s *metav1.PartialObjectMetadata) error {
			_, err := secrets.Namespace(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, dropToken, metav1.PatchOptions{})
			// An immutable Secret keeps its token, which ends like any other.
			if client.IgnoreNotFound(err) == nil || apierrors.HasStatusCause(err, metav1.CauseTypeForbidden) {
				return nil
			}
			return fmt.Errorf("the Secret %s/%s: %w", s.Namespace, s.Name, err)
		})
	})
}

// RepublishClientCAs ends aggregated servers' trust in CAs that were dropped. The API server only ever
// adds to the ConfigMap that they read, and makes it anew at once.
func RepublishClientCAs(ctx context.Context, config *rest.Config) error {
	return withMetadata(config, core("configmaps"), func(configMaps metadata.Getter) error {
		return client.IgnoreNotFound(configMaps.Namespace(metav1.NamespaceSystem).Delete(ctx, "extension-apiserver-authentication", metav1.DeleteOptions{}))
	})
}
