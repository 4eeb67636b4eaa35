package validation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release"
)

// honoured lists the fields of the spec that Hangar acts on, with all that lies below them. Any other
// field that is set is reported, so a new field can never be dropped in silence.
func honoured() []string {
	return []string{
		"release", "clusterID", "infraID", "platform.type", "kubeAPIServerDNSName", "dns.baseDomain", "dns.baseDomainPrefix",
		"networking.clusterNetwork", "networking.serviceNetwork", "networking.machineNetwork", "networking.allocateNodeCIDRs",
		"networking.networkType", "networking.apiServer.port", "networking.apiServer.advertiseAddress",
		"networking.apiServer.allowedCIDRBlocks",
		"etcd.managementType", "etcd.managed.storage.type", "etcd.managed.storage.persistentVolume.size",
		"etcd.managed.storage.restoreSnapshotURL", "etcd.unmanaged",
		"services", "pullSecret", "issuerURL", "serviceAccountSigningKey", "auditWebhook", "imageContentSources",
		"additionalTrustBundle", "secretEncryption.type", "secretEncryption.aescbc", "pausedUntil",
		"hangar.featureGates", "hangar.capabilities", "hangar.upgrade", "hangar.backup", "hangar.restoreFrom",
		"hangar.deletionPolicy", "hangar.ttl",
		"hangar.power", "hangar.sleepAfter", "hangar.certificates", "hangar.rotate", "hangar.components",
		"hangar.apiServer", "hangar.scheduler", "hangar.egress", "hangar.encapsulation", "autoscaling",
		"sshKey", "configuration.proxy.httpProxy", "configuration.proxy.httpsProxy", "configuration.proxy.noProxy",
		"configuration.proxy.trustedCA",
		"channel", "capabilities", "configuration.featureGate.featureSet",
		"configuration.apiServer.servingCerts", "configuration.apiServer.clientCA", "configuration.apiServer.audit",
		"configuration.apiServer.additionalCORSAllowedOrigins", "configuration.apiServer.tlsSecurityProfile",
		"configuration.authentication.oidcProviders",
	}
}

// harmless has the values that ask for nothing but what Hangar does anyway.
func harmless() map[string]string {
	return map[string]string{
		"controllerAvailabilityPolicy":            string(v1beta1.SingleReplica),
		"infrastructureAvailabilityPolicy":        string(v1beta1.SingleReplica),
		"olmCatalogPlacement":                     "management",
		"configuration.authentication.type":       v1beta1.AuthenticationOIDC,
		"configuration.apiServer.encryption.type": "aescbc",
	}
}

