package controllertest

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/test/framework"
)

// The statuses of a condition, for Await.
const (
	True    = metav1.ConditionTrue
	False   = metav1.ConditionFalse
	Unknown = metav1.ConditionUnknown
)

// Object makes an object of one of Hangar's kinds in Namespace, from its spec as YAML.
func Object(t testing.TB, kind, name, spec string) *unstructured.Unstructured {
	t.Helper()
	content := map[string]any{}
	framework.Check(t, yaml.Unmarshal([]byte(spec), &content))
	if content == nil {
		content = map[string]any{}
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": content}}
	object.SetGroupVersionKind(kindNamed(t, kind))
	object.SetNamespace(Namespace)
	object.SetName(name)
	return object
}

func kindNamed(t testing.TB, name string) schema.GroupVersionKind {
	t.Helper()
	for _, kind := range framework.Must(namespacedKinds())(t) {
		if kind.Kind == name {
			return kind
		}
	}
	t.Fatalf("Hangar has no kind %s", name)
	return schema.GroupVersionKind{}
}

// A Handle names an object of any kind, which need not exist.
type Handle struct {
	Env  *Env
	Kind schema.GroupVersionKind
	client.ObjectKey
}

// Handle names a Secret, a ConfigMap or an object of one of Hangar's kinds in Namespace.
func (e *Env) Handle(t testing.TB, kind, name string) Handle {
	t.Helper()
	return Handle{Env: e, Kind: kindNamed(t, kind), ObjectKey: client.ObjectKey{Namespace: Namespace, Name: name}}
}

// Create makes an object of one of Hangar's kinds in Namespace, from its spec as YAML.
func (e *Env) Create(t testing.TB, kind, name, spec string) Handle {
	t.Helper()
	return e.create(t, Object(t, kind, name, spec))
}

// CreateYAML makes a whole object of any kind.
func (e *Env) CreateYAML(t testing.TB, manifest string) Handle {
	t.Helper()
	object := &unstructured.Unstructured{}
	framework.Check(t, yaml.Unmarshal([]byte(manifest), object))
	return e.create(t, object)
}

func (e *Env) create(t testing.TB, object *unstructured.Unstructured) Handle {
	t.Helper()
	framework.Check(t, e.Client.Create(t.Context(), object, client.FieldValidation(metav1.FieldValidationStrict)))
	return Handle{Env: e, Kind: object.GroupVersionKind(), ObjectKey: client.ObjectKeyFromObject(object)}
}

// ServeOpenShiftKind has the API server serve a cluster-wide kind of OpenShift's config API, with any content.
func (e *Env) ServeOpenShiftKind(t testing.TB, kind, plural string) {
	t.Helper()
	e.CreateYAML(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.config.openshift.io}
spec:
  group: config.openshift.io
  scope: Cluster
  names: {kind: %[1]s, plural: %[2]s}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind, plural))
	Eventually(t, func() error {
		return e.Client.List(t.Context(),
			listOf(schema.GroupVersionKind{Group: "config.openshift.io", Version: "v1", Kind: kind}))
	})
	backdateDefinitions(t)
}

// PutSecret makes or replaces a Secret in Namespace, from keys and values in turn.
func (e *Env) PutSecret(t testing.TB, name string, data ...string) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}
	framework.Must(controllerutil.CreateOrUpdate(t.Context(), e.Client, secret, func() error {
		secret.Data, secret.StringData = nil, pairs(data)
		return nil
	}))(t)
}

// PutConfigMap makes or replaces a ConfigMap in Namespace, from keys and values in turn.
func (e *Env) PutConfigMap(t testing.TB, name string, data ...string) {
	t.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}
	framework.Must(controllerutil.CreateOrUpdate(t.Context(), e.Client, configMap, func() error {
		configMap.Data = pairs(data)
		return nil
	}))(t)
}

func pairs(data []string) map[string]string {
	paired := map[string]string{}
	for i := 0; i < len(data); i += 2 {
		paired[data[i]] = data[i+1]
	}
	return paired
}

