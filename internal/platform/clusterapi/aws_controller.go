package clusterapi

import (
	"fmt"

	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/release"
)

// awsPlatform adds the cloud controller, which has no other credential than a token of the cluster for a role of the user's.
type awsPlatform struct{ *Platform }

var _ platform.CloudProvider = awsPlatform{}

func (p awsPlatform) Provisioner() platform.Provisioner { return p }

func (awsPlatform) CloudControllerImage(cluster platform.Cluster, minor string) (binary, image string) {
	if own, _ := decode[awsCluster](awsField, cluster.Spec.AWS); own.Roles.CloudController == "" {
		return "", ""
	}
	return "aws-cloud-controller-manager", release.UpstreamRegistry + "/provider-aws/cloud-controller-manager:v" + minor + ".0"
}

func (awsPlatform) CloudConfig(cluster platform.Cluster) (references.CloudProvider, error) {
	own, _ := decode[awsCluster](awsField, cluster.Spec.AWS)
	var config platform.CloudConf
	config.Section("Global")
	config.Set("Region", own.Region)
	config.Set("Zone", own.Network.Zone)
	config.Set("VPC", own.Network.VPC)
	config.Set("SubnetID", own.Network.Subnet.ID)
	config.Set("KubernetesClusterID", cluster.InfraID)
	for i, service := range own.Endpoints {
		config.Section(fmt.Sprintf(`ServiceOverride "%d"`, i))
		config.Set("Service", service.Name)
		config.Set("Region", own.Region)
		config.Set("URL", service.URL)
		config.Set("SigningRegion", own.Region)
	}
	return references.CloudProvider{
		Name:          "aws",
		Config:        config,
		Env:           clusterspec.AWSEnvironment(&cluster.Spec, own.Region, own.Roles.CloudController),
		TokenVariable: clusterspec.AWSTokenVariable,
	}, nil
}
