package olm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/olm/catalog"
)

const (
	// partSize is what fits into a ConfigMap.
	partSize = 900 << 10
	partKey  = "part"
	// A part states the format of the whole, and how many parts there are.
	formatAnnotation, format = "hangar.dev/catalog-format", "1"
	partsAnnotation          = "hangar.dev/catalog-parts"
	// contentAnnotation says, on a CatalogSource, which content its address serves.
	contentAnnotation = contentLabel
)

// A content is a catalog as a cluster keeps it, in ConfigMaps, and so in its backups. It never changes: an
// upgrade makes another.
type content struct {
	id, pkg string
	packed  []byte
}

func newContent(pkg string, from *catalog.Catalog) (content, error) {
	packed, err := from.Pack()
	return content{digest([]byte(pkg), packed), pkg, packed}, err
}

func (k content) name() string { return name(k.pkg, "-catalog-"+k.id) }

func (k content) parts() int { return (len(k.packed) + partSize - 1) / partSize }

func (k content) partName(n int) string { return fmt.Sprintf("%s-%03d", k.name(), n) }

// owned describes an object that goes when its CatalogSource does.
func (c *Cluster) owned(name string, k content, source *operatorsv1alpha1.CatalogSource) metav1.ObjectMeta {
	m := c.meta(name, k.pkg)
	m.Labels[contentLabel] = k.id
	m.OwnerReferences = []metav1.OwnerReference{
		{
			APIVersion: operatorsv1alpha1.CatalogSourceCRDAPIVersion,
			Kind:       operatorsv1alpha1.CatalogSourceKind,
			Name:       source.Name,
			UID:        source.UID,
		},
	}
	return m
}

func (c *Cluster) contentParts(k content, source *operatorsv1alpha1.CatalogSource) (parts []client.Object) {
	for data := range slices.Chunk(k.packed, partSize) {
		part := &corev1.ConfigMap{
			ObjectMeta: c.owned(k.partName(len(parts)), k, source),
			Immutable:  new(true),
			BinaryData: map[string][]byte{partKey: data},
		}
		part.Annotations = map[string]string{formatAnnotation: format, partsAnnotation: strconv.Itoa(k.parts())}
		parts = append(parts, part)
	}
	return parts
}

// maxParts bounds what is read for one catalog.
const maxParts = 64

// readPacked joins a content's parts.
func readPacked(ctx context.Context, c client.Reader, namespace, id string) (packed []byte, err error) {
	var parts corev1.ConfigMapList
	if err := c.List(ctx, &parts, client.InNamespace(namespace), client.MatchingLabels{contentLabel: id},
		client.Limit(maxParts)); err != nil {
		return nil, err
	}
	slices.SortFunc(parts.Items, func(a, b corev1.ConfigMap) int { return cmp.Compare(a.Name, b.Name) })
	for _, part := range parts.Items {
		if stated := part.Annotations[formatAnnotation]; stated != format {
			return nil, fmt.Errorf("the ConfigMap %s holds a catalog of format %q, and this Hangar reads %s\n"+
				"  use a newer Hangar", part.Name, stated, format)
		}
		packed = append(packed, part.BinaryData[partKey]...)
	}
	if len(parts.Items) == 0 || parts.Items[0].Annotations[partsAnnotation] != strconv.Itoa(len(parts.Items)) {
		return nil, fmt.Errorf("ConfigMaps with the label %s=%s are missing from %s\n"+
			"  run `hangar cleanup`, and install the operator again", contentLabel, id, namespace)
	}
	return packed, nil
}

// stored returns the catalog that one of Hangar's sources serves.
func (c *Cluster) stored(ctx context.Context, source *operatorsv1alpha1.CatalogSource) (*catalog.Catalog, error) {
	packed, err := readPacked(ctx, c, source.Namespace, source.Annotations[contentAnnotation])
	if err != nil {
		return nil, fmt.Errorf("the catalog of %s: %w", source.Name, err)
	}
	return catalog.Unpack(packed)
}

// dropContent removes what holds or serves a package's catalog, except for one content.
func (c *Cluster) dropContent(ctx context.Context, pkg, keep string) error {
	var errs []error
	for _, list := range []client.ObjectList{&appsv1.DeploymentList{}, &corev1.ServiceList{}, &corev1.ConfigMapList{}} {
		if err := c.List(ctx, list, client.InNamespace(c.Namespace), labelsOf(pkg)); err != nil {
			return err
		}
		errs = append(errs, meta.EachListItem(list, func(item runtime.Object) error {
			if object := item.(client.Object); object.GetLabels()[contentLabel] != keep {
				return c.remove(ctx, object)
			}
			return nil
		}))
	}
	return errors.Join(errs...)
}
