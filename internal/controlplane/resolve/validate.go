package resolve

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// Unsupported lists what Hangar cannot do, and cannot ignore without weakening security or losing data.
func Unsupported(spec *v1beta1.HostedClusterSpec) (found problem.List) {
	checkPlatform(spec.Platform.Type, "cluster", &found)
	if spec.FIPS {
		found.Add("spec.fips", "Hangar cannot promise FIPS mode", "create the cluster anew without fips")
	}
	if e := spec.SecretEncryption; e != nil && e.Type == "kms" {
		found.Add("spec.secretEncryption.type", "Hangar does not support KMS encryption", "use type aescbc")
	}
	const oneEtcd = "Hangar keeps all of a cluster's data in one etcd"
	if managed := spec.Etcd.Managed; managed != nil && len(managed.Shards) > 0 {
		found.Add("spec.etcd.managed.shards", oneEtcd, "remove the shards")
	}
	if unmanaged := spec.Etcd.Unmanaged; unmanaged != nil && len(unmanaged.Shards) > 0 {
		found.Add("spec.etcd.unmanaged.shards", oneEtcd, "remove the shards")
	}
	return found
}

// UnsupportedPool is Unsupported for a NodePool.
func UnsupportedPool(spec *v1beta1.NodePoolSpec) (found problem.List) {
	checkPlatform(spec.Platform.Type, "pool", &found)
	return found
}

func checkPlatform(platform v1beta1.PlatformType, what string, found *problem.List) {
	if platform != v1beta1.NonePlatform && platform != v1beta1.OpenStackPlatform {
		found.Add("spec.platform.type", fmt.Sprintf("Hangar does not support the platform %s", platform), "create the "+what+" anew with type None or OpenStack")
	}
}

// Validate lists the faults that the CRD's schema cannot see. The spec has had its defaults applied.
func Validate(spec *v1beta1.HostedClusterSpec) (found problem.List) {
	for _, check := range []func(*v1beta1.HostedClusterSpec, *problem.List){
		validateNetworks, validateServices, validateStorage, validateAPIServer, validateFeatureGates, validateComponents, validateMirrors,
		validateCapabilities, validateProxy, validatePlacement, validateAuthentication, validateOpenStack,
		validateEtcdEndpoints, validateAPIServerOptions,
	} {
		check(spec, &found)
	}
	return found
}

func validateServices(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	seen := map[v1beta1.ServiceType]bool{}
	for i, s := range spec.Services {
		field := fmt.Sprintf("spec.services[%d]", i)
		if seen[s.Service] {
			found.Add(field+".service", fmt.Sprintf("%s is listed twice", s.Service), "list each service once")
		}
		seen[s.Service] = true
		if published(s.Service) {
			checkStrategy(i, s, found)
		}
	}
}

func checkStrategy(i int, s v1beta1.ServicePublishingStrategyMapping, found *problem.List) {
	if t := s.Strategy.Type; t != v1beta1.NodePort && t != v1beta1.LoadBalancer && t != v1beta1.Route {
		found.Add(fmt.Sprintf("spec.services[%d].servicePublishingStrategy.type", i), fmt.Sprintf("%s cannot be published as %s", s.Service, t), "use LoadBalancer, NodePort or Route")
	}
}

func validateStorage(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	if size := EtcdVolume(&spec.ClusterSettings).Size; size.Cmp(resource.MustParse("16Mi")) < 0 {
		found.Add("spec.etcd.managed.storage.persistentVolume.size", size.String()+" is too small for etcd", "give it at least 16Mi; the default is 8Gi")
	}
}

// EtcdVolume returns the volume of a managed etcd, with its size filled in.
func EtcdVolume(spec *v1beta1.ClusterSettings) (volume v1beta1.EtcdVolumeSpec) {
	if m := spec.Etcd.Managed; m != nil && m.Storage.PersistentVolume != nil {
		volume = *m.Storage.PersistentVolume
	}
	if volume.Size == nil {
		volume.Size = new(resource.MustParse("8Gi"))
	}
	return volume
}

