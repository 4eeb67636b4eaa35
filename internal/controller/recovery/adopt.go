package recovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

// KnownIDs are those of the control planes that have a namespace. That is made first, and deleted last.
func KnownIDs(ctx context.Context, c client.Reader) (sets.Set[string], error) {
	namespaces := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NamespaceList"}}
	if err := c.List(ctx, namespaces, client.HasLabels{v1beta1.ControlPlaneLabel}); err != nil {
		return nil, fmt.Errorf("listing the control planes' namespaces: %w", err)
	}
	ids := sets.New[string]()
	for i := range namespaces.Items {
		ids.Insert(owned.ID(&namespaces.Items[i]))
	}
	return ids, nil
}

// adoptAll creates the objects of each control plane on disk that the management API does not know. It runs before the
// controllers start. One that cannot be adopted is logged and left as it is.
func adoptAll(ctx context.Context, c client.Client, h home.Home) error {
	planes, err := os.ReadDir(h.Planes())
	if err != nil {
		return err
	}
	known, err := KnownIDs(ctx, c)
	if err != nil {
		return err
	}
	for _, plane := range planes {
		id := plane.Name()
		if known.Has(id) && !adopting(h, id) || supervisor.Removing(h, id) {
			continue
		}
		objects, err := Read(h, id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = adopt(ctx, c, h, id, &objects)
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "cannot adopt a control plane", "id", id)
			continue
		}
		log.FromContext(ctx).Info("adopted a control plane", "id", id, "cluster", client.ObjectKeyFromObject(&objects.Cluster))
	}
	return nil
}

// markerPath is that of a file which tells an adoption that was cut short from a HostedCluster that was removed by force.
func markerPath(h home.Home, id string) string { return filepath.Join(h.Plane(id), "adopting") }

func adopting(h home.Home, id string) bool {
	_, err := os.Stat(markerPath(h, id))
	return err == nil
}

func adopt(ctx context.Context, c client.Client, h home.Home, id string, objects *Objects) error {
	if !adopting(h, id) {
		if err := checkAbsent(ctx, c, &objects.Cluster, &objects.Namespace); err != nil {
			return err
		}
		if err := statefile.Replace(markerPath(h, id), nil, statefile.Durable); err != nil {
			return err
		}
	}
	for _, object := range objects.inOrder() {
		if err := c.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("creating %s: %w", client.ObjectKeyFromObject(object), err)
		}
	}
	return os.Remove(markerPath(h, id))
}

func checkAbsent(ctx context.Context, c client.Reader, objects ...client.Object) error {
	for _, object := range objects {
		key := client.ObjectKeyFromObject(object)
		err := c.Get(ctx, key, object.DeepCopyObject().(client.Object))
		if err == nil {
			return fmt.Errorf("the name %s is taken", key)
		}
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// inOrder has each object come after those that it needs.
func (o *Objects) inOrder() []client.Object {
	all := []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.Cluster.Namespace}}, &o.Namespace}
	for i := range o.Secrets {
		all = append(all, &o.Secrets[i])
	}
	for i := range o.ConfigMaps {
		all = append(all, &o.ConfigMaps[i])
	}
	all = append(all, &o.ControlPlane, &o.Cluster)
	for i := range o.Pools {
		all = append(all, &o.Pools[i])
	}
	return all
}
