package payload

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/release"
)

// foundation lists, in order, what every other manifest may count on, and what workers need whatever the release.
func foundation(target Target) []any {
	return slices.Concat(
		[]any{
			binding("hangar:kube-apiserver", "system:kubelet-api-admin", rbacv1.UserKind, pki.APIServerUser),
			binding("hangar:node-bootstrapper", "system:node-bootstrapper", rbacv1.GroupKind, csrapprover.BootstrapGroup),
			clusterConfigMap(target.Networks),
		},
		konnectivityServerRBAC(),
		networkPolicyRBAC(slices.Contains(target.Selector.Capabilities, addons.PodNetwork)),
		apiEndpoints(target.Networks),
		olmFoundation(target.OLM),
	)
}

func coreKind(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func rbacKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{TypeMeta: coreKind("Namespace"), ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// binding gives a user or a group a ClusterRole.
func binding(name, role, kind, subject string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		TypeMeta:   rbacKind("ClusterRoleBinding"),
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: kind, Name: subject}},
	}
}

func clusterConfigMap(nets clusterspec.Networks) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   coreKind("ConfigMap"),
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: addons.ClusterConfigMap},
		Data: map[string]string{
			addons.AdvertisedAddress: nets.Advertised.Addr().String(),
			addons.AdvertisedPort:    fmt.Sprint(nets.Advertised.Port()),
			addons.TunnelPort:        fmt.Sprint(nets.Tunnel().Port()),
			addons.ClusterCIDR:       cidrs.Join(nets.Pods),
			addons.ServiceCIDR:       cidrs.Join(nets.Services),
		},
	}
}

// clusterInfo tells anyone where the cluster is and which CAs it has, as in a cluster of kubeadm's. It is no part of the
// foundation, since nothing is to wait for it.
func clusterInfo(target Target) []metav1.Object {
	if target.Published == "" {
		return nil
	}
	kubeconfig, _ := yaml.Marshal(clientcmdv1.Config{ // it is plain data
		APIVersion: "v1",
		Kind:       "Config",
		Clusters: []clientcmdv1.NamedCluster{{
			Cluster: clientcmdv1.Cluster{Server: target.Published, CertificateAuthorityData: []byte(target.PublishedCA)},
		}},
	})
	reader := metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "hangar:cluster-info"}
	return []metav1.Object{
		&corev1.ConfigMap{
			TypeMeta:   coreKind("ConfigMap"),
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: bootstrapapi.ConfigMapClusterInfo},
			Data:       map[string]string{bootstrapapi.KubeConfigKey: string(kubeconfig)},
		},
		&rbacv1.Role{TypeMeta: rbacKind("Role"), ObjectMeta: reader, Rules: []rbacv1.PolicyRule{{
			APIGroups:     []string{corev1.GroupName},
			Resources:     []string{"configmaps"},
			ResourceNames: []string{bootstrapapi.ConfigMapClusterInfo},
			Verbs:         []string{"get"},
		}}},
		&rbacv1.RoleBinding{
			TypeMeta:   rbacKind("RoleBinding"),
			ObjectMeta: reader,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: reader.Name},
			Subjects: []rbacv1.Subject{
				{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: user.AllAuthenticated},
				{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: user.AllUnauthenticated},
			},
		},
	}
}

// konnectivityServerRBAC lets the server review its agents' tokens, keep its Lease, and see how many agents to expect.
func konnectivityServerRBAC() []any {
	const name = "hangar:konnectivity-server"
	reviewer := binding(name, "system:auth-delegator", rbacv1.UserKind, pki.KonnectivityUser)
	object := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
	return []any{
		reviewer,
		&rbacv1.Role{TypeMeta: rbacKind("Role"), ObjectMeta: object, Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{coordinationv1.GroupName},
			Resources: []string{"leases"},
			Verbs:     []string{"get", "list", "create", "update", "delete"},
		}, {
			APIGroups:     []string{appsv1.GroupName},
			Resources:     []string{"daemonsets"},
			ResourceNames: []string{addons.KonnectivityAgentName},
			Verbs:         []string{"get"},
		}}},
		&rbacv1.RoleBinding{
			TypeMeta:   rbacKind("RoleBinding"),
			ObjectMeta: object,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
			Subjects:   reviewer.Subjects,
		},
	}
}

// networkPolicyRBAC lets each node's agent read what its rules are made of. It is no manifest of the add-on, because a
// release has those as they were when it was built, and the agent is always the running binary's.
func networkPolicyRBAC(hasPodNetwork bool) []any {
	if !hasPodNetwork {
		return nil
	}
	const name = "hangar:network-policy"
	follow := []string{"list", "watch"}
	return []any{
		&rbacv1.ClusterRole{TypeMeta: rbacKind("ClusterRole"), ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{corev1.GroupName}, Resources: []string{"namespaces", "pods"}, Verbs: follow},
			{APIGroups: []string{networkingv1.GroupName}, Resources: []string{"networkpolicies"}, Verbs: follow},
		}},
		binding(name, name, rbacv1.GroupKind, user.NodesGroup),
	}
}

// apiEndpoints lead the kubernetes Service to the address at which each node's agent listens.
//
//nolint:staticcheck // tools that came before EndpointSlice still read Endpoints
func apiEndpoints(nets clusterspec.Networks) []any {
	const service = "kubernetes"
	address := nets.Advertised.Addr().String()
	port := int32(nets.Advertised.Port())
	family := discoveryv1.AddressTypeIPv6
	if nets.Advertised.Addr().Is4() {
		family = discoveryv1.AddressTypeIPv4
	}
	labelled := func(key, value string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: service, Labels: map[string]string{key: value}}
	}
	return []any{
		&corev1.Endpoints{
			TypeMeta:   coreKind("Endpoints"),
			ObjectMeta: labelled(discoveryv1.LabelSkipMirror, "true"),
			Subsets: []corev1.EndpointSubset{{
				Addresses: []corev1.EndpointAddress{{IP: address}},
				Ports:     []corev1.EndpointPort{{Name: "https", Port: port, Protocol: corev1.ProtocolTCP}},
			}},
		},
		&discoveryv1.EndpointSlice{
			TypeMeta:    metav1.TypeMeta{APIVersion: discoveryv1.SchemeGroupVersion.String(), Kind: "EndpointSlice"},
			ObjectMeta:  labelled(discoveryv1.LabelServiceName, service),
			AddressType: family,
			Endpoints: []discoveryv1.Endpoint{{
				Addresses:  []string{address},
				Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
			}},
			Ports: []discoveryv1.EndpointPort{{Name: new("https"), Port: &port, Protocol: new(corev1.ProtocolTCP)}},
		},
	}
}

// olmFoundation gives a control plane's OLM its rights. OLM takes any cluster with a ClusterVersion for OpenShift,
// and then does nothing until it can list two more kinds of that group.
func olmFoundation(hosted bool) []any {
	if !hosted {
		return nil
	}
	return []any{
		schemalessCRD("Proxy", "proxies"),
		schemalessCRD("APIServer", "apiservers"),
		binding(release.OLMUser, "cluster-admin", rbacv1.UserKind, release.OLMUser),
	}
}
