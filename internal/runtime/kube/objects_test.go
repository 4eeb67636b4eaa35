package kube

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

// content is an object without what the API server keeps count of.
func content(t *testing.T, object client.Object) map[string]any {
	all := Must(Declared(object))(t).Object
	all["metadata"] = []map[string]string{object.GetLabels(), object.GetAnnotations()}
	return all
}

func TestDriftIsUndone(t *testing.T) {
	f := newFixture(t)
	f.plane.Hold = "asleep"
	f.reconcile(t)
	f.requireQuiet(t)
	for name, tc := range map[string]struct {
		kind        client.Object
		name, patch string
	}{
		"a policy's rules are replaced": {&networkingv1.NetworkPolicy{}, "plane", "spec: {ingress: [{}]}"},
		"a policy's rules are removed":  {&networkingv1.NetworkPolicy{}, "plane", "spec: {egress: null}"},
		"a policy gains rules":          {&networkingv1.NetworkPolicy{}, "store", "spec: {egress: [{}]}"},
		"a policy is narrowed": {
			&networkingv1.NetworkPolicy{}, "plane", "spec: {podSelector: {matchLabels: {a: b}}}",
		},
		"a budget takes the other limit": {
			&policyv1.PodDisruptionBudget{}, "api", "spec: {maxUnavailable: null, minAvailable: 0}",
		},
		"a Deployment is paused": {&appsv1.Deployment{}, "api", "spec: {paused: true, replicas: 1}"},
		"a pod gains a field":    {&appsv1.Deployment{}, "api", "spec: {template: {spec: {hostPID: true}}}"},
		"a container is replaced": {
			&appsv1.StatefulSet{}, "store", "spec: {template: {spec: {containers: [{name: x, image: x}]}}}",
		},
		"a Secret gains and loses a file": {&corev1.Secret{}, "api-files", "data: {static: null, more: eA==}"},
		"a Service gains an address":      {&corev1.Service{}, "api", "spec: {externalIPs: [192.0.2.1]}"},
		"a node port is taken away":       {&corev1.Service{}, "api-https", "spec: {type: ClusterIP}"},
		"a Service loses its label":       {&corev1.Service{}, "api", "metadata: {labels: null}"},
		"a slice gains an endpoint": {
			&discoveryv1.EndpointSlice{}, "api-https-gateway", "endpoints: [{addresses: [192.0.2.1]}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := content(t, get(t, f, tc.name, blank(tc.kind)))
			f.patch(t, blank(tc.kind), tc.name, tc.patch)
			if cmp.Equal(before, content(t, get(t, f, tc.name, blank(tc.kind)))) {
				t.Fatal("the patch changed nothing")
			}
			f.reconcile(t)
			if diff := cmp.Diff(before, content(t, get(t, f, tc.name, blank(tc.kind)))); diff != "" {
				t.Error(diff)
			}
			f.requireQuiet(t)
		})
	}

	t.Run("others' annotations stay", func(t *testing.T) {
		f.patch(t, &corev1.Service{}, "api-https", "metadata: {annotations: {cloud.invalid/tuning: x}}")
		f.patch(t, &appsv1.Deployment{}, "api", "spec: {template: {metadata: {annotations: {restartedAt: now}}}}")
		f.requireQuiet(t)
		f.workloads[1].RestartToken = "again"
		f.reconcile(t)
		if get(t, f, "api", &appsv1.Deployment{}).Spec.Template.Annotations["restartedAt"] == "" {
			t.Error("a restart was undone")
		}
	})
	t.Run("a new operator has nothing to write", func(t *testing.T) {
		f.start(t, f.Addressing)
		f.requireQuiet(t)
	})
}

// eachObject visits all that the runtime applies for a plane.
func (f *fixture) eachObject(t *testing.T, visit func(client.Object)) {
	for _, list := range append(kinds(), &discoveryv1.EndpointSliceList{}) {
		if _, claims := list.(*corev1.PersistentVolumeClaimList); claims {
			continue
		}
		Check(t, f.admin.List(t.Context(), list, client.MatchingLabels{PlaneLabel: f.plane.ID}))
		if meta.LenList(list) == 0 {
			t.Fatalf("the plane has nothing in a %T", list)
		}
		Check(t, meta.EachListItem(list, func(item apiruntime.Object) error {
			visit(item.(client.Object))
			return nil
		}))
	}
}

func TestEveryKindThatIsWrittenIsWatched(t *testing.T) {
	f := newFixture(t)
	f.plane.Hold = "asleep"
	f.reconcile(t)
	var seen atomic.Value
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_ = f.Watch(ctx, func(id string) {
			if strings.HasPrefix(id, "marker-") {
				seen.Store(id)
			}
		})
	}()
	f.eachObject(t, func(object client.Object) {
		marker := "marker-" + string(object.GetUID())
		object.GetLabels()[PlaneLabel] = marker
		Check(t, f.admin.Update(t.Context(), object))
		Eventually(t, func() error {
			if seen.Load() != marker {
				return errors.New("no event for " + object.GetName())
			}
			return nil
		})
	})
}

