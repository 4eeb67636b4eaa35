package payload

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// fitAddOns gives the add-ons' manifests what only the cluster knows. A malformed one is refused when it is applied.
func fitAddOns(all manifests.Manifests, target Target) {
	for _, m := range all {
		switch m.ID() {
		case manifests.ID{Kind: "Service", Namespace: metav1.NamespaceSystem, Name: addons.DNSService}:
			if given, _, _ := unstructured.NestedString(m.Object, "spec", "clusterIP"); given == "" {
				_ = unstructured.SetNestedField(m.Object, target.Networks.DNS().String(), "spec", "clusterIP")
			}
		case manifests.ID{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}:
			// With another pod network the range may be another too.
			config, _, _ := unstructured.NestedString(m.Object, "data", "config.yaml")
			if target.Builtin != "" && slices.Contains(target.Selector.Capabilities, addons.PodNetwork) {
				config += fmt.Sprintf("clusterCIDR: %q\n", cidrs.Join(target.Networks.Pods))
				_ = unstructured.SetNestedField(m.Object, config, "data", "config.yaml")
			}
		case metricsServer():
			_ = unstructured.SetNestedField(m.Object, target.KubeletCA,
				"spec", "template", "metadata", "annotations", addons.KubeletCAAnnotation)
		}
	}
}

func metricsServer() manifests.ID {
	return manifests.ID{Group: appsv1.GroupName, Kind: "Deployment", Namespace: metav1.NamespaceSystem, Name: addons.MetricsServerName}
}

// lacksItsServer is true of the metrics API while no pod serves it. An API that is registered and does not answer keeps
// every namespace from being deleted.
func (s *session) lacksItsServer(m manifests.Manifest) bool {
	if m.GetKind() != "APIService" || !slices.Contains(m.Capabilities(), addons.MetricsServer) {
		return false
	}
	server := s.applier.last(metricsServer())
	return server == nil || server.status.AvailableReplicas == 0
}

// ensure carries out a manifest, or takes its object away while that would do harm.
func (s *session) ensure(ctx context.Context, m manifests.Manifest) (*observed, error) {
	if s.lacksItsServer(m) {
		s.applier.forget(m.ID())
		return nil, s.pruneOne(ctx, m.ID(), nil)
	}
	return s.applier.ensure(ctx, m)
}
