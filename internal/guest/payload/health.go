package payload

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hangar-project/hangar/internal/release/manifests"
)

// The kinds whose status is read.
const (
	crdKind         = "CustomResourceDefinition.apiextensions.k8s.io"
	operatorKind    = "ClusterOperator." + manifests.ConfigGroup
	jobKind         = "Job.batch"
	deploymentKind  = "Deployment.apps"
	daemonSetKind   = "DaemonSet.apps"
	statefulSetKind = "StatefulSet.apps"
)

func kindOf(id manifests.ID) string { return schema.GroupKind{Group: id.Group, Kind: id.Kind}.String() }

func clusterOperators() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: manifests.ConfigGroup, Version: "v1", Resource: "clusteroperators"}
}

// observed is all that is kept of a live object: what tells a change, and what its health is evaluated by.
type observed struct {
	uid             types.UID
	resourceVersion string
	deleting        bool
	// replicas and selector are a workload's.
	replicas int64
	selector *metav1.LabelSelector
	status   struct {
		Conditions []metav1.Condition `json:"conditions"`
		Versions   []operandVersion   `json:"versions"`

		AvailableReplicas      int64 `json:"availableReplicas"`
		DesiredNumberScheduled int64 `json:"desiredNumberScheduled"`
		CurrentNumberScheduled int64 `json:"currentNumberScheduled"`
		NumberAvailable        int64 `json:"numberAvailable"`
	}
}

type operandVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func observe(object *unstructured.Unstructured) *observed {
	o := &observed{
		uid:             object.GetUID(),
		resourceVersion: object.GetResourceVersion(),
		deleting:        object.GetDeletionTimestamp() != nil,
	}
	manifests.Field(object, &o.status, "status")
	if object.GroupVersionKind().Group == "apps" {
		manifests.Field(object, &o.replicas, "spec", "replicas")
		manifests.Field(object, &o.selector, "spec", "selector")
	}
	return o
}

func (o *observed) is(kind string) bool { return meta.IsStatusConditionTrue(o.status.Conditions, kind) }
func (o *observed) isNot(kind string) bool {
	return meta.IsStatusConditionFalse(o.status.Conditions, kind)
}

// says is a condition's message, to be appended.
func (o *observed) says(kind string) string {
	if c := meta.FindStatusCondition(o.status.Conditions, kind); c != nil && c.Message != "" {
		return ": " + c.Message
	}
	return ""
}

// lacksPods reports whether a workload has fewer available than it needs.
func (o *observed) lacksPods(id manifests.ID) bool {
	switch kindOf(id) {
	case daemonSetKind:
		return o.status.NumberAvailable < o.status.DesiredNumberScheduled
	case deploymentKind:
		return o.replicas > 0 && (o.status.AvailableReplicas == 0 || o.isNot("Available"))
	case statefulSetKind:
		return o.status.AvailableReplicas < o.replicas
	}
	return false
}

// evaluate says why an applied object is not done, or "". These are the cluster-version-operator's rules.
func evaluate(m manifests.Manifest, live *observed, mode mode) (why string, _ cause) {
	kind := kindOf(m.ID())
	switch {
	case kind == crdKind && !live.is("Established"):
		return "it is not established" + live.says("NamesAccepted"), notReady
	case kind == operatorKind:
		return evaluateOperator(observe(m.Unstructured), live, mode)
	case mode == installing:
	case live.deleting:
		return "it is being deleted", notReady
	case kind == jobKind && live.is("Failed"):
		return "it has not succeeded" + live.says("Failed"), failing
	case kind == jobKind && !live.is("Complete"):
		return "it has not succeeded", notReady
	case kind == deploymentKind && live.is("ReplicaFailure"):
		return "it cannot make its pods" + live.says("ReplicaFailure"), failing
	case kind == deploymentKind && live.isNot("Progressing"):
		return "it makes no progress" + live.says("Progressing"), failing
	}
	return "", 0
}

// evaluateOperator takes a ClusterOperator's manifest as what is expected of its status.
func evaluateOperator(expected, live *observed, mode mode) (why string, _ cause) {
	if !live.is("Available") {
		return "it is not Available" + live.says("Available"), notReady
	}
	for _, want := range expected.status.Versions {
		if mode != installing && !slices.Contains(live.status.Versions, want) {
			return fmt.Sprintf("it does not report %s at %s", want.Name, want.Version), notReady
		}
	}
	if !live.isNot("Degraded") {
		return "it is Degraded" + live.says("Degraded"), failing
	}
	return "", 0
}
