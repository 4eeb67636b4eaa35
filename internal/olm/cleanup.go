package olm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/olm/catalog"
)

// ErrNothing is for a package of which a namespace has no trace.
var ErrNothing = errors.New("nothing to remove")

// A cleanup removes one package, and what was installed only for its sake.
type cleanup struct {
	*Cluster
	deleteCRDs bool
	removed    int
}

// Cleanup removes whatever there is of an operator, however far its install got. It keeps each CatalogSource
// and OperatorGroup that Hangar did not make, or that is still in use.
func (c *Cluster) Cleanup(ctx context.Context, pkg string, deleteCRDs bool) error {
	in, err := c.takeInventory(ctx)
	if err != nil {
		return err
	}
	k := &cleanup{Cluster: c, deleteCRDs: deleteCRDs}
	// A source may have outlived its own package for this one's sake.
	sources := []string{}
	for _, source := range in.sources {
		s := in.subscription(pkg)
		if isOurs(&source) && (source.Labels[packageLabel] == name(pkg, "") || s != nil && sourceOf(s) == c.key(source.Name)) {
			sources = append(sources, source.Name)
		}
	}
	for next := pkg; next != ""; next = in.unneeded(sources) {
		if err := k.removeOperator(ctx, in, next); err != nil {
			return err
		} else if in, err = c.takeInventory(ctx); err != nil {
			return err
		}
	}
	if err := k.removeUnused(ctx, in, sources); err != nil {
		return err
	}
	if k.removed == 0 {
		return fmt.Errorf("%w: %s has no trace of %s; its packages are: %s", ErrNothing, c.Namespace, pkg, in.packages())
	}
	return nil
}

func (k *cleanup) delete(ctx context.Context, kind string, object client.Object) error {
	k.removed++
	k.progressf("deleting %s %s", kind, object.GetName())
	quiet := *k.Cluster
	quiet.Progress = func(string) {}
	return quiet.removeAndAwait(ctx, kind, object)
}

// versionsOf are the ClusterServiceVersions of a package that are installed here.
func (in inventory) versionsOf(pkg string) (all []*operatorsv1alpha1.ClusterServiceVersion) {
	s := cmp.Or(in.subscription(pkg), &operatorsv1alpha1.Subscription{})
	for _, csv := range in.operators {
		if !csv.IsCopied() && (catalog.Installed(&csv).Package == pkg || csv.Name == s.Status.InstalledCSV ||
			csv.Name == s.Status.CurrentCSV) {
			all = append(all, &csv)
		}
	}
	return all
}

// unneeded names a package that OLM took from one of some sources as a dependency, and that no operator needs any more.
func (in inventory) unneeded(sources []string) string {
	for _, s := range in.subscriptions {
		from := sourceOf(&s)
		if from.Namespace != s.Namespace || !slices.Contains(sources, from.Name) || s.Annotations["olm.generated-by"] == "" {
			continue
		}
		needed := false
		for _, own := range in.versionsOf(s.Spec.Package) {
			for _, other := range in.operators {
				needed = needed || other.Name != own.Name &&
					slices.ContainsFunc(catalog.Installed(&other).Needs(), catalog.Installed(own).Meets)
			}
		}
		if !needed {
			return s.Spec.Package
		}
	}
	return ""
}

// removeOperator takes the CRDs before the operator, which is then still there to finalize their objects.
func (k *cleanup) removeOperator(ctx context.Context, in inventory, pkg string) error {
	versions := in.versionsOf(pkg)
	for _, s := range in.subscriptions {
		if s.Spec != nil && s.Spec.Package == pkg {
			if err := k.delete(ctx, "Subscription", &s); err != nil {
				return err
			}
		}
	}
	// OLM sums an operator up in an object of this name, and labels its parts with it.
	summary := pkg + "." + k.Namespace
	if err := k.removeDefinitions(ctx, summary, versions); err != nil {
		return err
	}
	for _, csv := range versions {
		if err := k.delete(ctx, "ClusterServiceVersion", csv); err != nil {
			return err
		}
	}
	// It is only a view, and OLM keeps it while there are CRDs.
	_ = k.remove(ctx, &operatorsv1.Operator{ObjectMeta: metav1.ObjectMeta{Name: summary}})
	return nil
}

func (k *cleanup) removeDefinitions(
	ctx context.Context, summary string, versions []*operatorsv1alpha1.ClusterServiceVersion,
) error {
	owned := sets.New[string]()
	for _, csv := range versions {
		for _, crd := range csv.Spec.CustomResourceDefinitions.Owned {
			owned.Insert(crd.Name)
		}
	}
	if !k.deleteCRDs {
		if owned.Len() > 0 {
			k.progressf("warning: keeping the CRDs %s, and their objects; --delete-crds removes them",
				strings.Join(sets.List(owned), ", "))
		}
		return nil
	}
	definitions := &metav1.PartialObjectMetadataList{}
	definitions.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	var everywhere operatorsv1alpha1.ClusterServiceVersionList
	if err := errors.Join(k.List(ctx, definitions), k.List(ctx, &everywhere)); err != nil {
		return err
	}
	for _, crd := range definitions.Items {
		if _, labelled := crd.Labels["operators.coreos.com/"+summary]; !labelled && !owned.Has(crd.Name) {
			continue
		}
		sharer := find(everywhere.Items, func(other *operatorsv1alpha1.ClusterServiceVersion) bool {
			return !other.IsCopied() && other.OwnsCRD(crd.Name) &&
				!slices.ContainsFunc(versions, func(own *operatorsv1alpha1.ClusterServiceVersion) bool {
					return own.UID == other.UID
				})
		})
		if sharer != nil {
			k.progressf("warning: keeping the CRD %s, which %s in %s owns too", crd.Name, sharer.Name, sharer.Namespace)
		} else if err := k.delete(ctx, "CRD", &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: crd.ObjectMeta,
		}); err != nil {
			return err
		}
	}
	return nil
}

func (k *cleanup) removeUnused(ctx context.Context, in inventory, sources []string) error {
	// One in OLM's global namespace serves every other.
	var subscriptions operatorsv1alpha1.SubscriptionList
	if err := k.List(ctx, &subscriptions); apierrors.IsForbidden(err) {
		subscriptions.Items = in.subscriptions
	} else if err != nil {
		return err
	}
	for _, source := range in.sources {
		if !slices.Contains(sources, source.Name) {
			continue
		}
		user := find(subscriptions.Items, func(s *operatorsv1alpha1.Subscription) bool {
			return sourceOf(s) == k.key(source.Name)
		})
		if user != nil {
			k.progressf("warning: keeping the CatalogSource %s, from which %s in %s comes",
				source.Name, user.Spec.Package, user.Namespace)
		} else if err := errors.Join(k.dropContent(ctx, source.Labels[packageLabel], ""),
			k.delete(ctx, "CatalogSource", &source)); err != nil {
			return err
		}
	}
	if len(in.subscriptions) > 0 || slices.ContainsFunc(in.operators,
		func(csv operatorsv1alpha1.ClusterServiceVersion) bool { return !csv.IsCopied() }) {
		return nil
	}
	if group := find(in.groups, func(g *operatorsv1.OperatorGroup) bool { return isOurs(g) }); group != nil {
		return k.delete(ctx, "OperatorGroup", group)
	}
	return nil
}
