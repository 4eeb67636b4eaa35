package guest

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hangar-project/hangar/internal/release/manifests"
)

func clusterOperators() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: manifests.ConfigGroup, Version: "v1", Resource: "clusteroperators"}
}

// observed is the part of any object's status that its health is judged by.
type observed struct {
	Conditions []metav1.Condition `json:"conditions"`
	Versions   []operandVersion   `json:"versions"`
}

type operandVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func observe(object *unstructured.Unstructured) (o observed) {
	manifests.Field(object, &o, "status")
	return o
}

func (o observed) is(kind string) bool    { return meta.IsStatusConditionTrue(o.Conditions, kind) }
func (o observed) isNot(kind string) bool { return meta.IsStatusConditionFalse(o.Conditions, kind) }

func (o observed) says(kind string) string {
	if c := meta.FindStatusCondition(o.Conditions, kind); c != nil && c.Message != "" {
		return ": " + c.Message
	}
	return ""
}

// judge says why an applied object is not done, or "".
func judge(m manifests.Manifest, live *unstructured.Unstructured, mode mode) (why string, failed, blocks bool) {
	status, kind := observe(live), m.GroupVersionKind().GroupKind().String()
	switch {
	case kind == "CustomResourceDefinition.apiextensions.k8s.io" && !status.is("Established"):
		return "it is not established" + status.says("NamesAccepted"), false, true
	case kind == "ClusterOperator."+manifests.ConfigGroup:
		return judgeOperator(observe(m.Unstructured), status, mode)
	case mode == installing:
	case live.GetDeletionTimestamp() != nil:
		return "it is being deleted", false, true
	case kind == "Job.batch" && !status.is("Complete"):
		return "it has not succeeded" + status.says("Failed"), status.is("Failed"), true
	case kind == "Deployment.apps" && status.is("ReplicaFailure"):
		return "it cannot make its pods" + status.says("ReplicaFailure"), true, true
	case kind == "Deployment.apps" && status.isNot("Progressing"):
		return "it makes no progress" + status.says("Progressing"), true, true
	}
	return "", false, false
}

// judgeOperator takes a ClusterOperator's manifest as what is expected of its status.
func judgeOperator(expected, status observed, mode mode) (why string, failed, blocks bool) {
	if !status.is("Available") {
		return "it is not Available" + status.says("Available"), false, true
	}
	for _, want := range expected.Versions {
		if mode != installing && !slices.Contains(status.Versions, want) {
			return fmt.Sprintf("it does not report %s at %s", want.Name, want.Version), false, true
		}
	}
	if !status.isNot("Degraded") {
		return "it is Degraded" + status.says("Degraded"), true, mode != installing
	}
	return "", false, false
}

// objections are the guest's reasons not to move to the next minor.
func (s *syncer) objections(ctx context.Context, version *clusterVersion) (found []string, err error) {
	if slices.ContainsFunc(version.Spec.Overrides, func(o manifests.Override) bool { return o.Unmanaged }) {
		found = append(found, "the ClusterVersion's overrides leave objects unmanaged")
	}
	if !slices.ContainsFunc(s.all, func(m manifests.Manifest) bool {
		return m.GetKind() == "ClusterOperator" || m.GetName() == clusterOperators().GroupResource().String()
	}) {
		return found, nil
	}
	operators, err := s.objects.dynamic.Resource(clusterOperators()).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	s.objects.watch(clusterOperators())
	for _, operator := range operators.Items {
		if status := observe(&operator); status.isNot("Upgradeable") {
			found = append(found, "the operator "+operator.GetName()+" objects"+status.says("Upgradeable"))
		}
	}
	return found, nil
}
