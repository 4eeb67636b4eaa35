package addons

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// podNetwork lets each node's agent see the other nodes, to whose pods it makes routes.
func podNetwork() []object {
	const name = "hangar:pod-network"
	return []object{
		ClusterRole(name, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list", "watch"}}),
		Binding(name, name, rbacv1.GroupKind, "system:nodes"),
	}
}

const kubeProxyConfig = `apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: iptables
`

// kubeProxy makes Services reachable.
func kubeProxy() []object {
	const name, lock = "kube-proxy", "/run/xtables.lock"
	return []object{
		serviceAccount(name),
		Binding("hangar:"+name, "system:node-proxier", rbacv1.ServiceAccountKind, name),
		settings(name, "config.yaml", kubeProxyConfig),
		onEveryNode(name, name, corev1.PodSpec{
			HostNetwork: true,
			Volumes: []corev1.Volume{
				configMapVolume(name),
				{Name: "lock", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: lock, Type: new(corev1.HostPathFileOrCreate)}}},
			},
			Containers: []corev1.Container{{
				Name: name, Image: image(name),
				Command:         []string{"/usr/local/bin/kube-proxy", "--config=/etc/kube-proxy/config.yaml", "--hostname-override=$(NODE_NAME)"},
				Env:             append(directAPI(), podField("NODE_NAME", "spec.nodeName")),
				VolumeMounts:    []corev1.VolumeMount{{Name: name, MountPath: "/etc/kube-proxy"}, {Name: "lock", MountPath: lock}},
				Resources:       requests("10m", "30Mi"),
				SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
			}},
		}),
	}
}
