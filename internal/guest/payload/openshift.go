package payload

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

func (d *desired) addOpenShift(guest *openshift.Guest) error {
	if guest == nil {
		return nil
	}
	for _, name := range openshift.NeededDefinitions() {
		if m, found := d.selector.Foundation(d.all, manifests.DefinitionID(name)); found {
			d.definitions = append(d.definitions, m)
		}
	}
	d.prerequisites = d.ownManifests(guest.Foundation)
	plain, err := manifests.Files{ownFile: []byte(strings.Join(guest.Plain, "---\n"))}.Parse()
	if err != nil {
		return err
	}
	others := slices.Clone(guest.Others)
	for _, m := range plain {
		others = append(others, m.Unstructured)
	}
	if others, err = d.amendRelease(others); err != nil {
		return err
	}
	d.own = d.ownManifests(others)

	all := slices.Concat(d.selector.Select(d.all), d.operatorsCRD, d.own)
	namespaces := sets.New(openshift.ControlPlaneNamespaces()...)
	namespaces.Insert("", metav1.NamespaceDefault, "openshift-config", "openshift-config-managed")
	for _, m := range all {
		if m.GetKind() == "Namespace" && !m.Deletes() {
			namespaces.Insert(m.GetName())
		}
	}
	defined := all.Kinds()
	d.own = slices.DeleteFunc(d.own, func(m manifests.Manifest) bool {
		kind := m.GroupVersionKind().GroupKind()
		needsCRD := kind.Group == manifests.ConfigGroup || kind.Group == "monitoring.coreos.com" ||
			strings.HasSuffix(kind.Group, openshift.OperatorGroup)
		return needsCRD && !slices.Contains(defined, kind) || !namespaces.Has(m.GetNamespace())
	})
	return nil
}

// amendRelease merges into the release's Deployments those objects that amend one, and returns the rest.
func (d *desired) amendRelease(objects []metav1.Object) (rest []metav1.Object, _ error) {
	d.all = slices.Clone(d.all)
	for _, object := range objects {
		amendment := manifestOf(object)
		if amendment.Amends() != manifests.OfRelease {
			rest = append(rest, object)
			continue
		}
		amendment.SetAnnotations(nil)
		for i, m := range d.all {
			if m.ID() != amendment.ID() {
				continue
			}
			merged, err := strategicpatch.StrategicMergeMapPatch(m.DeepCopy().Object, amendment.DeepCopy().Object, appsv1.Deployment{})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", m.ID(), err)
			}
			d.all[i].Unstructured = &unstructured.Unstructured{Object: merged}
		}
	}
	return rest, nil
}

// read returns nil for an object that the cluster lacks, or whose API it does not serve.
func (s *session) read(ctx context.Context, id manifests.ID) (*unstructured.Unstructured, error) {
	resource, namespace, err := s.applier.locate(id)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	live, err := s.cluster.Dynamic.Resource(resource).Namespace(namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", id, err)
	}
	return live, nil
}

// completeOwn adds to Hangar's objects what depends on the cluster's history.
func (s *session) completeOwn(ctx context.Context) error {
	history := s.report.Version.History
	for _, m := range s.own {
		switch kindOf(m.ID()) {
		case "FeatureGate." + manifests.ConfigGroup:
			live, err := s.read(ctx, m.ID())
			if err != nil {
				return err
			}
			keepGatesInUse(m, live, history)
		case operatorKind:
			conditions, _, _ := unstructured.NestedFieldNoCopy(m.Object, "status", "conditions")
			for _, c := range conditions.([]any) {
				c.(map[string]any)["lastTransitionTime"] = history[0].StartedTime.UTC().Format(time.RFC3339)
			}
		}
	}
	return nil
}

// keepGatesInUse keeps the gates of each release whose operators may still run. One exits without its own.
func keepGatesInUse(want manifests.Manifest, live *unstructured.Unstructured, history []v1beta1.UpdateHistory) {
	gates, _, _ := unstructured.NestedSlice(want.Object, "status", "featureGates")
	if live == nil || len(gates) == 0 {
		return
	}
	inUse := sets.New[string]()
	for _, h := range history {
		inUse.Insert(h.Version)
		if h.State == v1beta1.CompletedUpdate {
			break
		}
	}
	inUse.Delete(history[0].Version)
	had, _, _ := unstructured.NestedSlice(live.Object, "status", "featureGates")
	gates = gates[:1]
	for _, entry := range had {
		fields, _ := entry.(map[string]any)
		if version, _ := fields["version"].(string); inUse.Has(version) {
			gates = append(gates, entry)
		}
	}
	_ = unstructured.SetNestedSlice(want.Object, gates, "status", "featureGates") // it was read from there
}

// maxObserved bounds a field, which is kept with the control plane's keys.
const maxObserved = 32 << 10

// observe reads the fields that the control plane follows. Each is of an object that is applied, and so watched.
func (s *session) observe(ctx context.Context, selected manifests.Manifests) (observed map[string]json.RawMessage, _ error) {
	for key, field := range openshift.ObservedFields() {
		if !slices.ContainsFunc(selected, func(m manifests.Manifest) bool { return m.ID() == field.ID }) {
			continue
		}
		live, err := s.read(ctx, field.ID)
		if err != nil {
			return nil, err
		}
		var value json.RawMessage
		if live == nil || !manifests.Field(live, &value, field.Path...) {
			continue
		}
		if len(value) > maxObserved {
			return nil, fmt.Errorf("the %s is larger than the limit of 32 KiB\n  shorten it", field.ID)
		}
		if observed == nil {
			observed = map[string]json.RawMessage{}
		}
		observed[key] = value
	}
	return observed, nil
}
