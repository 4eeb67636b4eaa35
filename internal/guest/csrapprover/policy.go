package csrapprover

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	admissionapply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/hangar-project/hangar/internal/guest/cache"
)

// registrationPolicy names the ValidatingAdmissionPolicy, and its binding.
const registrationPolicy = "hangar-node-registration"

// enforced follows one of the two, so that it is applied again after any change.
type enforced struct {
	live cache.Lister[metav1.PartialObjectMetadata]
	// applied is the resource version that the last apply returned.
	applied string
}

func (e enforced) drifted() bool {
	live := e.live.Get("", registrationPolicy)
	return live == nil || live.ResourceVersion != e.applied
}

// enforceRegistrations has the API server hold kubelets to them. A name that has none is not Hangar's to guard.
func (a *Approver) enforceRegistrations(ctx context.Context) error {
	api := a.API.AdmissionregistrationV1()
	options := metav1.ApplyOptions{FieldManager: "hangar", Force: true}
	if a.policy.drifted() {
		live, err := api.ValidatingAdmissionPolicies().Apply(ctx, policy(), options)
		if err != nil {
			return fmt.Errorf("applying the admission policy %s: %w", registrationPolicy, err)
		}
		a.policy.applied = live.ResourceVersion
	}
	if a.binding.drifted() {
		live, err := api.ValidatingAdmissionPolicyBindings().Apply(ctx, binding(), options)
		if apierrors.IsInvalid(err) {
			// The actions are a set, in which Deny cannot join somebody's Warn. The next pass makes it anew.
			return api.ValidatingAdmissionPolicyBindings().Delete(ctx, registrationPolicy, metav1.DeleteOptions{})
		}
		if err != nil {
			return fmt.Errorf("binding the admission policy %s: %w", registrationPolicy, err)
		}
		a.binding.applied = live.ResourceVersion
	}
	return nil
}

func policy() *admissionapply.ValidatingAdmissionPolicyApplyConfiguration {
	const (
		ids     = `request.userInfo.extra['` + user.CredentialIDKey + `']`
		hasIDs  = `has(request.userInfo.extra) && '` + user.CredentialIDKey + `' in request.userInfo.extra`
		revoked = hasIDs + ` && ` + ids + `.exists(id, params.data.revoked.contains(id))`
	)
	creations := admissionapply.NamedRuleWithOperations().
		WithOperations(admissionv1.Create).WithAPIGroups("").WithAPIVersions("v1").WithResources("nodes")
	kubelets := admissionapply.MatchCondition().
		WithName("kubelets").
		WithExpression(`request.userInfo.username.startsWith('` + nodePrefix + `')`)
	// A kubelet that restarts tries to create its Node too, and goes on to read it only after Forbidden.
	once := admissionapply.Validation().
		WithExpression(`params.data.node != object.metadata.name || params.data.open == 'true' && !(` + revoked + `)`).
		WithMessage("this node has registered before; if its Node was deleted, " +
			"run `hangar leave` on the machine and join again").
		WithReason(metav1.StatusReasonForbidden)
	spec := admissionapply.ValidatingAdmissionPolicySpec().
		WithParamKind(admissionapply.ParamKind().WithAPIVersion("v1").WithKind("ConfigMap")).
		WithMatchConstraints(admissionapply.MatchResources().WithResourceRules(creations)).
		WithMatchConditions(kubelets).
		WithValidations(once)
	return admissionapply.ValidatingAdmissionPolicy(registrationPolicy).WithSpec(spec)
}

func binding() *admissionapply.ValidatingAdmissionPolicyBindingApplyConfiguration {
	registrations := admissionapply.ParamRef().
		WithNamespace(metav1.NamespaceSystem).
		WithSelector(metaapply.LabelSelector().WithMatchLabels(map[string]string{registrationLabel: "true"})).
		WithParameterNotFoundAction(admissionv1.AllowAction)
	spec := admissionapply.ValidatingAdmissionPolicyBindingSpec().
		WithPolicyName(registrationPolicy).
		WithParamRef(registrations).
		WithValidationActions(admissionv1.Deny)
	return admissionapply.ValidatingAdmissionPolicyBinding(registrationPolicy).WithSpec(spec)
}