// ignoredFields lists the fields and annotations that are set and that Hangar does not act on.
// A release that is not known yet is taken for plain Kubernetes.
func ignoredFields(hc *v1beta1.HostedCluster, pinned v1beta1.PinnedRelease, env Environment) []string {
	can := env.Runtime
	distribution := distro.Of(pinned)
	oauth := distribution.UsesOAuth(&hc.Spec.ClusterSettings)
	acted := append(honoured(), distribution.Fields(&hc.Spec)...)
	if pinned.Has(v1beta1.OLMProgram) {
		acted = append(acted, "olmCatalogPlacement")
	}
	if own := env.Platforms[hc.Spec.Platform.Type]; own != nil {
		acted = append(acted, own.ClusterFields(&hc.Spec)...)
	}
	if clusterspec.KMSKey(&hc.Spec.ClusterSettings).ARN != "" {
		const kms = "secretEncryption.kms."
		acted = append(acted, kms+"provider", kms+"aws.region", kms+"aws.activeKey", kms+"aws.auth")
	}
	if can.MaxReplicas > 1 {
		acted = append(acted, "controllerAvailabilityPolicy")
	}
	if can.Scheduling {
		acted = append(acted, "nodeSelector", "tolerations", "labels", "etcd.managed.storage.persistentVolume.storageClassName")
	}
	if clusterspec.CustomGates(&hc.Spec.ClusterSettings) != nil {
		acted = append(acted, "configuration.featureGate.customNoUpgrade")
	}
	var found []string
	for _, path := range unhonoured(hc.Spec, acted, harmless()) {
		if path == "controllerAvailabilityPolicy" {
			path += " (the local runtime runs one replica)"
		}
		found = append(found, "spec."+path)
	}
	for i, s := range hc.Spec.Services {
		if !published(s.Service) && (s.Service != v1beta1.OAuthServerService || !oauth) {
			found = append(found, fmt.Sprintf("spec.services[%d] (%s)", i, s.Service))
		}
	}
	for i, c := range hc.Spec.Hangar.Components {
		always := c.Name == v1beta1.Etcd || slices.Contains(release.ControlPlanePrograms(), c.Name)
		optional := pinned.Has(c.Name) && (oauth || !strings.HasPrefix(c.Name, "oauth-"))
		if !always && !optional {
			found = append(found, fmt.Sprintf("spec.hangar.components[%d] (the cluster runs no %s)", i, c.Name))
		} else if !c.Resources.Requests.Cpu().IsZero() && !can.Scheduling {
			found = append(found,
				fmt.Sprintf("spec.hangar.components[%d].resources.requests.cpu (the local runtime reserves no processor)", i))
		}
	}
	for i, p := range hc.Spec.OIDCProviders() {
		if len(p.OIDCClients) > 0 && (i > 0 || !distribution.Traits().ReadsOIDCClients) {
			found = append(found, fmt.Sprintf("spec.configuration.authentication.oidcProviders[%d].oidcClients", i))
		}
	}
	if profile, _ := clusterspec.TLSProfile(hc.Spec.APIServer().TLSSecurityProfile); len(profile.Unknown) > 0 {
		found = append(found,
			fmt.Sprintf("spec.configuration.apiServer.tlsSecurityProfile.custom.ciphers (%s)",
				strings.Join(profile.Unknown, " ")))
	}
	for _, key := range slices.Sorted(maps.Keys(hc.Annotations)) {
		domain, _, _ := strings.Cut(key, "/")
		if strings.HasSuffix(domain, v1beta1.GroupVersion.Group) && key != v1beta1.RestartDateAnnotation &&
			key != v1beta1.ForceUpgradeAnnotation {
			found = append(found, fmt.Sprintf("metadata.annotations[%s]", key))
		}
	}
	return found
}

// setFields names each ignored part of a JSON value by its shortest path.
func setFields(path string, value any, acted []string, harmless map[string]string) (found []string) {
	if slices.Contains(acted, path) {
		return nil
	}
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			found = append(found, setFields(strings.TrimPrefix(path+"."+key, "."), v[key], acted, harmless)...)
		}
		below := func(p string) bool { return path == "" || strings.HasPrefix(p, path+".") }
		// An empty selector selects everything. Any other empty object asks for nothing.
		if len(found) == 0 && strings.HasSuffix(path, "Selector") {
			break
		}
		if len(found) == 0 || slices.ContainsFunc(acted, below) {
			return found
		}
	case []any:
		if len(v) == 0 {
			return nil
		}
	case string:
		if v == "" || v == harmless[path] {
			return nil
		}
	case nil:
		return nil
	}
	return []string{path}
}

func published(service v1beta1.ServiceType) bool {
	return service == v1beta1.APIServerService || service == v1beta1.KonnectivityService || service == v1beta1.IgnitionService
}

// ignoredPoolFields is ignoredFields for a NodePool.
func ignoredPoolFields(spec *v1beta1.NodePoolSpec, platforms platform.Platforms) (found []string) {
	acted := []string{
		"clusterName", "release", "platform.type", "replicas", "autoScaling.min", "config", "nodeDrainTimeout",
		"nodeLabels", "taints", "pausedUntil", "arch",
		// The schema gives every pool the block replace, asked for or not.
		"management.upgradeType", "management.inPlace", "management.replace",
	}
	if own := platforms[spec.Platform.Type]; own != nil {
		acted = append(acted, own.PoolFields()...)
	}
	if platforms.Provisioner(spec.Platform.Type) != nil {
		acted = append(acted, "autoScaling", "management.autoRepair", "hangar.joinTimeout", "hangar.unhealthyTimeout")
	}
	for _, path := range unhonoured(spec, acted, nil) {
		found = append(found, "spec."+path)
	}
	return found
}

func unhonoured(spec any, acted []string, harmless map[string]string) []string {
	var value any
	data, _ := json.Marshal(spec) // an API type, which came from JSON
	_ = json.Unmarshal(data, &value)
	return setFields("", value, acted, harmless)
}
