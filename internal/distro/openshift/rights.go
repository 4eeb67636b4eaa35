package openshift

import (
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

const (
	read  = "get list watch"
	write = read + " create update patch delete"
)

// rule takes its lists with spaces between, and "core" for the group that has no name.
func rule(groups, resources, verbs string, names ...string) rbacv1.PolicyRule {
	r := rbacv1.PolicyRule{Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
	for group := range strings.FieldsSeq(groups) {
		r.APIGroups = append(r.APIGroups, strings.TrimPrefix(group, "core"))
	}
	return r
}

type rules = []rbacv1.PolicyRule

func rbacKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

// grant gives a subject some rights in a namespace, or with "" everywhere.
func grant(name, namespace string, to rbacv1.Subject, given rules) []metav1.Object {
	named := metav1.ObjectMeta{Namespace: namespace, Name: name}
	subjects := []rbacv1.Subject{to}
	if namespace == "" {
		return []metav1.Object{
			&rbacv1.ClusterRole{TypeMeta: rbacKind("ClusterRole"), ObjectMeta: named, Rules: given},
			&rbacv1.ClusterRoleBinding{
				TypeMeta:   rbacKind("ClusterRoleBinding"),
				ObjectMeta: named,
				Subjects:   subjects,
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
			},
		}
	}
	return []metav1.Object{
		&rbacv1.Role{TypeMeta: rbacKind("Role"), ObjectMeta: named, Rules: given},
		&rbacv1.RoleBinding{
			TypeMeta:   rbacKind("RoleBinding"),
			ObjectMeta: named,
			Subjects:   subjects,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		},
	}
}

// programRights has each component's rules by namespace.
func programRights() map[string]map[string]rules {
	webhooks := rule("admissionregistration.k8s.io", "*", read)
	// An admission policy can take its parameters from any kind. A server that cannot watch that one is never ready.
	parameters := rule("*", "*", "list watch")
	events := rule("core events.k8s.io", "events", "create update patch")
	clientCAs := rule("core", "configmaps", read, "extension-apiserver-authentication")
	// A controller does its work as accounts of its own in one namespace, whose roles are narrow.
	controller := func(program, namespace string, everywhere ...rbacv1.PolicyRule) map[string]rules {
		return map[string]rules{
			"":                     append(everywhere, rule("config.openshift.io", "infrastructures", "get")),
			metav1.NamespaceSystem: {clientCAs},
			InfraNamespace: {
				rule("core", "namespaces", "get"), rule("core", "serviceaccounts", "get create"),
				rule("core", "serviceaccounts/token", "create"),
			},
			namespace: {
				events, rule("coordination.k8s.io", "leases", "create"),
				rule("coordination.k8s.io", "leases", "get update", Lease(program)),
			},
		}
	}
	// A quota can count any kind.
	policyController := controller(v1beta1.ClusterPolicyController, PolicyControllerNamespace, rule("*", "*", "list watch"))
	policyController[metav1.NamespaceDefault] = rules{events}
	return map[string]map[string]rules{
		v1beta1.OpenShiftAPIServer: {"": {
			webhooks, parameters, events,
			// It makes OpenShift's roles, gives each project to whoever asked for it, and passes on calls to its older
			// role APIs as their caller.
			rule(rbacv1.GroupName, "*", write+" bind escalate"),
			rule("core", "users groups serviceaccounts", "impersonate"), rule("authentication.k8s.io", "*", "impersonate"),
			rule("core project.openshift.io", "namespaces projects", write),
			rule("core", "serviceaccounts", read+" create"),
			rule("core", "secrets configmaps services limitranges resourcequotas pods pods/log", read),
			rule("core", "pods/attach", "get create"),
			rule("core", "replicationcontrollers", read+" update"), rule("core", "resourcequotas/status", "update"),
			rule("quota.openshift.io", "clusterresourcequotas",
				read), rule("quota.openshift.io", "clusterresourcequotas/status", "update"),
			rule("authorization.k8s.io", "localsubjectaccessreviews", "create"),
			rule("authorization.openshift.io", "rolebindingrestrictions",
				read), rule("security.openshift.io", "securitycontextconstraints", read),
			rule("config.openshift.io", "ingresses images imagedigestmirrorsets imagetagmirrorsets",
				read), rule("operator.openshift.io", "imagecontentsourcepolicies", read),
			rule("apps.openshift.io build.openshift.io image.openshift.io template.openshift.io", "*", write),
			rule("user.openshift.io", "users", "get"),
			// A project template usually has these.
			rule("core", "configmaps limitranges resourcequotas", "create"), rule("networking.k8s.io", "networkpolicies", "create"),
		}},
		v1beta1.OAuthAPIServer: {
			"": {
				webhooks, parameters, rule("core", "namespaces serviceaccounts", read), rule(rbacv1.GroupName, "clusterroles", read),
				// A ServiceAccount can be an OAuth client, with its Routes as the places to return to.
				rule("route.openshift.io", "routes", "get"), events,
			},
			metav1.NamespaceSystem: {rule("core", "secrets", "get", kubeadmin)},
		},
		v1beta1.OAuthServer: {
			"": {
				rule("oauth.openshift.io", "oauthclients", "get"),
				rule("oauth.openshift.io", "oauthaccesstokens oauthauthorizetokens oauthclientauthorizations",
					"get create update delete"),
				rule("user.openshift.io", "users identities useridentitymappings",
					"get create update"), rule("user.openshift.io", "groups", write),
				rule("core", "namespaces", "get", metav1.NamespaceSystem),
				rule("core", "serviceaccounts",
					"get"), rule("core", "secrets", "list"), rule("route.openshift.io", "routes", "get list"), events,
			},
			metav1.NamespaceSystem: {clientCAs, rule("core", "secrets", "get", kubeadmin)},
		},
		v1beta1.ClusterPolicyController: policyController,
		v1beta1.RouteControllerManager: controller(v1beta1.RouteControllerManager, RouteControllerNamespace,
			rule("core", "secrets services", "list watch"), rule("networking.k8s.io", "ingresses ingressclasses", "list watch"),
			rule("route.openshift.io", "routes", "list watch"),
		),
		v1beta1.OpenShiftControllerManager: controller(v1beta1.OpenShiftControllerManager, ControllerManagerNamespace,
			rule("core",
				"namespaces pods replicationcontrollers secrets configmaps serviceaccounts services endpoints events",
				"list watch"),
			rule("apps", "deployments daemonsets statefulsets", "list watch"), rule("batch", "cronjobs", "list watch"),
			rule(rbacv1.GroupName, "rolebindings", "list watch"),
			rule("apps.openshift.io build.openshift.io image.openshift.io template.openshift.io", "*", "list watch"),
			rule("config.openshift.io", "builds images proxies imagedigestmirrorsets imagetagmirrorsets",
				"list watch"), rule("operator.openshift.io", "imagecontentsourcepolicies", "list watch"),
		),
	}
}

// accountRights are those of the controllers' accounts that openshift-apiserver does not see to.
func accountRights() map[string]rules {
	events := rule("core", "events", "create update patch")
	return map[string]rules{
		"namespace-security-allocation-controller": {
			events, rule("core", "namespaces", read+" update patch"),
			rule("security.openshift.io security.internal.openshift.io", "rangeallocations", "get create update"),
		},
		"podsecurity-admission-label-syncer-controller": {
			events, rule("core", "namespaces", read+" update patch"), rule("core", "serviceaccounts", read),
			rule("security.openshift.io", "securitycontextconstraints", read), rule(rbacv1.GroupName, "*", read),
		},
		"privileged-namespaces-psa-label-syncer": {
			rule("core", "namespaces", read),
			rule("core", "namespaces", "patch", metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic),
		},
		"cluster-csr-approver-controller": {
			events, rule("certificates.k8s.io", "certificatesigningrequests", read),
			rule("certificates.k8s.io", "certificatesigningrequests/approval", "update"),
			rule("certificates.k8s.io", "signers", "approve", "kubernetes.io/kube-apiserver-client"),
		},
		"ingress-to-route-controller": {
			events, rule("core", "secrets services", read), rule("networking.k8s.io", "ingresses/status ingresses/finalizers", "update"),
			rule("route.openshift.io", "routes", write), rule("route.openshift.io", "routes/custom-host", "create update"),
		},
		"image-trigger-controller": {
			rule("apps", "deployments daemonsets statefulsets", read+" update"), rule("batch", "cronjobs", read+" update"),
			rule("apps.openshift.io build.openshift.io", "deploymentconfigs buildconfigs", read+" update"),
		},
	}
}

// Rights gives some components theirs. Each also asks the API server about its own callers.
func Rights(programs []string) (all []metav1.Object) {
	reviews := rules{
		rule("authentication.k8s.io", "tokenreviews", "create"), rule("authorization.k8s.io", "subjectaccessreviews", "create"),
	}
	account := func(name string) rbacv1.Subject {
		return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: InfraNamespace, Name: name}
	}
	accounts := accountRights()
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		all = append(all, grant("hangar:"+name, "", account(name), accounts[name])...)
	}
	// The controller that binds this role in each project has to hold it.
	all = append(all, grant("system:deployer", "", account("default-rolebindings-controller"), rules{
		rule("core", "replicationcontrollers", read+" update patch delete"),
		rule("core", "replicationcontrollers/scale", "get update"),
		rule("core", "pods", read+" create"), rule("core", "pods/log", "get"), rule("core", "events", "list create"),
		rule("core image.openshift.io", "imagestreamtags imagetags", "create update"),
	})...)
	all = append(all,
		grant("system:openshift:useroauthaccesstoken-manager", "",
			rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:authenticated:oauth"},
			rules{rule("oauth.openshift.io", "useroauthaccesstokens", read+" delete")})...)
	byProgram := programRights()
	for _, program := range programs {
		own := byProgram[program]
		own[""] = append(own[""], reviews...)
		for _, namespace := range slices.Sorted(maps.Keys(own)) {
			all = append(all,
				grant("hangar:"+program, namespace,
					rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: User(program)}, own[namespace])...)
		}
	}
	return all
}
