package validation

import (
	"regexp"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// A reservation keeps some flags out of extraArgs.
type reservation struct {
	flags *regexp.Regexp
	// cause and fix are for the user who set one.
	cause, fix string
}

const (
	causeWiring = "Hangar needs this flag to wire or guard the control plane"
	causePath   = "the flag names a file of the management side"
)

func reserve(flags, cause, fix string) reservation {
	return reservation{flags: regexp.MustCompile("^(" + flags + ")$"), cause: cause, fix: fix}
}

// useField reserves flags that a field of the spec stands for.
func useField(flags, field string) reservation { return reserve(flags, causeWiring, "use "+field) }

// The first reservation that matches counts.
var (
	etcdReservations = []reservation{
		useField(`restore|force-new-cluster`, "spec.hangar.restoreFrom"),
		useField(`join.*|(initial|discovery)-.*`, "spec.controllerAvailabilityPolicy"),
		useField(`(data|wal)-dir`, "spec.etcd.managed.storage"),
		useField(`auto-tls|(listen|advertise|peer|client)-.*|(cert|key|trusted-ca)-file`,
			"spec.etcd.unmanaged, with an etcd of your own"),
		reserve(`name|health-address|dry-run|cors|host-whitelist|log-outputs|v2-deprecation|.*distributed-tracing.*`,
			causeWiring, "remove it"),
		reserve(`auth-token|.*-file`, causePath, "remove it"),
	}
	schedulerReservations = []reservation{useField(`config`, "spec.hangar.scheduler.config")}
	// With another audience than the API server's, every token is refused.
	oauthReservations      = []reservation{useField(`api-audiences`, "the extraArgs of kube-apiserver")}
	kubernetesReservations = []reservation{
		reserve(`feature-gates`, "feature gates are set for all components together", "use spec.hangar.featureGates"),
		useField(`audit-policy-file`, "spec.hangar.apiServer.auditPolicy"),
		useField(`audit-(log-path|webhook-config-file)`, "spec.auditWebhook"),
		useField(`admission-control-config-file`, "spec.hangar.apiServer.admissionConfig"),
		useField(`admission-control`, "the flags enable-admission-plugins and disable-admission-plugins"),
		useField(`service-account-issuer`, "spec.hangar.apiServer.additionalIssuers, or spec.issuerURL for a new cluster"),
		useField(`service-account-(.*key-file|signing-endpoint)`, "spec.serviceAccountSigningKey"),
		useField(`authentication-(config|token-webhook-config-file)|oidc-ca-file|token-auth-file`,
			"spec.configuration.authentication.oidcProviders"),
		useField(`client-ca-file`, "spec.configuration.apiServer.clientCA"),
		useField(`tls-(cert-file|private-key-file|sni-cert-key)`, "spec.configuration.apiServer.servingCerts"),
		useField(`encryption-provider-config.*`, "spec.secretEncryption"),
		useField(`etcd-(servers|servers-overrides|cafile|certfile|keyfile)`, "spec.etcd.unmanaged"),
		useField(`service-cluster-ip-range`, "spec.networking.serviceNetwork"),
		useField(`cluster-cidr`, "spec.networking.clusterNetwork"),
		useField(`advertise-address|endpoint-reconciler-type`, "spec.networking.apiServer.advertiseAddress"),
		useField(`bind-address|secure-port|listen|external-hostname`, "spec.services"),
		useField(`egress-selector-config-file`, "spec.hangar.egress"),
		useField(`emulated-version`, "spec.release.image"),
		reserve(`anonymous-auth|authorization-(mode|config|kubeconfig|always-allow-paths)|authentication-(kubeconfig|skip-lookup)|`+
			`service-account-lookup|requestheader-.*|aggregator-reject-forwarding-redirect|`+
			`config|openshift-config|kubeconfig|master|namespace|root-ca-file|cluster-signing-.*-file|proxy-client-.*-file|`+
			`kubelet-(client-.*|certificate-authority)|peer-advertise-.*|permit-(address|port)-sharing|help|version`,
			causeWiring, "remove it"),
		reserve(`enable-logs-handler`, "the flag would serve the logs of the management side", "remove it"),
		reserve(`.*-(file|dir|path|config|manifest)|.*-filepath-.*|files|write-config-to`, causePath, "remove it"),
	}
)

// reservationOf returns the one that a component's flag falls under, or nil.
func reservationOf(component, flag string) *reservation {
	lists := [][]reservation{kubernetesReservations}
	switch {
	case component == v1beta1.Etcd:
		lists = [][]reservation{etcdReservations}
	case component == v1beta1.KubeScheduler:
		lists = [][]reservation{schedulerReservations, kubernetesReservations}
	case component == v1beta1.OAuthAPIServer:
		lists = [][]reservation{oauthReservations, kubernetesReservations}
	case flag == "runtime-config": // a list of APIs, which only looks like the name of a file
		return nil
	}
	for _, list := range lists {
		for i := range list {
			if list[i].flags.MatchString(flag) {
				return &list[i]
			}
		}
	}
	return nil
}

// ReservedFlag reports whether extraArgs may not set a flag, because it says where a component listens, where its data
// and keys are or who may call it, or because it names a file.
func ReservedFlag(component, flag string) bool { return reservationOf(component, flag) != nil }
