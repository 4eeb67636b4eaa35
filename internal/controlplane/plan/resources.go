package plan

import (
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
	own = *own.DeepCopy()
	if own.Requests == nil {
		own.Requests = corev1.ResourceList{}
	}
	for kind, request := range idleUsage(name) {
		if limit, limited := own.Limits[kind]; limited && limit.Cmp(request) < 0 {
			request = limit
		}
		if _, given := own.Requests[kind]; !given {
			own.Requests[kind] = request
		}
	}
	return own
}

func idleUsage(name string) corev1.ResourceList {
	cpu, memory := "10m", "40Mi"
	switch name {
	case v1beta1.Etcd:
		cpu, memory = "50m", "100Mi"
	case v1beta1.KubeAPIServer:
		cpu, memory = "100m", "300Mi"
	case v1beta1.KubeControllerManager:
		cpu, memory = "30m", "100Mi"
	case v1beta1.OpenShiftAPIServer:
		cpu, memory = "50m", "200Mi"
	case v1beta1.OAuthAPIServer, v1beta1.OpenShiftControllerManager:
		cpu, memory = "20m", "80Mi"
	case v1beta1.OLMOperator, v1beta1.CatalogOperator, v1beta1.ClusterPolicyController, v1beta1.ClusterAutoscaler,
		v1beta1.CloudControllerManager:
		cpu, memory = "10m", "60Mi"
	}
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}
