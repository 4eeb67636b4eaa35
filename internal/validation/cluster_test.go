package validation_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform/supported"
	"github.com/hangar-project/hangar/internal/validation"
	. "github.com/hangar-project/hangar/test/framework"
)

func cluster(t *testing.T, spec string) *v1beta1.HostedCluster {
	t.Helper()
	hc := &v1beta1.HostedCluster{}
	hc.Namespace, hc.Name, hc.Spec.Platform.Type = "clusters", "demo", v1beta1.NonePlatform
	Check(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &hc.Spec))
	return hc
}

func TestEachFaultNamesItsField(t *testing.T) {
	const api, route = "configuration: {apiServer: ", "{service: APIServer, servicePublishingStrategy: {type: Route}}"
	for spec, want := range map[string]string{
		"platform: {type: Azure}":       "spec.platform.type: Hangar does not support the platform Azure",
		"secretEncryption: {type: kms}": "spec.secretEncryption.kms.provider",
		"secretEncryption: {type: kms, kms: {provider: AWS, aws: {region: a, auth: {awsKms: 'arn:aws:iam::123456789012:role/a'}, activeKey: {arn: 'alias/a'}}}}": "aws.activeKey.arn",
		"etcd: {managed: {shards: [{name: events}]}}":                                                   "spec.etcd.managed.shards",
		"etcd: {managed: {storage: {persistentVolume: {size: 8}}}}":                                     "8 is too small",
		"networking: {clusterNetwork: [{cidr: 10.0.0.1/16}]}":                                           "write 10.0.0.0/16",
		"networking: {clusterNetwork: [{cidr: 10.0.0.0/16}, {cidr: 10.1.0.0/16}]}":                      "clusterNetwork[1]: both ranges are of one IP family",
		"networking: {clusterNetwork: [{cidr: 10.0.0.0/16, hostPrefix: 8}]}":                            "choose from 16 to 32",
		"networking: {serviceNetwork: [{cidr: 172.16.0.0/12}]}":                                         "holds 172.20.0.1",
		"networking: {serviceNetwork: [{cidr: 10.0.0.0/31}]}":                                           "cannot use a range the size of",
		"networking: {serviceNetwork: [{cidr: 10.0.0.0/16}], apiServer: {advertiseAddress: 127.0.0.1}}": "apiServer.advertiseAddress",
		"services: [" + route + ", " + route + "]":                                                      "spec.services[1].service: APIServer is listed twice",
		"services: [{service: APIServer, servicePublishingStrategy: {type: S3}}]":                       "cannot be published as S3",
		api + "{servingCerts: {namedCertificates: [{names: ['a,b:c']}]}}}":                              "names[0]",
		api + "{additionalCORSAllowedOrigins: ['(']}}":                                                  "additionalCORSAllowedOrigins[0]",
		api + "{tlsSecurityProfile: {type: Custom, custom: {ciphers: [AES128-SHA]}}}}":                  "add ECDHE-ECDSA-AES128-GCM-SHA256",
		api + "{tlsSecurityProfile: {modern: {}}}}":                                                     "do not make a profile",
		"hangar: {featureGates: {'A=true,B': true}}":                                                    "is not a feature gate's name",
		"hangar: {components: [{name: etcd, extraArgs: {data-dir: /}}]}":                                "extraArgs[data-dir]: Hangar needs this flag",
		"hangar: {components: [{name: kube-apiserver, extraArgs: {--v: '4'}}]}":                         "leave out the dashes",
		`hangar: {components: [{name: kube-apiserver, extraArgs: {v: "4\0"}}]}`:                         "NUL",
		"imageContentSources: [{source: 'https://a.example', mirrors: [b.example]}]":                    "spec.imageContentSources[0]: source",
	} {
		t.Run(want, func(t *testing.T) {
			hc := cluster(t, spec)
			found := validate(hc).Problems()
			if ErrorContains(t, found.Err(), want, "\n  "); len(found) != 1 {
				t.Errorf("want one problem, have %v", found)
			}
		})
	}
}

func TestRangesAreRefusedExactlyWhenTheyShareAnAddress(t *testing.T) {
	Property(t, func(r *rapid.T) {
		draw := func(label string) netip.Prefix {
			return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, rapid.Byte().Draw(r, label), 0}), rapid.IntRange(17, 24).Draw(r, label)).Masked()
		}
		pods, services, shared := draw("pods"), draw("services"), false
		for third := range 256 {
			address := netip.AddrFrom4([4]byte{10, 0, byte(third), 1})
			shared = shared || pods.Contains(address) && services.Contains(address)
		}
		hc := cluster(t, "networking: {clusterNetwork: [{cidr: "+pods.String()+"}], serviceNetwork: [{cidr: "+services.String()+"}]}")
		if found := validate(hc).Invalid; shared != (len(found) > 0) {
			r.Fatalf("shared: %t, problems: %v", shared, found)
		}
	})
}

