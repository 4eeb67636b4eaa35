package install

import (
	"bytes"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/config/rbac"
	"github.com/hangar-project/hangar/internal/controller/teams"
	"github.com/hangar-project/hangar/internal/platform/clusterapi"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

// rule takes its lists with spaces between.
func rule(group, resources, verbs string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
}

func serviceAccount(name string) []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: kube.Namespace, Name: name}}
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

// operatorRoles have the rules that controller-gen has collected.
func operatorRoles() ([]client.Object, error) {
	var everywhere rbacv1.ClusterRole
	var atHome rbacv1.Role
	generated := yaml.NewYAMLToJSONDecoder(bytes.NewReader(rbac.Roles))
	for _, role := range []any{&everywhere, &atHome} {
		if err := generated.Decode(role); err != nil {
			return nil, fmt.Errorf("reading the operator's roles: %w", err)
		}
	}
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: named(Operator)},
		&rbacv1.ClusterRole{ObjectMeta: clusterWide(Operator), Rules: everywhere.Rules},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: clusterWide(Operator),
			RoleRef:    roleRef("ClusterRole", Operator),
			Subjects:   serviceAccount(Operator),
		},
		&rbacv1.Role{ObjectMeta: named(Operator), Rules: atHome.Rules},
		&rbacv1.RoleBinding{
			ObjectMeta: named(Operator), RoleRef: roleRef("Role", Operator), Subjects: serviceAccount(Operator),
		},
	}, nil
}

// otherRoles are the gateway's, and those for an administrator to bind.
func otherRoles() []client.Object {
	const read, write = "get list watch", "get list watch create update patch delete"
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: named(kube.Gateway)},
		// It reports its clients on their routes.
		&rbacv1.Role{ObjectMeta: named(kube.Gateway), Rules: []rbacv1.PolicyRule{rule("", "configmaps", read+" update")}},
		&rbacv1.RoleBinding{
			ObjectMeta: named(kube.Gateway),
			RoleRef:    roleRef("Role", kube.Gateway),
			Subjects:   serviceAccount(kube.Gateway),
		},

		// It has no status and no HostedControlPlane, which Hangar trusts.
		&rbacv1.ClusterRole{ObjectMeta: clusterWide(TeamRole), Rules: []rbacv1.PolicyRule{
			rule(v1beta1.GroupVersion.Group, "hostedclusters nodepools openshiftclusters", write),
			rule(v1beta1.GroupVersion.Group, "nodepools/scale", "get update patch"),
			rule(hangarv1.GroupVersion.Group, "backups clientcertificates", write),
			rule(hangarv1.GroupVersion.Group, "machines", read+" delete"),
			rule("", "secrets configmaps", write),
			rule("", "events", read),
			rule("events.k8s.io", "events", read),
		}},
		&rbacv1.ClusterRole{ObjectMeta: clusterWide(teams.ReaderRole), Rules: []rbacv1.PolicyRule{
			rule("", "pods events", read),
			rule("", "pods/log", "get"),
			rule("events.k8s.io", "events", read),
			rule("metrics.k8s.io", "pods", "get list"),
		}},
		// Where the operator has this, NodePools can make machines with the providers' credentials.
		&rbacv1.ClusterRole{ObjectMeta: clusterWide(clusterapi.Role), Rules: []rbacv1.PolicyRule{
			rule(clusterapi.InfrastructureGroup, "*", "get list create patch delete"),
			rule(clusterapi.AgentGroup, "*", "get list create delete"),
		}},
		&rbacv1.ClusterRole{
			ObjectMeta: clusterWide("hangar-metrics-reader"),
			Rules:      []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}},
		},
	}
}
