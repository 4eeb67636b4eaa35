package addons

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DNSService is the Service in kube-system that gets the address at which kubelets look for names.
const DNSService = "kube-dns"

const corefile = `.:5353 {
    errors
    health :8080 {
        lameduck 5s
    }
    ready :8181
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    prometheus :9153
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
}
`

// coreDNS answers for the names of Services and pods.
func coreDNS() []object {
	const name, role = "coredns", "hangar:coredns"
	port := func(name string, protocol corev1.Protocol, outer, inner int32) corev1.ServicePort {
		return corev1.ServicePort{Name: name, Protocol: protocol, Port: outer, TargetPort: intstr.FromInt32(inner)}
	}
	read := []string{"list", "watch"}
	return []object{
		serviceAccount(name),
		ClusterRole(role,
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"endpoints", "namespaces", "pods", "services"}, Verbs: read},
			rbacv1.PolicyRule{APIGroups: []string{discoveryv1.GroupName}, Resources: []string{"endpointslices"}, Verbs: read}),
		Binding(role, role, rbacv1.ServiceAccountKind, name),
		settings(name, "Corefile", corefile),
		&corev1.Service{TypeMeta: coreKind("Service"), ObjectMeta: named(DNSService), Spec: corev1.ServiceSpec{
			Selector: map[string]string{"k8s-app": DNSService},
			Ports:    []corev1.ServicePort{port("dns", corev1.ProtocolUDP, 53, 5353), port("dns-tcp", corev1.ProtocolTCP, 53, 5353), port("metrics", corev1.ProtocolTCP, 9153, 9153)},
		}},
		onEveryNode(name, DNSService, corev1.PodSpec{
			DNSPolicy: corev1.DNSDefault,
			Volumes:   []corev1.Volume{configMapVolume(name)},
			Containers: []corev1.Container{{
				Name: name, Image: image(name), Args: []string{"-conf", "/etc/coredns/Corefile"},
				Env:          directAPI(),
				VolumeMounts: []corev1.VolumeMount{{Name: name, MountPath: "/etc/coredns"}},
				Resources:    requests("20m", "40Mi"),
				// The project's program has this capability as a file's, and does not start without it.
				SecurityContext: unprivileged("NET_BIND_SERVICE"),
				ReadinessProbe:  probe("", 8181, "/ready", 2),
				LivenessProbe:   probe("", 8080, "/health", 30),
			}},
		}),
	}
}
