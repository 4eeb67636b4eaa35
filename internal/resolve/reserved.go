package resolve

import (
	"regexp"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

var (
	reservedEtcdFlags = regexp.MustCompile(`^(name|data-dir|wal-dir|config-file|health-address|restore|join.*|force-new-cluster|auto-tls|cors|host-whitelist|log-outputs|` +
		`v2-deprecation|(listen|advertise|initial|discovery|peer|client)-.*|(cert|key|trusted-ca)-file)$`)
	reservedKubernetesFlags = regexp.MustCompile(`^(bind-address|secure-port|advertise-address|external-hostname|cert-dir|config|kubeconfig|master|` +
		`anonymous-auth|authorization-(mode|config|kubeconfig|always-allow-paths)|authentication-(kubeconfig|skip-lookup)|requestheader-.*|` +
		`tls-(cert-file|private-key-file|sni-cert-key)|(client|root)-ca-file|proxy-client-.*-file|kubelet-(client-.*|certificate-authority)|` +
		`etcd-(servers|servers-overrides|cafile|certfile|keyfile)|encryption-provider-config.*|audit-(log-path|policy-file|webhook-config-file)|` +
		`openshift-config|namespace|listen|authentication-token-webhook-config-file|service-account-(issuer|.*key-file)|cluster-signing-.*-file|service-cluster-ip-range|cluster-cidr|egress-selector-config-file|flex-volume-plugin-dir|emulated-version|help|version)$`)
)

// ReservedFlag reports whether extraArgs may not set a flag, because it says where a component
// listens, where its data and keys are, or who may call it.
func ReservedFlag(component, flag string) bool {
	if component == v1beta1.Etcd {
		return reservedEtcdFlags.MatchString(flag)
	}
	return reservedKubernetesFlags.MatchString(flag) || component == v1beta1.OAuthAPIServer && flag == "api-audiences"
}
