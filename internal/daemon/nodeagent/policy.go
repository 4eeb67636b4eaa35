package nodeagent

import (
	"context"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/netpolicy"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// closeUntilKnown isolates the pods of a machine that has just booted, until the agent has read the policies. Pods
// that run already keep the rules that they have.
func (a *agent) closeUntilKnown(s ignition.Settings) {
	if len(s.PodNetwork) == 0 {
		_ = netpolicy.Remove() // a node that never had rules may lack nftables
		return
	}
	if a.disk.exists(leaseDir) {
		return
	}
	closed := netpolicy.Closed(s.PodNetwork)
	if err := netpolicy.Apply(netpolicy.Rules{Ingress: closed, Egress: closed}); err != nil {
		a.log.Error("NetworkPolicies are not enforced", "error", err)
	}
}

// A policyWatcher has what a node's rules are made of. It watches the pods only once the cluster has a policy.
type policyWatcher struct {
	api        kubernetes.Interface
	changed    async.Signal
	own        func() []*corev1.Node
	policies   func() []*networkingv1.NetworkPolicy
	namespaces func() []*corev1.Namespace
	pods       func() []*corev1.Pod
}

// keepPolicies enforces the NetworkPolicies, and keeps pods from a cloud's metadata, until ctx ends.
func (a *agent) keepPolicies(ctx context.Context, api kubernetes.Interface, name string, s ignition.Settings, r containerRuntime) {
	const (
		// A firewall that is reloaded takes the rules with it unannounced.
		resync = time.Minute
		// pace bounds the work of a busy cluster, and is how often the runtime is asked about a pod that starts.
		pace = 100 * time.Millisecond
	)
	w := &policyWatcher{api: api, changed: async.NewSignal()}
	w.own = watchNodes(ctx, api, name, w.changed)
	w.policies = watch(ctx, everywhere(api.NetworkingV1().RESTClient(), "networkpolicies"), &networkingv1.NetworkPolicy{},
		func(policy *networkingv1.NetworkPolicy) { policy.Annotations = nil }, w.changed)
	var applied netpolicy.Rules
	var due time.Time
	for {
		cluster := w.cluster(ctx, name)
		starting := addStartingAddresses(ctx, cluster, r)
		if ctx.Err() != nil {
			return // the lists may be incomplete
		}
		if rules := rulesFor(cluster, w.own(), s); !reflect.DeepEqual(rules, applied) || !time.Now().Before(due) {
			applied, due = rules, time.Now().Add(resync)
			if err := netpolicy.Apply(rules); err != nil {
				a.log.Error("NetworkPolicies are not enforced as they stand", "error", err)
				due = time.Now().Add(5 * time.Second)
			}
		}
		time.Sleep(pace)
		pause := time.Until(due)
		if starting {
			pause = min(pause, 4*pace)
		}
		select {
		case <-ctx.Done():
		case <-w.changed:
		case <-time.After(pause):
		}
	}
}

func (w *policyWatcher) cluster(ctx context.Context, node string) netpolicy.Cluster {
	cluster := netpolicy.Cluster{Node: node, Policies: w.policies()}
	for _, own := range w.own() {
		cluster.PodRanges = podRanges(own)
	}
	if len(cluster.Policies) == 0 {
		return cluster
	}
	if w.pods == nil {
		core := w.api.CoreV1().RESTClient()
		w.namespaces = watch(ctx, everywhere(core, "namespaces"), &corev1.Namespace{}, func(*corev1.Namespace) {}, w.changed)
		w.pods = watch(ctx, everywhere(core, "pods"), &corev1.Pod{}, trimPod, w.changed)
	}
	cluster.Namespaces, cluster.Pods = w.namespaces(), w.pods()
	return cluster
}

// trimPod leaves what policies are about.
func trimPod(pod *corev1.Pod) {
	var ports []corev1.ContainerPort
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		ports = append(ports, container.Ports...)
	}
	pod.ObjectMeta = metav1.ObjectMeta{
		Namespace:       pod.Namespace,
		Name:            pod.Name,
		UID:             pod.UID,
		ResourceVersion: pod.ResourceVersion,
		Labels:          pod.Labels,
	}
	pod.Spec = corev1.PodSpec{
		NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork, Containers: []corev1.Container{{Ports: ports}},
	}
	pod.Status = corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs}
}

// addStartingAddresses asks the runtime about the node's pods that show no address yet. The kubelet reports one only
// after the pod's containers have started, which may take the network. It reports whether any is still without.
func addStartingAddresses(ctx context.Context, cluster netpolicy.Cluster, r containerRuntime) (starting bool) {
	for i, pod := range cluster.Pods {
		if pod.Spec.NodeName != cluster.Node || !netpolicy.HasOwnAddress(pod) || len(pod.Status.PodIPs) > 0 {
			continue
		}
		pod = pod.DeepCopy()
		pod.Status.PodIPs, _ = r.podAddresses(ctx, pod.UID) // the kubelet's report will do
		cluster.Pods[i] = pod
		starting = starting || len(pod.Status.PodIPs) == 0
	}
	return starting
}

func rulesFor(cluster netpolicy.Cluster, own []*corev1.Node, s ignition.Settings) netpolicy.Rules {
	rules := netpolicy.Rules{
		Ingress:   netpolicy.Compile(cluster, networkingv1.PolicyTypeIngress),
		Egress:    netpolicy.Compile(cluster, networkingv1.PolicyTypeEgress),
		Blocked:   netpolicy.MetadataAddresses(),
		PodRanges: s.PodNetwork,
	}
	if len(own) > 0 && own[0].Labels[v1beta1.PodMetadataLabel] == "true" {
		rules.Blocked = nil
	}
	for _, forward := range s.Forwards {
		rules.ControlPlane = append(rules.ControlPlane, forward.Listen.Addr())
	}
	return rules
}
