package guest

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/distro/openshift"
)

// olmFoundation gives a control plane's OLM its rights. OLM takes any cluster with a ClusterVersion for OpenShift,
// and then does nothing until it can list two more kinds of that group.
func olmFoundation(hosted bool) []any {
	if !hosted {
		return nil
	}
	return []any{standIn("Proxy", "proxies"), standIn("APIServer", "apiservers"), addons.Binding(openshift.OLMUser, "cluster-admin", rbacv1.UserKind, openshift.OLMUser)}
}

// AwaitOLM returns once a cluster serves OLM's APIs, and lets the caller read them.
func AwaitOLM(ctx context.Context, config *rest.Config) error {
	var checks []check
	for _, resource := range openshift.OLMResources() {
		checks = append(checks, check{path: "/apis/operators.coreos.com/" + resource + "?limit=1"})
	}
	return await(ctx, config, checks...)
}