func validateAPIServer(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	const field = "spec.configuration.apiServer"
	config := spec.APIServer()
	for i, c := range config.ServingCerts.NamedCertificates {
		for j, name := range c.Names {
			nameField := fmt.Sprintf("%s.servingCerts.namedCertificates[%d].names[%d]", field, i, j)
			if !hostPattern.MatchString(name) {
				found.Add(nameField, fmt.Sprintf("%q is not a DNS name", name), "write it as in api.example.com or *.example.com")
			} else if isInternalName(name) {
				found.Add(nameField, name+" is "+internalNameCause, "list only DNS names that clients outside dial")
			}
		}
	}
	for i, origin := range config.AdditionalCORSAllowedOrigins {
		if _, err := regexp.Compile(origin); err != nil {
			found.Add(fmt.Sprintf("%s.additionalCORSAllowedOrigins[%d]", field, i), err.Error(), `write it as in //example\.com(:|$)`)
		}
	}
	if _, err := TLSProfile(config.TLSSecurityProfile); err != nil {
		found.Add(field+".tlsSecurityProfile", err.Error(), "")
	}
}

var (
	hostPattern = regexp.MustCompile(`^(\*\.)?[a-zA-Z0-9]([-a-zA-Z0-9.]*[a-zA-Z0-9])?$`)
	gatePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

// FeatureGates joins the two places where gates are set. Those under spec.hangar win.
func FeatureGates(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec) map[string]bool {
	gates := map[string]bool{}
	if custom := customGates(spec); custom != nil {
		for _, gate := range custom.Enabled {
			gates[gate] = true
		}
		for _, gate := range custom.Disabled {
			gates[gate] = false
		}
	}
	maps.Copy(gates, hangar.FeatureGates)
	return gates
}

func customGates(spec *v1beta1.ClusterSettings) *v1beta1.CustomFeatureGates {
	if c := spec.Configuration; c != nil && c.FeatureGate != nil && c.FeatureGate.FeatureSet == v1beta1.CustomFeatureSet {
		return c.FeatureGate.CustomNoUpgrade
	}
	return nil
}

func validateFeatureGates(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	check := func(field string, gates []string) {
		for _, gate := range gates {
			if !gatePattern.MatchString(gate) {
				found.Add(field, fmt.Sprintf("%q is not a feature gate's name", gate), "a name is letters and digits, as in InPlacePodVerticalScaling")
			}
		}
	}
	check("spec.hangar.featureGates", slices.Sorted(maps.Keys(spec.Hangar.FeatureGates)))
	if custom := customGates(&spec.ClusterSettings); custom != nil {
		const field = "spec.configuration.featureGate.customNoUpgrade"
		check(field, slices.Concat(custom.Enabled, custom.Disabled))
		for _, gate := range custom.Enabled {
			if slices.Contains(custom.Disabled, gate) {
				found.Add(field, gate+" is both enabled and disabled", "remove one")
			}
		}
	}
}

// Mirrors returns a cluster's imageContentSources as rules.
func Mirrors(spec *v1beta1.ClusterSettings) (rules registry.Mirrors) {
	for _, s := range spec.ImageContentSources {
		rules = append(rules, registry.MirrorRule{Source: s.Source, Mirrors: s.Mirrors, ByDigest: true})
	}
	return rules
}

func validateMirrors(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	for i, rule := range Mirrors(&spec.ClusterSettings) {
		if err := rule.Validate(); err != nil {
			found.Add(fmt.Sprintf("spec.imageContentSources[%d]", i), err.Error(), "")
		}
	}
}

// validateProxy quotes no value, since a proxy's URL may hold a password.
func validateProxy(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	proxy := spec.Proxy()
	for i, text := range []string{proxy.HTTPProxy, proxy.HTTPSProxy} {
		if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
			found.Add("spec.configuration.proxy."+[]string{"httpProxy", "httpsProxy"}[i], "not an http or https URL", "write it as in http://proxy.example.com:3128")
		}
	}
}

func validatePlacement(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	checkLabels("spec.nodeSelector", spec.NodeSelector, found)
	checkLabels("spec.labels", spec.Labels, found)
}

func checkLabels(field string, labels map[string]string, found *problem.List) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if wrong := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...); len(wrong) > 0 {
			found.Add(field, fmt.Sprintf("%q: %q is not a label", key, labels[key]), "use up to 63 letters, digits, '-', '_' and '.' on either side; the key may have a DNS name and '/' in front")
		}
	}
}
