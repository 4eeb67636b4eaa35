package clusterapi

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
	. "github.com/hangar-project/hangar/test/framework"
)

func parse[T any](t *testing.T, text string) (value T) {
	Check(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	for _, c := range []struct {
		provider      provider
		cluster, pool string
		fields        []string
	}{
		{aws{}, "aws: {endpointAccess: Private}", "aws: {imageType: Windows}", []string{"region", "endpointAccess", "instanceType", "imageType"}},
		{aws{}, "aws: {region: 1}", "aws: {rootVolume: {size: large}}", []string{"aws.region", "aws.rootVolume.size"}},
		{kubeVirt{}, "kubevirt: {credentials: {}}", "kubevirt: {attachDefaultNetwork: false, hostDevices: [{count: 1000000}]}",
			[]string{"infraKubeConfigSecret.name", "infraNamespace", "attachDefaultNetwork", "hostDevices[0].count"}},
		{agent{}, "", "agent: {agentLabelSelector: {matchLabels: {'a b': c}}}", []string{"agentLabelSelector"}},
		{anyProvider{}, "", "clusterAPI: {machineTemplateRef: {kind: LabMachine, name: a}}", []string{"infrastructureRef", "is no template"}},
	} {
		cluster := parse[v1beta1.HostedClusterSpec](t, "platform: {"+c.cluster+"}")
		pool := parse[v1beta1.NodePoolSpec](t, "platform: {"+c.pool+"}")
		Contains(t, fmt.Sprint(c.provider.ValidateCluster(&cluster), c.provider.ValidatePool(&pool)), c.fields...)
	}
}

func TestAnAWSPoolFallsBackOnItsClusterAndItsRelease(t *testing.T) {
	cluster := platform.Cluster{InfraID: "demo-1", Spec: parse[v1beta1.PlatformSpec](t,
		"aws: {region: eu-west-1, cloudProviderConfig: {subnet: {id: subnet-1}}, resourceTags: [{key: team, value: a}]}")}
	pool := platform.Pool{Spec: parse[v1beta1.NodePoolPlatform](t, "aws: {instanceType: m5.large, placement: {marketType: Spot}}")}
	_, err := aws{}.template(cluster, pool)
	ErrorContains(t, err, "names no AMI in eu-west-1")

	pool.Release.AMIs = map[string]string{"us-east-1": "ami-1", "eu-west-1": "ami-2"}
	Contains(t, string(encode(Must(aws{}.template(cluster, pool))(t).spec).Raw), `"ami":{"id":"ami-2"}`, `"subnet":{"id":"subnet-1"}`,
		`"rootVolume":{"size":120,"type":"gp3"}`, `"additionalTags":{"kubernetes.io/cluster/demo-1":"owned","team":"a"}`, `"spotMarketOptions":{}`)
}
