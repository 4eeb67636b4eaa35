package standby

import (
	"errors"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestAStandbySuitsOnlyAClusterThatWouldRunTheSame(t *testing.T) {
	const usual = `{issuerURL: 'https://kubernetes.default.svc', platform: {type: None}, hangar: {release: {version: 1.34.3, capabilities: [CoreDNS]}},
		networking: {serviceNetwork: [{cidr: 172.31.0.0/16}], clusterNetwork: [{cidr: 10.132.0.0/14}]}}`
	specWith := func(change string) (spec v1beta1.HostedControlPlaneSpec) {
		Check(t, errors.Join(yaml.UnmarshalStrict([]byte(usual), &spec), yaml.UnmarshalStrict([]byte(change), &spec)))
		return spec
	}
	s := &prepared{record: &record{Spec: specWith("hangar: {id: 0123456789ab}")}}
	s.cluster = plan.Cluster{
		Distribution: distro.Of(s.Spec.Hangar.Release),
		Spec:         &s.Spec,
		Release:      s.Spec.Hangar.Release,
		PKI:          Must(pki.New("id", time.Now()))(t),
		Topology:     workload.Topology{MaxReplicas: 1},
	}
	s.plan = Must(plan.Plan(s.cluster))(t)
	for change, want := range map[string]bool{
		"{controllerAvailabilityPolicy: HighlyAvailable, infraID: mine, clusterID: c, channel: stable, " +
			"hangar: {ttl: 1h, domain: a.example.com, sleepAfter: 1h}}": true,
		"issuerURL: https://issuer.example.com":                                             false,
		"networking: {serviceNetwork: [{cidr: 172.30.0.0/16}]}":                             false,
		"networking: {clusterNetwork: [{cidr: 10.128.0.0/14}]}":                             false,
		"networking: {apiServer: {allowedCIDRBlocks: [192.0.2.0/24]}}":                      false,
		"services: [{service: APIServer, servicePublishingStrategy: {type: LoadBalancer}}]": false,
		"hangar: {release: {version: 1.34.4}}":                                              false,
		"hangar: {capabilities: {disabled: [CoreDNS]}}":                                     false,
		"hangar: {certificates: {lifetime: 1h}}":                                            false,
		"hangar: {power: {state: Asleep}}":                                                  false,
		"hangar: {components: [{name: kube-scheduler, extraArgs: {v: '4'}}]}":               false,
		"configuration: {apiServer: {audit: {profile: None}}}":                              false,
	} {
		if got := s.suits(specWith(change), references.Inputs{PullSecret: []byte("{}")}, runtime.Capabilities{}); got != want {
			t.Errorf("%s: %t", change, got)
		}
	}
	for change, want := range map[string]bool{
		"{}": true, "nodeSelector: {a: b}": false, "tolerations: [{operator: Exists}]": false,
		"etcd: {managed: {storage: {persistentVolume: {storageClassName: fast}}}}": false,
	} {
		if got := s.suits(specWith(change), references.Inputs{}, runtime.Capabilities{Scheduling: true}); got != want {
			t.Errorf("as pods, %s: %t", change, got)
		}
	}
	key := Must(pki.New("other", time.Now()))(t).SigningKey
	for name, inputs := range map[string]references.Inputs{
		"signing key":    {SigningKey: key},
		"encryption key": {EncryptionKey: key},
		"backup key":     {BackupKey: key},
		"client CA":      {ClientCA: key},
	} {
		if s.suits(specWith("{}"), inputs, runtime.Capabilities{}) {
			t.Errorf("it suits a cluster with its own %s", name)
		}
	}
}
