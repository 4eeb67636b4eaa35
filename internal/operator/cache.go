package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// recentSecrets is enough for about 80 clusters that change at the same time.
const recentSecrets = 512

// A leanCache holds the data only of the Secrets that were last written or read, and fetches that of the
// others when asked. Keys and certificates would be half of what a cluster costs, and most clusters are quiet.
type leanCache struct {
	cache.Cache
	live client.Reader
	// recent has whole Secrets, by their version.
	recent *lru.Cache
}

type version struct {
	uid             types.UID
	resourceVersion string
}

func versionOf(secret *corev1.Secret) version { return version{secret.UID, secret.ResourceVersion} }

// newCache sees only those Secrets and namespaces that were made for a control plane.
func newCache(config *rest.Config, o cache.Options) (cache.Cache, error) {
	ours, err := labels.Parse(v1beta1.ControlPlaneLabel)
	if err != nil {
		return nil, err
	}
	c := &leanCache{recent: lru.New(recentSecrets)}
	if c.live, err = client.New(config, client.Options{
		Scheme: o.Scheme, Mapper: o.Mapper, HTTPClient: o.HTTPClient,
	}); err != nil {
		return nil, err
	}
	o.DefaultTransform = cache.TransformStripManagedFields()
	o.ByObject = map[client.Object]cache.ByObject{
		&corev1.Secret{}: {Label: ours, Transform: c.strip}, &corev1.Namespace{}: {Label: ours},
	}
	c.Cache, err = cache.New(config, o)
	return c, err
}

// strip leaves a pool's Secrets whole: the ignition server finds them by their tokens, for clients that it does not
// know yet.
func (c *leanCache) strip(item any) (any, error) {
	if secret, ok := item.(*corev1.Secret); ok {
		secret.ManagedFields = nil
		if secret.Data != nil && secret.Annotations[v1beta1.NodePoolAnnotation] == "" {
			c.recent.Add(versionOf(secret), new(*secret))
			secret.Data = nil
		}
	}
	return item, nil
}

// fill may make the Secret a later one than the cache has, and never an earlier one.
func (c *leanCache) fill(ctx context.Context, secret *corev1.Secret) error {
	if secret.Data != nil {
		return nil
	}
	found, _ := c.recent.Get(versionOf(secret))
	whole, ok := found.(*corev1.Secret)
	if !ok {
		whole = &corev1.Secret{}
		if err := c.live.Get(ctx, client.ObjectKeyFromObject(secret), whole); err != nil {
			return err
		}
		whole.ManagedFields = nil
		c.recent.Add(versionOf(whole), whole)
	}
	whole.DeepCopyInto(secret)
	return nil
}

func (c *leanCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Cache.Get(ctx, key, object, options...)
	if secret, ok := object.(*corev1.Secret); ok && err == nil {
		return c.fill(ctx, secret)
	}
	return err
}

func (c *leanCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Cache.List(ctx, list, options...)
	if secrets, ok := list.(*corev1.SecretList); ok {
		for i := 0; i < len(secrets.Items) && err == nil; i++ {
			err = c.fill(ctx, &secrets.Items[i])
		}
	}
	return err
}

// nameOnly drops annotations, where kubectl keeps a copy of a Secret's data.
func nameOnly(item any) (any, error) {
	if object, ok := item.(client.Object); ok {
		object.SetAnnotations(nil)
		object.SetManagedFields(nil)
	}
	return item, nil
}
