package openshift

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Protect returns a policy that lets only one user change or delete what some objects of the config API set. Other
// fields stay the cluster's administrator's, apart from those that no component would act on.
func Protect(objects []metav1.Object, owner string) []metav1.Object {
	fields := map[string][]string{}
	for _, o := range objects {
		var set struct {
			metav1.TypeMeta
			Spec map[string]json.RawMessage `json:"spec"`
		}
		data, _ := json.Marshal(o) // it is plain data
		if json.Unmarshal(data, &set) == nil && set.APIVersion == configVersion && len(set.Spec) > 0 {
			fields[set.Kind] = slices.Sorted(maps.Keys(set.Spec))
		}
	}
	byKind, _ := json.Marshal(fields) // as CEL, too, spells a map of lists
	const hosted = "request.kind.kind in ['APIServer', 'Authentication', 'FeatureGate', 'OAuth']"
	allow := fmt.Sprintf("%s ? object != null && object.?spec == oldObject.?spec : "+
		"variables.fields.all(f, object != null && object.?spec[?f] == oldObject.?spec[?f])", hosted)

	const name = "hangar-hosted-cluster"
	kind := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: kind}
	}
	changes := admissionv1.NamedRuleWithOperations{ResourceNames: []string{"cluster", mirrorSetName}}
	changes.Operations = []admissionv1.OperationType{admissionv1.Update, admissionv1.Delete}
	changes.Rule = admissionv1.Rule{APIGroups: []string{"config.openshift.io"}, APIVersions: []string{"*"}, Resources: []string{"*"}}
	policy := &admissionv1.ValidatingAdmissionPolicy{TypeMeta: kind("ValidatingAdmissionPolicy")}
	policy.Name = name
	policy.Spec = admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{changes}},
		MatchConditions:  []admissionv1.MatchCondition{{Name: "not-hangar", Expression: fmt.Sprintf("request.userInfo.username != %q", owner)}},
		Variables:        []admissionv1.Variable{{Name: "fields", Expression: fmt.Sprintf("%s[?request.kind.kind].orValue([])", byKind)}},
		Validations: []admissionv1.Validation{{
			Expression: allow,
			Message:    "this comes from the HostedCluster; change its spec on the management side",
			Reason:     new(metav1.StatusReasonForbidden),
		}},
	}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{TypeMeta: kind("ValidatingAdmissionPolicyBinding")}
	binding.Name = name
	binding.Spec.PolicyName = name
	binding.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Deny}
	return []metav1.Object{policy, binding}
}
