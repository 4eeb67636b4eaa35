package operator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// Policies are what a management API enforces by itself, also while no operator runs.
func Policies() []client.Object {
	named := metav1.ObjectMeta{Name: "hangar-deletion-protection", Labels: map[string]string{"app.kubernetes.io/managed-by": "hangar"}}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Delete},
				Rule:       admissionv1.Rule{APIGroups: []string{v1beta1.GroupVersion.Group}, APIVersions: []string{"*"}, Resources: []string{"hostedclusters"}},
			}}}},
			Validations: []admissionv1.Validation{{
				Expression: fmt.Sprintf("oldObject.spec.?hangar.?deletionPolicy.orValue('') != '%s'", v1beta1.DeletionProtect),
				Message:    "the cluster is protected; to delete it, first set spec.hangar.deletionPolicy to Delete or BackupFirst",
				Reason:     new(metav1.StatusReasonForbidden),
			}},
		}},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: *named.DeepCopy(), Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: named.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
	}
}

// InstallPolicies puts them on a management API that has no other installer.
func InstallPolicies(ctx context.Context, config *rest.Config) error {
	c, err := client.New(config, client.Options{Scheme: clientgoscheme.Scheme})
	if err != nil {
		return err
	}
	for _, policy := range Policies() {
		if err := installPolicy(ctx, c, policy); err != nil {
			return fmt.Errorf("installing the admission policy %s: %w", policy.GetName(), err)
		}
	}
	return nil
}

// installPolicy writes nothing if that is there.
func installPolicy(ctx context.Context, c client.Client, want client.Object) error {
	have := want.DeepCopyObject().(client.Object)
	kind, kindErr := apiutil.GVKForObject(want, c.Scheme())
	want.GetObjectKind().SetGroupVersionKind(kind)
	content, err := json.Marshal(want)
	if err := cmp.Or(kindErr, err, client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(want), have))); err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	if have.GetAnnotations()[digestAnnotation] == digest {
		return nil
	}
	want.SetAnnotations(map[string]string{digestAnnotation: digest})
	if content, err = json.Marshal(want); err != nil {
		return err
	}
	return c.Patch(ctx, want, client.RawPatch(types.ApplyPatchType, content), client.FieldOwner("hangar"), client.ForceOwnership)
}
