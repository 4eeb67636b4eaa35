package guest

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/hangar-project/hangar/internal/guest/cache"
)

// An Exemption is a CEL expression for the requests that a cluster's admission webhooks and policies are to skip.
type Exemption string

// The exemptions.
const (
	ExemptNobody Exemption = ""
	// ExemptControlPlane has Hangar, the API server as it makes a new release's roles, and what the controllers need to
	// start.
	ExemptControlPlane Exemption = `request.userInfo.username in ['system:hangar', 'system:apiserver'] || ` +
		`request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler'] && ` +
		`request.resource.resource in ['leases', 'secrets', 'serviceaccounts']`
	// ExemptControlPlaneAndNodes adds what a node needs to get new certificates and tokens, and to say that it has.
	ExemptControlPlaneAndNodes = ExemptControlPlane + ` || ` +
		`request.userInfo.username == 'system:serviceaccount:kube-system:certificate-controller' || ` +
		`request.userInfo.username.startsWith('system:node:') && (` +
		`request.resource.resource in ['certificatesigningrequests', 'serviceaccounts'] || ` +
		`request.resource.resource == 'nodes' && request.operation == 'UPDATE' && !has(request.subResource))`
)

// exemptionName is that of the match condition which Hangar adds.
const exemptionName = "hangar.dev/operation-under-way"

// set gives a webhook or a policy the exemption in place of any other, and reports whether that changed it.
func (e Exemption) set(conditions *matchConditions) (changed bool) {
	want := slices.DeleteFunc(slices.Clone(*conditions), func(c admissionv1.MatchCondition) bool {
		return c.Name == exemptionName
	})
	if e != ExemptNobody {
		want = append(want, admissionv1.MatchCondition{Name: exemptionName, Expression: "!(" + string(e) + ")"})
	}
	changed = !slices.Equal(want, *conditions)
	*conditions = want
	return changed
}

// Exempt sets an exemption on every admission webhook and validating policy. The API server asks no webhook about
// these objects, so none can prevent it.
func (a API) Exempt(ctx context.Context, access Access, e Exemption) error {
	return a.with(ctx, access, func(cluster *cache.Cluster) error {
		api, err := admissionclient.NewForConfigAndClient(cluster.Config, cluster.HTTP)
		if err != nil {
			return err
		}
		// Policies come first, since they can guard the webhooks.
		return errors.Join(
			e.setOnPolicies(ctx, api.ValidatingAdmissionPolicies()),
			e.setOnMutating(ctx, api.MutatingWebhookConfigurations()),
			e.setOnValidating(ctx, api.ValidatingWebhookConfigurations()),
		)
	})
}

type matchConditions = []admissionv1.MatchCondition

type updater[T any] interface {
	Update(context.Context, *T, metav1.UpdateOptions) (*T, error)
}

// updateEach writes those objects in which one of the lists of conditions changes.
func updateEach[T any](
	ctx context.Context, api updater[T], e Exemption, objects []T, conditionsOf func(*T) []*matchConditions,
) error {
	var errs []error
	for i := range objects {
		changed := false
		for _, conditions := range conditionsOf(&objects[i]) {
			changed = e.set(conditions) || changed
		}
		if changed {
			_, err := api.Update(ctx, &objects[i], metav1.UpdateOptions{FieldManager: "hangar-operation"})
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (e Exemption) setOnPolicies(ctx context.Context, api admissionclient.ValidatingAdmissionPolicyInterface) error {
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return updateEach(ctx, api, e, list.Items, func(p *admissionv1.ValidatingAdmissionPolicy) []*matchConditions {
		return []*matchConditions{&p.Spec.MatchConditions}
	})
}

func (e Exemption) setOnMutating(ctx context.Context, api admissionclient.MutatingWebhookConfigurationInterface) error {
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return updateEach(ctx, api, e, list.Items, func(c *admissionv1.MutatingWebhookConfiguration) (all []*matchConditions) {
		for i := range c.Webhooks {
			all = append(all, &c.Webhooks[i].MatchConditions)
		}
		return all
	})
}

func (e Exemption) setOnValidating(ctx context.Context, api admissionclient.ValidatingWebhookConfigurationInterface) error {
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return updateEach(ctx, api, e, list.Items, func(c *admissionv1.ValidatingWebhookConfiguration) (all []*matchConditions) {
		for i := range c.Webhooks {
			all = append(all, &c.Webhooks[i].MatchConditions)
		}
		return all
	})
}