// The released build made objects with create and update, as the manager "hangar". So did its gateway.
func TestObjectsOfTheReleasedBuildAreTakenOver(t *testing.T) {
	f := newFixture(t)
	f.plane.Hold = "asleep"
	allow := &f.needs.Listeners[1].Publish.Allow
	*allow = []v1beta1.CIDR{"192.0.2.0/24"}
	before := f.reconcile(t)
	f.eachObject(t, func(object client.Object) {
		Check(t, f.admin.Delete(t.Context(), object))
		annotations := object.GetAnnotations()
		delete(annotations, addressesAnnotation)
		delete(annotations, chosenAnnotation)
		annotations[digestAnnotation] = "old"
		annotations["hangar.dev/stale"] = "true"
		if route, ok := object.(*corev1.ConfigMap); ok {
			annotations[activityAnnotation] = `{"knocked":"asleep"}`
			delete(route.Data, serviceKey)
		}
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
		Check(t, f.admin.Create(t.Context(), object, client.FieldOwner("hangar")))
	})
	set := get(t, f, "store", &appsv1.StatefulSet{})
	deployment := get(t, f, "api", &appsv1.Deployment{})

	f.start(t, Addressing{GatewayDomain: "clusters.invalid"})
	f.needs.Listeners[0].Publish.Probe = true
	if diff := cmp.Diff(before.Published, f.reconcile(t).Published); diff != "" {
		t.Errorf("the addresses changed: %s", diff)
	}
	f.requireQuiet(t)
	if diff := cmp.Diff(set.Spec, get(t, f, "store", &appsv1.StatefulSet{}).Spec) +
		cmp.Diff(deployment.Spec, get(t, f, "api", &appsv1.Deployment{}).Spec); diff != "" {
		t.Errorf("pods would restart: %s", diff)
	}
	f.eachObject(t, func(object client.Object) {
		if object.GetAnnotations()["hangar.dev/stale"] != "" {
			t.Errorf("the %T %s keeps a stale annotation", object, object.GetName())
		}
	})
	f.prober.period = probePeriod
	state := Must(f.Observe(t.Context(), f.plane))(t)
	if !state.WakeRequested || !state.Endpoints[0].Serving {
		t.Errorf("a wake request was lost, or an address no longer counts as served: %+v", state)
	}

	*allow = nil
	f.reconcile(t)
	tunnel := get(t, f, "api-tunnel", &corev1.Service{})
	pod := get(t, f, "api", &appsv1.Deployment{}).Spec.Template
	if tunnel.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyCluster || len(pod.Spec.Containers) != 1 {
		t.Errorf("what the released build set outlasts its reason: %+v, %+v", tunnel.Spec, pod.Spec.Containers)
	}
}

// A change of this digest restarts every pod of every cluster at once, when a new build is installed.
func TestThePodTemplateDoesNotChangeUnnoticed(t *testing.T) {
	r := &Runtime{Options: Options{Architecture: "amd64"}}
	w := everyPodFeature()
	got := digest(r.podTemplate(runtime.Plane{ID: "id"}, w, map[string]string{w.Name + "/https": "192.0.2.0/24"}))
	if got != "313f68b4c7b597b42dbf" {
		t.Errorf("the digest is %s", got)
	}
}

func everyPodFeature() workload.Workload {
	process := workload.Process{
		Name:         "main",
		Program:      v1beta1.Program{Name: v1beta1.KubeAPIServer, Image: "image.invalid/main"},
		Flags:        workload.Flags{"a": "$b"},
		ReplicaFlags: workload.Flags{"name": workload.Ordinal},
		Env:          map[string]string{"A": "b"},
		SecretEnv:    map[string]string{"B": "static"},
		Ready:        &workload.Probe{Port: "https", Path: "/readyz", TLS: true},
		Live:         &workload.Probe{Port: "https", Path: "/livez"},
	}
	return workload.Workload{
		Name:      v1beta1.KubeAPIServer,
		Volume:    true,
		Ports:     []workload.Port{{Name: "https", Number: 6443}},
		Files:     workload.Files{"static": workload.Static([]byte("1"))},
		Before:    []workload.Process{process},
		Processes: []workload.Process{process},
	}
}

func TestRefreshChangesOnlyReloadedFiles(t *testing.T) {
	f := newFixture(t)
	f.reconcile(t)
	f.workloads[1].Replicas = 1
	f.workloads[1].Files = workload.Files{
		"static":   workload.Static([]byte("2")),
		"reloaded": workload.Reloaded([]byte("2")),
		"new":      workload.Reloaded([]byte("2")),
	}
	f.takeWrites()
	Check(t, f.Refresh(t.Context(), f.plane, f.workloads))
	want := map[string][]byte{"static": []byte("1"), "reloaded": []byte("2")}
	if diff := cmp.Diff(want, get(t, f, "api-files", &corev1.Secret{}).Data); diff != "" {
		t.Error(diff)
	}
	if writes := f.takeWrites(); len(writes) != 1 {
		t.Errorf("it sent %q", writes)
	}
}
