package payload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// The inventory is a ConfigMap in the cluster's kube-system, so that a restore brings back the one that fits the data.
const (
	inventoryName = "hangar-inventory"
	inventoryKey  = "objects.json"
)

// An inventory has the objects that Hangar deletes once no manifest asks for them. Each is entered before its
// manifest is first applied.
type inventory map[manifests.ID]bool

// add enters those manifests whose objects may be pruned. Of an OpenShift payload, that is only Hangar's own part.
func (inv inventory) add(all manifests.Manifests, isOpenShift bool) {
	for _, m := range all {
		isOurs := m.File == ownFile || isAddOn(m)
		if !m.Deletes() && m.Amends() == "" && !holdsData(m.ID()) && (isOurs || !isOpenShift) {
			inv[m.ID()] = true
		}
	}
}

// holdsData is true of the kinds whose deletion takes users' objects or data along. Only a manifest deletes those.
func holdsData(id manifests.ID) bool {
	return slices.Contains([]string{"Namespace", crdKind, "PersistentVolume", "PersistentVolumeClaim"}, kindOf(id))
}

func (inv inventory) sorted() []manifests.ID {
	return slices.SortedFunc(maps.Keys(inv), func(a, b manifests.ID) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.Group, b.Group))
	})
}

// everything is all that the target has, even if the ClusterVersion's overrides leave it unmanaged.
func (d *desired) everything() manifests.Manifests {
	return slices.Concat(d.definitions, d.foundation, d.prerequisites, d.own, d.selector.Select(d.all))
}

// recordInventory adds the target's objects to the cluster's inventory, and undoes any drift in it.
func (s *session) recordInventory(ctx context.Context, result *outcome) error {
	if s.inventory == nil {
		stored, err := s.readInventory(ctx)
		if err != nil {
			return fmt.Errorf("reading the ConfigMap %s/%s: %w", metav1.NamespaceSystem, inventoryName, err)
		}
		everything := s.everything()
		for _, m := range everything {
			delete(stored, m.ID())
		}
		s.stale = stored.sorted()
		stored.add(everything, s.isOpenShift)
		s.inventory = stored
	}
	return s.writeInventory(ctx, result)
}

func (s *session) readInventory(ctx context.Context) (inventory, error) {
	configMaps := s.cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("configmaps"))
	live, err := configMaps.Namespace(metav1.NamespaceSystem).Get(ctx, inventoryName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return s.former, nil
	}
	if err != nil {
		return nil, err
	}
	text, _, _ := unstructured.NestedString(live.Object, "data", inventoryKey)
	ids, err := statefile.Decode[[]manifests.ID]([]byte(text))
	if err != nil {
		log.FromContext(ctx).Info("replacing an inventory that cannot be read", "reason", err.Error())
		return s.former, nil
	}
	stored := inventory{}
	for _, id := range ids {
		stored[id] = true
	}
	return stored, nil
}

func (s *session) writeInventory(ctx context.Context, result *outcome) error {
	data, err := statefile.Encode(s.inventory.sorted())
	if err != nil {
		return err
	}
	_, h, err := s.applyOne(ctx, manifestOf(&corev1.ConfigMap{
		TypeMeta:   coreKind("ConfigMap"),
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: inventoryName},
		Data:       map[string]string{inventoryKey: string(data)},
	}), installing)
	if h != nil {
		result.unpruned = append(result.unpruned, *h)
	}
	return err
}

// prune deletes the objects that the target no longer has. One that a release has dropped may have a successor, and
// stays until every manifest is applied. One that is only switched off goes at once.
func (s *session) prune(ctx context.Context, result *outcome) error {
	var left []manifests.ID
	for _, id := range s.stale {
		switchedOff := slices.ContainsFunc(s.all, func(m manifests.Manifest) bool { return m.ID() == id })
		if !switchedOff && result.applied < result.total {
			left = append(left, id)
			continue
		}
		err := s.pruneOne(ctx, id, result.version.Spec.Overrides)
		if isUnreachable(err) {
			return err
		}
		if err != nil {
			left = append(left, id)
			result.unpruned = append(result.unpruned, holdup{id: id, why: "deleting it: " + err.Error(), cause: refused})
			continue
		}
		delete(s.inventory, id)
	}
	if len(left) == len(s.stale) {
		return nil
	}
	s.stale = left
	s.applier.invalidate(manifests.ID{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: inventoryName})
	return s.writeInventory(ctx, result)
}

// pruneOne deletes an object unless it is, or has become, somebody else's.
func (s *session) pruneOne(ctx context.Context, id manifests.ID, overrides []manifests.Override) error {
	resource, namespace, err := s.applier.locate(id)
	if meta.IsNoMatchError(err) || errors.Is(err, errNoNamespace) {
		return nil
	}
	if err != nil {
		return err
	}
	api := s.cluster.Metadata.Resource(resource).Namespace(namespace)
	live, err := api.Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	logger := log.FromContext(ctx, "object", id.String())
	if reason := s.whyKeep(id, live, overrides); reason != "" {
		logger.Info("leaving an object that the payload no longer has", "reason", reason)
		return nil
	}
	logger.Info("pruning an object that the payload no longer has")
	return client.IgnoreNotFound(api.Delete(ctx, id.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &live.UID},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}

func (s *session) whyKeep(id manifests.ID, live metav1.Object, overrides []manifests.Override) string {
	switch {
	case holdsData(id):
		return "it may hold users' data"
	case !isAppliedByHangar(live):
		return "Hangar did not apply it"
	case manifests.Unmanaged(overrides, id):
		return "the ClusterVersion's overrides leave it unmanaged"
	case manifests.IsCreateOnly(live) && isEdited(live):
		return "it is create-only, and has been edited"
	case s.applier.manages(live.GetUID()):
		return "a manifest has it under another API group or namespace"
	}
	return ""
}
