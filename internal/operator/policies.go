package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
)

// Policies are what a management API enforces by itself, also while no operator runs.
func Policies() []client.Object {
	var objects []client.Object
	all := []policy{protectedClusters(), protectedNamespaces(), controlPlaneNamespaces(), keys(), namespaceOwnership()}
	for _, p := range all {
		objects = append(objects, p.objects()...)
	}
	return objects
}

// A policy refuses the requests that it matches, unless a CEL expression allows them.
type policy struct {
	name    string
	match   admissionv1.MatchResources
	allow   string
	message string
}

func protectedClusters() policy {
	return policy{
		name: "hangar-deletion-protection",
		match: admissionv1.MatchResources{
			ResourceRules: rules(v1beta1.GroupVersion.Group, "hostedclusters", admissionv1.Delete),
		},
		allow:   fmt.Sprintf("oldObject.spec.?hangar.?deletionPolicy.orValue('') != '%s'", v1beta1.DeletionProtect),
		message: "the cluster is protected; to delete it, first set spec.hangar.deletionPolicy to Delete or BackupFirst",
	}
}

// protectedNamespaces keeps a protected cluster's pools and Secrets from going with its namespace.
func protectedNamespaces() policy {
	return policy{
		name: "hangar-protected-namespaces",
		match: admissionv1.MatchResources{
			ResourceRules:  rules("", "namespaces", admissionv1.Delete),
			ObjectSelector: hasLabel(v1beta1.ProtectedLabel),
		},
		allow: terminating("oldObject"),
		message: "the namespace holds a protected HostedCluster; to delete it, " +
			"first set that cluster's spec.hangar.deletionPolicy to Delete or BackupFirst",
	}
}

const howToRelease = "delete the HostedCluster, and this goes with it; " +
	"if that is gone for good, first annotate the namespace with " + v1beta1.AllowDeletionAnnotation + "=true"

func controlPlaneNamespaces() policy {
	return policy{
		name: "hangar-control-plane-namespaces",
		match: admissionv1.MatchResources{
			ResourceRules:  rules("", "namespaces", admissionv1.Delete),
			ObjectSelector: hasLabel(v1beta1.ControlPlaneLabel),
		},
		allow:   released("oldObject"),
		message: "the namespace holds the keys of a hosted cluster, which cannot be made again; " + howToRelease,
	}
}

// keys goes by the object's name, since the request that deletes a collection has none.
func keys() policy {
	return policy{
		name: "hangar-keys",
		match: admissionv1.MatchResources{
			ResourceRules:     rules("", "secrets", admissionv1.Delete),
			NamespaceSelector: hasLabel(v1beta1.ControlPlaneLabel),
		},
		allow:   fmt.Sprintf("oldObject.metadata.name != '%s' || %s", owned.Authorities, released("namespaceObject")),
		message: "the Secret holds the keys of a hosted cluster, which cannot be made again; " + howToRelease,
	}
}

// namespaceOwnership guards the marks by which a cluster finds its control plane, and so its keys and data.
func namespaceOwnership() policy {
	unchanged := []string{
		sameEntry("labels", v1beta1.ControlPlaneLabel),
		sameEntry("annotations", v1beta1.ClusterAnnotation),
		sameEntry("annotations", v1beta1.ClusterUIDAnnotation),
		sameEntry("annotations", v1beta1.AllowDeletionAnnotation),
	}
	trusted := fmt.Sprintf("authorizer.group('%s').resource('hostedcontrolplanes').check('create').allowed()",
		v1beta1.GroupVersion.Group)
	return policy{
		name: "hangar-namespace-ownership",
		match: admissionv1.MatchResources{
			// A write to a namespace's status or finalizers can change its metadata too.
			ResourceRules: slices.Concat(
				rules("", "namespaces", admissionv1.Create, admissionv1.Update),
				rules("", "namespaces/status", admissionv1.Update),
				rules("", "namespaces/finalize", admissionv1.Update),
			),
			ObjectSelector: hasLabel(v1beta1.ControlPlaneLabel),
		},
		allow: fmt.Sprintf("(oldObject != null && %s) || %s", strings.Join(unchanged, " && "), trusted),
		message: "only a user who may create HostedControlPlanes in all namespaces may set or change a namespace's label " +
			v1beta1.ControlPlaneLabel + ", or Hangar's annotations beside it",
	}
}

func terminating(namespace string) string { return "has(" + namespace + ".metadata.deletionTimestamp)" }

func released(namespace string) string {
	return fmt.Sprintf("%s || %s.metadata.?annotations[?'%s'].orValue('') == 'true'",
		terminating(namespace), namespace, v1beta1.AllowDeletionAnnotation)
}

func sameEntry(field, key string) string {
	return fmt.Sprintf("object.metadata.?%[1]s[?'%[2]s'] == oldObject.metadata.?%[1]s[?'%[2]s']", field, key)
}

func hasLabel(key string) *metav1.LabelSelector {
	return &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}},
	}
}

func rules(group, resource string, operations ...admissionv1.OperationType) []admissionv1.NamedRuleWithOperations {
	return []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: operations,
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}},
	}}}
}

func (p policy) objects() []client.Object {
	named := metav1.ObjectMeta{Name: p.name, Labels: map[string]string{"app.kubernetes.io/managed-by": "hangar"}}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &p.match,
			Validations: []admissionv1.Validation{
				{Expression: p.allow, Message: p.message, Reason: new(metav1.StatusReasonForbidden)},
			},
		}},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			ObjectMeta: *named.DeepCopy(),
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName:        p.name,
				ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		},
	}
}

// InstallPolicies puts them on a management API that has no other installer.
func InstallPolicies(ctx context.Context, config *rest.Config) error {
	c, err := client.New(config, client.Options{Scheme: clientgoscheme.Scheme})
	if err != nil {
		return err
	}
	for _, object := range Policies() {
		if err := installPolicy(ctx, c, object); err != nil {
			return fmt.Errorf("installing the admission policy %s: %w", object.GetName(), err)
		}
	}
	return nil
}

// installPolicy writes nothing if that is there.
func installPolicy(ctx context.Context, c client.Client, want client.Object) error {
	have := want.DeepCopyObject().(client.Object)
	if err := c.Get(ctx, client.ObjectKeyFromObject(want), have); client.IgnoreNotFound(err) != nil {
		return err
	}
	kind, err := apiutil.GVKForObject(want, c.Scheme())
	if err != nil {
		return err
	}
	want.GetObjectKind().SetGroupVersionKind(kind)
	content, err := json.Marshal(want)
	if err != nil {
		return err
	}
	digest := owned.Digest(content)
	if have.GetAnnotations()[digestAnnotation] == digest {
		return nil
	}
	want.SetAnnotations(map[string]string{digestAnnotation: digest})
	content, err = json.Marshal(want)
	if err != nil {
		return err
	}
	return c.Patch(ctx, want, client.RawPatch(types.ApplyPatchType, content), client.FieldOwner("hangar"),
		client.ForceOwnership)
}
