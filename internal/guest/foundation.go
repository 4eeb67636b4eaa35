package guest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/guest/csrapprover"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// workersFoundation is what workers need of a cluster whatever its release.
func workersFoundation(nets resolve.Networks) []any {
	const service = "kubernetes"
	address, port, family := nets.Advertised.Addr().String(), int32(nets.Advertised.Port()), discoveryv1.AddressTypeIPv6
	if nets.Advertised.Addr().Is4() {
		family = discoveryv1.AddressTypeIPv4
	}
	return []any{
		addons.Binding("hangar:kube-apiserver", "system:kubelet-api-admin", rbacv1.UserKind, pki.APIServerUser),
		addons.Binding("hangar:konnectivity-server", "system:auth-delegator", rbacv1.UserKind, pki.KonnectivityUser),
		addons.Binding("hangar:node-bootstrapper", "system:node-bootstrapper", rbacv1.GroupKind, csrapprover.BootstrapGroup),
		&corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: addons.Facts},
			Data: map[string]string{
				addons.AdvertisedAddress: address, addons.AdvertisedPort: fmt.Sprint(port), addons.TunnelPort: fmt.Sprint(nets.Tunnel().Port()),
				addons.ClusterCIDR: resolve.JoinPrefixes(nets.Pods), addons.ServiceCIDR: resolve.JoinPrefixes(nets.Services),
			},
		},
		// Each node's agent listens at this address.
		&corev1.Endpoints{ //nolint:staticcheck // tools that came before EndpointSlice still look here
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Endpoints"},
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: service, Labels: map[string]string{discoveryv1.LabelSkipMirror: "true"}},
			Subsets:    []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: address}}, Ports: []corev1.EndpointPort{{Name: "https", Port: port, Protocol: corev1.ProtocolTCP}}}}, //nolint:staticcheck // as above
		},
		&discoveryv1.EndpointSlice{
			TypeMeta:    metav1.TypeMeta{APIVersion: discoveryv1.SchemeGroupVersion.String(), Kind: "EndpointSlice"},
			ObjectMeta:  metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
			AddressType: family,
			Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
			Ports:       []discoveryv1.EndpointPort{{Name: new("https"), Port: &port, Protocol: new(corev1.ProtocolTCP)}},
		},
	}
}

// placeDNS gives the DNS Service, unless its manifest names one, the address that kubelets are told.
func placeDNS(all manifests.Manifests, nets resolve.Networks) {
	for _, m := range all {
		if m.ID() != (manifests.ID{Kind: "Service", Namespace: metav1.NamespaceSystem, Name: addons.DNSService}) {
			continue
		}
		if given, _, _ := unstructured.NestedString(m.Object, "spec", "clusterIP"); given == "" {
			_ = unstructured.SetNestedField(m.Object, nets.DNS().String(), "spec", "clusterIP") // a malformed spec is refused when applied
		}
	}
}
