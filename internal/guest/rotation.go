package guest

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
)

const parallelRewrites = 8

// CheckKMS fails unless the API server can encrypt with each key of a KMS that it has.
func (a API) CheckKMS(ctx context.Context, access Access) error {
	return a.with(ctx, access, func(cluster *cache.Cluster) error {
		api, err := cluster.Clientset()
		if err != nil {
			return err
		}
		if err := api.Discovery().RESTClient().Get().AbsPath("/readyz/kms-providers").Do(ctx).Error(); err != nil {
			return fmt.Errorf("the API server cannot use the KMS: %w", err)
		}
		return nil
	})
}

// RewriteSecrets has all that is encrypted stored under the key that encrypts now. OpenShift encrypts Routes too.
func (a API) RewriteSecrets(ctx context.Context, access Access, withRoutes bool) error {
	return a.with(ctx, access, func(cluster *cache.Cluster) error {
		err := rewrite(ctx, "Secret", cluster.Metadata.Resource(core("secrets")))
		if !withRoutes {
			return err
		}
		routes := schema.GroupVersionResource{Group: "route.openshift.io", Version: "v1", Resource: "routes"}
		return errors.Join(err, rewrite(ctx, "Route", cluster.Metadata.Resource(routes)))
	})
}

// rewrite changes nothing. A server encrypts anew at any write.
func rewrite(ctx context.Context, kind string, objects metadata.Getter) error {
	touch := func(namespace, name string) error {
		_, err := objects.Namespace(namespace).Patch(ctx, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("the %s %s/%s: %w", kind, namespace, name, err)
		}
		return nil
	}
	var writes errgroup.Group
	writes.SetLimit(parallelRewrites)
	listErr := forEach(ctx, objects, metav1.ListOptions{}, func(object *metav1.PartialObjectMetadata) error {
		namespace, name := object.Namespace, object.Name
		writes.Go(func() error {
			return async.Recover(ctx, func() error { return touch(namespace, name) })
		})
		return nil
	})
	if err := writes.Wait(); err != nil {
		return err
	}
	return listErr
}

// ReissueTokenSecrets has the controller manager sign anew the token of each Secret that holds a long-lived one.
func (a API) ReissueTokenSecrets(ctx context.Context, access Access) error {
	only := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	dropToken := []byte(`{"data": {"token": null}}`)
	return a.with(ctx, access, func(cluster *cache.Cluster) error {
		secrets := cluster.Metadata.Resource(core("secrets"))
		return forEach(ctx, secrets, only, func(s *metav1.PartialObjectMetadata) error {
			_, err := secrets.Namespace(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, dropToken, metav1.PatchOptions{})
			// An immutable Secret keeps its token, which ends like any other.
			if client.IgnoreNotFound(err) == nil || apierrors.HasStatusCause(err, metav1.CauseTypeForbidden) {
				return nil
			}
			return fmt.Errorf("the Secret %s/%s: %w", s.Namespace, s.Name, err)
		})
	})
}

// RepublishClientCAs ends aggregated servers' trust in CAs that were dropped. The API server only ever adds to the
// ConfigMap that they read, and makes it anew at once.
func (a API) RepublishClientCAs(ctx context.Context, access Access) error {
	return a.with(ctx, access, func(cluster *cache.Cluster) error {
		configMaps := cluster.Metadata.Resource(core("configmaps")).Namespace(metav1.NamespaceSystem)
		return client.IgnoreNotFound(configMaps.Delete(ctx, "extension-apiserver-authentication", metav1.DeleteOptions{}))
	})
}