func TestIgnored(t *testing.T) {
	for spec, want := range map[string][]string{
		"olmCatalogPlacement: management, autoscaling: {scaling: ScaleUpAndScaleDown}, configuration: {}, sshKey: {}": nil,
		"autoscaling: {maxNodesTotal: 0}, nodeSelector: {a: b}":                                                       {"spec.nodeSelector"},
		"configuration: {oauth: {a: {b: 1}}, apiServer: {audit: {profile: None}, tlsAdherence: StrictAllComponents}}": {"spec.configuration.apiServer.tlsAdherence", "spec.configuration.oauth"},
		"dns: {baseDomain: a.example, publicZoneID: z}, platform: {type: None, aws: {region: a}}":                     {"spec.dns.publicZoneID", "spec.platform.aws"},
		"services: [{service: OIDC}]": {"spec.services[0] (OIDC)"},
	} {
		if diff := cmp.Diff(want, validate(cluster(t, spec)).Ignored); diff != "" {
			t.Errorf("%s: %s", spec, diff)
		}
	}
	hc := cluster(t, "")
	hc.Annotations = map[string]string{v1beta1.RestartDateAnnotation: "now", "hypershift.openshift.io/topology": "x", "example.com/mine": "y"}
	if diff := cmp.Diff([]string{"metadata.annotations[hypershift.openshift.io/topology]"}, validate(hc).Ignored); diff != "" {
		t.Error(diff)
	}
}

func TestOpenStackFaultsNameTheirField(t *testing.T) {
	on := func(fields string) string { return "platform: {type: OpenStack, openstack: {" + fields + "}}" }
	for spec, want := range map[string]string{
		"platform: {type: OpenStack}": "spec.platform.openstack: it is not set",
		on("tags: [a/b]"):             "tags[0]",
		on("tags: [ok, hangar-mine]"): "tags[1]",
		on("network: {filter: {}}"):   "network: it would match anything",
		on("subnets: [{}]"):           "subnets[0]: it would match anything",
		on("disableExternalNetwork: true, ingressFloatingIP: 192.0.2.1"):                 "disableExternalNetwork",
		on("managedSubnets: [{dnsNameservers: [dns.example.com]}]"):                      "dnsNameservers[0]",
		on("managedSubnets: [{allocationPools: [{start: 10.1.0.5, end: 10.1.0.9}]}]"):    "within 10.0.0.0/16",
		on("") + ", networking: {serviceNetwork: [{cidr: 10.0.8.0/24}]}":                 "machineNetwork: its default",
		on("") + ", hangar: {openstack: {apiVIPs: [10.0.0.5], ingressVIPs: [10.0.0.5]}}": "given twice",
		on("") + ", hangar: {openstack: {apiVIPs: [10.0.0.5, 10.0.0.6]}}":                "one IP family",
		on("") + ", hangar: {openstack: {apiFloatingIP: 192.0.2.1}}":                     "set apiVIPs",
	} {
		ErrorContains(t, validate(cluster(t, spec)).Invalid.Err(), want)
	}
	for spec, want := range map[string]string{
		on(""): "flavor",
		on("flavor: f, imageName: 'https://example.com/disk'"):                                            "--openstack-node-image-url",
		on("flavor: f") + ", hangar: {openstack: {imageProperties: {visibility: public}}}":                "visibility is a field",
		on("flavor: f") + ", hangar: {openstack: {ignition: Glance}}":                                     "upgradeType Replace",
		on("flavor: f, additionalPorts: [{allowedAddressPairs: [{ipAddress: x}]}]"):                       "additionalPorts[0].allowedAddressPairs[0]",
		on("flavor: f") + ", management: {upgradeType: Replace, replace: {rollingUpdate: {maxSurge: 0}}}": "none can be replaced",
	} {
		var pool v1beta1.NodePoolSpec
		Check(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pool))
		ErrorContains(t, validation.Pool(&pool, supported.Platforms()).Machines.Err(), want)
	}
	for spec, want := range map[string]string{
		"hangar: {openstack: {variant: PowerVC}}":                                                   "spec.hangar.openstack",
		on("network: {id: a}, networkMTU: 9000"):                                                    "spec.platform.openstack.networkMTU",
		on("ingressFloatingIP: 192.0.2.1") + ", hangar: {openstack: {loadBalancer: UserManaged}}":   "spec.platform.openstack.ingressFloatingIP",
		on("tags: [a], networkMTU: 9000") + ", hangar: {ttl: 1h, openstack: {apiVIPs: [10.0.0.5]}}": "",
	} {
		if got := strings.Join(validate(cluster(t, spec)).Ignored, " "); got != want {
			t.Errorf("%s: ignored is %q, want %q", spec, got, want)
		}
	}
}

// validate uses a runtime with no optional capability, and a release that has not been read.
func validate(hc *v1beta1.HostedCluster) validation.ClusterResult {
	return validation.Cluster(hc, v1beta1.PinnedRelease{}, validation.Environment{Platforms: supported.Platforms()})
}