// Names lists the objects of some kinds in a namespace, each as Kind/name.
func (e *Env) Names(t testing.TB, namespace string, kinds ...string) (names []string) {
	t.Helper()
	for _, kind := range kinds {
		list := listOf(kindNamed(t, kind))
		framework.Check(t, e.Client.List(t.Context(), list, client.InNamespace(namespace)))
		for _, object := range list.Items {
			names = append(names, kind+"/"+object.Name)
		}
	}
	return names
}

func (h Handle) object() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(h.Kind)
	object.SetNamespace(h.Namespace)
	object.SetName(h.Name)
	return object
}

// Read fetches the object.
func (h Handle) Read(t testing.TB, into client.Object) {
	t.Helper()
	framework.Check(t, h.Env.Client.Get(t.Context(), h.ObjectKey, into))
}

// Exists reports whether the object does.
func (h Handle) Exists(t testing.TB) bool {
	t.Helper()
	err := h.Env.Client.Get(t.Context(), h.ObjectKey, h.object())
	framework.Check(t, client.IgnoreNotFound(err))
	return err == nil
}

// Patch merges some YAML into the spec. A null removes a field.
func (h Handle) Patch(t testing.TB, spec string) {
	t.Helper()
	framework.Check(t, h.TryPatch(t, "spec: "+spec))
}

// TryPatch merges some YAML into the whole object, and returns what the API server has against that.
func (h Handle) TryPatch(t testing.TB, patch string) error {
	t.Helper()
	merge := client.RawPatch(types.MergePatchType, framework.Must(yaml.YAMLToJSON([]byte(patch)))(t))
	return h.Env.Client.Patch(t.Context(), h.object(), merge, client.FieldValidation(metav1.FieldValidationStrict))
}

// Annotate sets an annotation.
func (h Handle) Annotate(t testing.TB, key, value string) {
	t.Helper()
	framework.Check(t, h.TryPatch(t, fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value)))
}

// TryDelete asks for the object's deletion, and returns what the API server has against that.
func (h Handle) TryDelete(t testing.TB) error {
	return h.Env.Client.Delete(t.Context(), h.object())
}

// Delete deletes the object, and waits until it is gone.
func (h Handle) Delete(t testing.TB) {
	t.Helper()
	object := h.object()
	h.Read(t, object)
	framework.Check(t, h.TryDelete(t))
	h.awaitGone(t, object.GetUID())
}

// AwaitGone waits until there is no such object.
func (h Handle) AwaitGone(t testing.TB) {
	t.Helper()
	h.awaitGone(t, "")
}

// awaitGone takes an object with another UID, if one is given, for a successor.
func (h Handle) awaitGone(t testing.TB, uid types.UID) {
	t.Helper()
	Eventually(t, func() error {
		object := h.object()
		err := h.Env.Client.Get(t.Context(), h.ObjectKey, object)
		if apierrors.IsNotFound(err) {
			return nil
		}
		framework.Check(t, err)
		if uid != "" && object.GetUID() != uid {
			return nil
		}
		return fmt.Errorf("%s %s is still there, with the finalizers %q", h.Kind.Kind, h.ObjectKey, object.GetFinalizers())
	})
}

// Condition returns a condition about the object's present spec. It is zero if there is none.
func (h Handle) Condition(t testing.TB, kind string) metav1.Condition {
	t.Helper()
	object := h.object()
	framework.Check(t, client.IgnoreNotFound(h.Env.Client.Get(t.Context(), h.ObjectKey, object)))
	var typed struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	framework.Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
	found := meta.FindStatusCondition(typed.Status.Conditions, kind)
	if found == nil || found.ObservedGeneration != object.GetGeneration() {
		return metav1.Condition{}
	}
	return *found
}

// Await waits until a condition about the present spec has a status, and a reason or message with some words.
func (h Handle) Await(t testing.TB, kind string, status metav1.ConditionStatus, words ...string) (found metav1.Condition) {
	t.Helper()
	Eventually(t, func() error {
		found = h.Condition(t, kind)
		matches := found.Status == status
		for _, word := range words {
			matches = matches && (found.Reason == word || strings.Contains(found.Message, word))
		}
		if !matches {
			return fmt.Errorf("%s %s: want %s=%s with %q, have %s %s: %s",
				h.Kind.Kind, h.Name, kind, status, words, found.Status, found.Reason, found.Message)
		}
		return nil
	})
	return found
}
