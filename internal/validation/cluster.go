package validation

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// unsupported lists what Hangar cannot do, and cannot ignore without weakening security or losing data.
func unsupported(spec *v1beta1.HostedClusterSpec) (found problem.List) {
	if spec.FIPS {
		found.Add("spec.fips", "Hangar cannot promise FIPS mode", "create the cluster again without fips")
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

// validateSpec lists the faults that the CRD's schema cannot see. The spec has had its defaults applied.
func validateSpec(spec *v1beta1.HostedClusterSpec) (found problem.List) {
	for _, check := range []func(*v1beta1.HostedClusterSpec, *problem.List){
		validateNetworks, validateServices, validateStorage, validateAPIServer, validateFeatureGates, validateComponents,
		validateMirrors, validateAutoscaling, validateKMS,
		validateCapabilities, validateProxy, validatePlacement, validateAuthentication,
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
		found.Add(fmt.Sprintf("spec.services[%d].servicePublishingStrategy.type", i),
			fmt.Sprintf("%s cannot be published as %s", s.Service, t), "use LoadBalancer, NodePort or Route")
	}
}

var (
	hostPattern = regexp.MustCompile(`^(\*\.)?[a-zA-Z0-9]([-a-zA-Z0-9.]*[a-zA-Z0-9])?$`)
	gatePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

func validateFeatureGates(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	check := func(field string, gates []string) {
		for _, gate := range gates {
			if !gatePattern.MatchString(gate) {
				found.Add(field, fmt.Sprintf("%q is not a feature gate's name", gate),
					"a name is letters and digits, as in InPlacePodVerticalScaling")
			}
		}
	}
	check("spec.hangar.featureGates", slices.Sorted(maps.Keys(spec.Hangar.FeatureGates)))
	if custom := clusterspec.CustomGates(&spec.ClusterSettings); custom != nil {
		const field = "spec.configuration.featureGate.customNoUpgrade"
		check(field, slices.Concat(custom.Enabled, custom.Disabled))
		for _, gate := range custom.Enabled {
			if slices.Contains(custom.Disabled, gate) {
				found.Add(field, gate+" is both enabled and disabled", "remove one")
			}
		}
	}
}

func validateMirrors(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	for i, rule := range clusterspec.Mirrors(&spec.ClusterSettings) {
		if err := rule.Validate(); err != nil {
			found.Add(fmt.Sprintf("spec.imageContentSources[%d]", i), err.Error(), "")
		}
	}
}

func validatePlacement(spec *v1beta1.HostedClusterSpec, found *problem.List) {
	checkLabels("spec.nodeSelector", spec.NodeSelector, found)
	checkLabels("spec.labels", spec.Labels, found)
}

func checkLabels(field string, labels map[string]string, found *problem.List) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		wrong := append(utilvalidation.IsQualifiedName(key), utilvalidation.IsValidLabelValue(labels[key])...)
		if len(wrong) > 0 {
			found.Add(field, fmt.Sprintf("%q: %q is not a label", key, labels[key]),
				"use up to 63 letters, digits, '-', '_' and '.' on either side; the key may have a DNS name and '/' in front")
		}
	}
}

// validateForRelease has the rules that depend on the release. It finds nothing if that has not been read.
func validateForRelease(spec *v1beta1.HostedClusterSpec, pinned v1beta1.PinnedRelease) problem.List {
	if pinned.Image == "" {
		return nil
	}
	distribution := distro.Of(pinned)
	found := append(UnknownCapabilities(spec.Hangar.Capabilities, pinned.Capabilities), distribution.Validate(spec)...)
	for i, s := range spec.Services {
		if s.Service == v1beta1.OAuthServerService && distribution.UsesOAuth(&spec.ClusterSettings) {
			checkStrategy(i, s, &found)
		}
	}
	return found
}
