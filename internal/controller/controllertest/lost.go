package controllertest

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/test/framework"
)

// ForceDelete removes the object past its finalizers, so that no controller sees it being deleted.
func (h Handle) ForceDelete(t testing.TB) {
	t.Helper()
	running := h.Env.Running()
	h.Env.Crash(t)
	framework.Check(t, h.TryPatch(t, "metadata: {finalizers: null}"))
	framework.Check(t, client.IgnoreNotFound(h.TryDelete(t)))
	if running {
		h.Env.Start(t)
	}
}

// Export returns the HostedCluster as a backup tool would create it again.
func (c Cluster) Export(t testing.TB) *v1beta1.HostedCluster {
	t.Helper()
	hc := c.Get(t)
	return &v1beta1.HostedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: hc.Namespace, Name: hc.Name, Labels: hc.Labels, Annotations: hc.Annotations},
		Spec:       hc.Spec,
	}
}
