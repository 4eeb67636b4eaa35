package install

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

// rule takes its lists with spaces between.
func rule(group, resources, verbs string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
}

func roles() []client.Object {
	const read, write = "get list watch", "get list watch create update patch delete"
	own := v1beta1.GroupVersion.Group
	to := func(name string) []rbacv1.Subject {
		return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: kube.Namespace, Name: name}}
	}
	ref := func(kind, name string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
	}
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: named(Operator)},
		&rbacv1.ClusterRole{ObjectMeta: clusterWide(Operator), Rules: []rbacv1.PolicyRule{
			rule(own, "hostedclusters hostedcontrolplanes nodepools", write),
			rule(own, "openshiftclusters", read),
			rule(hangarv1.GroupVersion.Group, "backups clientcertificates", read+" create delete"),
			rule(hangarv1.GroupVersion.Group, "backups/status clientcertificates/status", "update"),
			rule(hangarv1.GroupVersion.Group, "machines", write),
			rule(hangarv1.GroupVersion.Group, "machines/status", "patch"),
			rule(own, "hostedclusters/status hostedcontrolplanes/status nodepools/status openshiftclusters/status hostedclusters/finalizers nodepools/finalizers openshiftclusters/finalizers", "update"),
			// Clusters name Secrets and ConfigMaps in any namespace, and each gets a namespace of its own.
			rule("", "secrets", write),
			rule("", "configmaps", read+" delete"),
			rule("", "namespaces persistentvolumeclaims", read+" create delete"),
			rule("", "services", read+" create update delete"),
			rule("apps", "deployments statefulsets", read+" create update delete"),
			rule("policy", "poddisruptionbudgets", read+" create update delete"),
			rule("networking.k8s.io", "networkpolicies", read+" create update delete"),
			// A task is a pod of its own, a patch has a pod's files refreshed, and exec puts a snapshot on etcd's volume.
			rule("", "pods", read+" create patch delete"),
			rule("", "pods/exec", "get create"),
			rule("", "nodes events", "list"),
			// With the nodes' ranges, these say what a tenant's webhook may not call.
			rule("networking.k8s.io", "servicecidrs", "list"),
			rule("events.k8s.io", "events", "create patch"),
			rule("storage.k8s.io", "storageclasses", "get"),
			// A slice leads a sleeping cluster's clients to the gateway.
			rule("discovery.k8s.io", "endpointslices", read+" create update delete"),
			rule("authentication.k8s.io", "tokenreviews", "create"),
			rule("authorization.k8s.io", "subjectaccessreviews", "create"),
			// These are used only where they exist.
			rule("route.openshift.io", "routes", "get list create patch delete"),
			rule("route.openshift.io", "routes/custom-host", "create update"),
			rule("config.openshift.io", "clusterversions dnses", "get"),
			rule("config.openshift.io", "imagedigestmirrorsets imagetagmirrorsets", "list"),
			rule("operator.openshift.io", "imagecontentsourcepolicies", "list"),
		}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: clusterWide(Operator), RoleRef: ref("ClusterRole", Operator), Subjects: to(Operator)},
		&rbacv1.Role{ObjectMeta: named(Operator), Rules: []rbacv1.PolicyRule{
			rule("", "configmaps", "create update"), rule("", "events", "create patch"), rule("coordination.k8s.io", "leases", "get create update"),
		}},
		&rbacv1.RoleBinding{ObjectMeta: named(Operator), RoleRef: ref("Role", Operator), Subjects: to(Operator)},

		&corev1.ServiceAccount{ObjectMeta: named(kube.Gateway)},
		// It tells of its clients on their routes.
		&rbacv1.Role{ObjectMeta: named(kube.Gateway), Rules: []rbacv1.PolicyRule{rule("", "configmaps", read+" update")}},
		&rbacv1.RoleBinding{ObjectMeta: named(kube.Gateway), RoleRef: ref("Role", kube.Gateway), Subjects: to(kube.Gateway)},

		// It has no status and no HostedControlPlane, which Hangar believes.
		&rbacv1.ClusterRole{ObjectMeta: clusterWide(TeamRole), Rules: []rbacv1.PolicyRule{
			rule(own, "hostedclusters nodepools openshiftclusters", write), rule(own, "nodepools/scale", "get update patch"),
			rule(hangarv1.GroupVersion.Group, "backups clientcertificates", write),
			rule(hangarv1.GroupVersion.Group, "machines", read+" delete"),
			rule("", "secrets configmaps", write), rule("", "events", read), rule("events.k8s.io", "events", read),
		}},
		&rbacv1.ClusterRole{ObjectMeta: clusterWide("hangar-metrics-reader"), Rules: []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}}},
	}
}
