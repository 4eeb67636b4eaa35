package kube

import (
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestManagementRangesAreThoseThatPassForPublic(t *testing.T) {
	api := fake.NewClientBuilder().WithObjects(
		&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "one"},
			Spec:       corev1.NodeSpec{PodCIDRs: []string{"10.244.0.0/24", "2001:db8:1::/64"}},
			Status: corev1.NodeStatus{
				Addresses: []corev1.NodeAddress{{Address: "one"}, {Address: "10.0.0.1"}, {Address: "203.0.113.1"}},
			},
		},
		&networkingv1.ServiceCIDR{
			ObjectMeta: metav1.ObjectMeta{Name: "kubernetes"},
			Spec:       networkingv1.ServiceCIDRSpec{CIDRs: []string{"198.51.100.0/24"}},
		},
	).Build()
	ranges, err := listManagement(t.Context(), api, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")})
	const want = "[192.0.2.0/24 198.51.100.0/24 203.0.113.1/32 2001:db8:1::/64]"
	if fmt.Sprint(ranges) != want || err != nil {
		t.Errorf("got %v and %v, want %s", ranges, err, want)
	}
}
