package openshift

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// OperatorGroup is that of the operators' own configs.
const OperatorGroup = "operator.openshift.io"

const operatorVersion = OperatorGroup + "/v1"

// OperatorSettings are the parts of spec.operatorConfiguration that Hangar acts on.
type OperatorSettings struct {
	Network NetworkSettings `json:"clusterNetworkOperator"`
	Ingress struct {
		Publishing json.RawMessage `json:"endpointPublishingStrategy"`
	} `json:"ingressOperator"`
}

// ReadOperatorSettings also finds what an operator would refuse.
func ReadOperatorSettings(spec *v1beta1.ClusterSettings) (s OperatorSettings, found problem.List) {
	const field = "spec.operatorConfiguration"
	if spec.OperatorConfiguration == nil {
		return s, nil
	}
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(spec.OperatorConfiguration.Raw, &s); err != nil {
		found.Add(field, strings.TrimPrefix(err.Error(), "json: "), "see HyperShift's reference for its fields")
	}
	var publishing struct {
		Type string `json:"type"`
	}
	types := []string{"HostNetwork", "LoadBalancerService", "NodePortService", "Private"}
	if s.Ingress.Publishing != nil &&
		(json.Unmarshal(s.Ingress.Publishing, &publishing) != nil || !slices.Contains(types, publishing.Type)) {
		found.Add(field+".ingressOperator.endpointPublishingStrategy.type", fmt.Sprintf("%q is not a way to publish a router", publishing.Type),
			"choose one of "+strings.Join(types, ", "))
	}
	return s, found
}

// Router is the first one, which the ingress operator of a hosted cluster does not make. It is made once, and is then
// the cluster's administrator's.
func (s OperatorSettings) Router(domain string) metav1.Object {
	publishing := s.Ingress.Publishing
	if publishing == nil {
		publishing = json.RawMessage(`{"type": "HostNetwork"}`)
	}
	router := newObject(operatorVersion, "IngressController", "default", struct {
		Domain     string          `json:"domain"`
		Publishing json.RawMessage `json:"endpointPublishingStrategy"`
	}{domain, publishing}, none{})
	router.Namespace = "openshift-ingress-operator"
	return createOnly(router)
}

// ImageRegistryConfig keeps that operator from removing a registry for which the platform has no storage.
func ImageRegistryConfig() metav1.Object {
	var spec struct {
		State    string `json:"managementState"`
		Replicas int    `json:"replicas"`
		Storage  struct {
			EmptyDir none `json:"emptyDir"`
		} `json:"storage"`
	}
	// Two replicas would each have their own images.
	spec.State, spec.Replicas = "Managed", 1
	return createOnly(newObject("imageregistry."+operatorVersion, "Config", "cluster", spec, none{}))
}

func createOnly(o metav1.Object) metav1.Object {
	o.SetAnnotations(map[string]string{"release.openshift.io/create-only": "true"})
	return o
}

// HostedOperator is the ClusterOperator of a component that runs in the control plane. Its conditions lack their times.
func HostedOperator(name, version string) metav1.Object {
	type operand struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	status := struct {
		Conditions []metav1.Condition `json:"conditions"`
		Versions   []operand          `json:"versions"`
	}{Versions: []operand{{"operator", version}}}
	for _, kind := range []string{"Available", "Upgradeable", "Progressing", "Degraded"} {
		holds := metav1.ConditionFalse
		if kind == "Available" || kind == "Upgradeable" {
			holds = metav1.ConditionTrue
		}
		status.Conditions = append(status.Conditions, metav1.Condition{Type: kind, Status: holds, Reason: "Hosted"})
	}
	return newObject(configVersion, "ClusterOperator", name, none{}, status)
}

// OperatorFix says what usually helps an operator that is not Available, or is "".
func OperatorFix(name string, hasReported bool) string {
	const nodes = "it runs on the workers: see `hangar get nodepools`, and then its pod in `oc get pods -A`"
	switch {
	case !hasReported:
		return nodes
	case name == "network":
		return "nodes need a pod network: see the condition PodNetworkProvided"
	case name == "ingress":
		return "the router needs a Ready node whose ports 80 and 443 are free, and the DNS record for the apps domain"
	case name == "console":
		return "create the DNS record for the apps domain, at which the console checks its own Route"
	case name == "image-registry":
		return "see spec.storage in `oc edit configs.imageregistry.operator.openshift.io`"
	case name == "monitoring":
		return "its pods need some gigabytes of memory: see whether any is Pending in openshift-monitoring"
	case name == "insights", name == "openshift-samples":
		return "it calls Red Hat's services: check the pull secret and the proxy, or create the cluster without its capability"
	}
	return ""
}
