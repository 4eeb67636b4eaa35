package addons

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The konnectivity server takes tokens of this ServiceAccount in kube-system, for this audience.
const (
	KonnectivityAgentName = "konnectivity-agent"
	KonnectivityAudience  = "system:konnectivity-server"
)

// konnectivityAgent opens the tunnel from each node. It needs no pod network, so a broken one can be looked into.
func konnectivityAgent() []object { return TunnelAgent(image(KonnectivityAgentName)) }

// TunnelAgent is that add-on from any image. The command is for one that does not start the agent by itself.
func TunnelAgent(image string, command ...string) []metav1.Object {
	const name = KonnectivityAgentName
	return []object{
		serviceAccount(name),
		onEveryNode(name, name, corev1.PodSpec{
			HostNetwork: true,
			Volumes: []corev1.Volume{{Name: "token", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
				{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: KonnectivityAudience, Path: "token"}},
			}}}}},
			Containers: []corev1.Container{{
				Name: name, Image: image, Command: command,
				Args: []string{
					"--proxy-server-host=$(SERVER_HOST)", "--proxy-server-port=$(SERVER_PORT)",
					"--ca-cert=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt", "--service-account-token-path=/var/run/konnectivity/token",
					"--agent-id=$(NODE_NAME)", "--agent-identifiers=host=$(NODE_IP)", "--health-server-host=127.0.0.1",
					"--keepalive-time=30s", "--sync-interval=1s", "--sync-interval-cap=3s", "--sync-forever=false",
				},
				Env: []corev1.EnvVar{
					fact("SERVER_HOST", AdvertisedAddress), fact("SERVER_PORT", TunnelPort), podField("NODE_NAME", "spec.nodeName"), podField("NODE_IP", "status.hostIP"),
				},
				VolumeMounts:    []corev1.VolumeMount{{Name: "token", MountPath: "/var/run/konnectivity"}},
				Resources:       requests("10m", "20Mi"),
				SecurityContext: unprivileged(),
				ReadinessProbe:  probe("127.0.0.1", 8093, "/readyz", 2),
			}},
			// The agent takes a first signal only as a warning.
			TerminationGracePeriodSeconds: new(int64(2)),
		}),
	}
}
