package plan

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// timerSlack saves an idle control plane two fifths of its processor time, most of which goes into waking up for
// hundreds of timers. A request wakes a process at once all the same.
const timerSlack = 10 * time.Millisecond

// resources asks for about what an idle component uses, unless the user says otherwise.
func resources(name string, own v1beta1.Resources) v1beta1.Resources {
	usual := map[string][2]string{
		v1beta1.Etcd: {"50m", "100Mi"}, v1beta1.KubeAPIServer: {"100m", "300Mi"}, v1beta1.KubeControllerManager: {"30m", "100Mi"},
		v1beta1.OLMOperator: {"10m", "60Mi"}, v1beta1.CatalogOperator: {"10m", "60Mi"},
		v1beta1.OpenShiftAPIServer: {"50m", "200Mi"}, v1beta1.OAuthAPIServer: {"20m", "80Mi"}, v1beta1.OpenShiftControllerManager: {"20m", "80Mi"}, v1beta1.ClusterPolicyController: {"10m", "60Mi"},
	}[name]
	own = *own.DeepCopy()
	for i, kind := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		request := resource.MustParse(cmp.Or(usual[i], []string{"10m", "40Mi"}[i]))
		if limit, limited := own.Limits[kind]; limited && limit.Cmp(request) < 0 {
			request = limit
		}
		if _, given := own.Requests[kind]; own.Requests == nil {
			own.Requests = corev1.ResourceList{kind: request}
		} else if !given {
			own.Requests[kind] = request
		}
	}
	return own
}
