package clusterapi

import (
	"cmp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/platform"
)

// AWS is HyperShift's platform of that name, in a VPC of the user's.
func AWS(management client.Client) platform.Platform {
	return awsPlatform{&Platform{aws{}, management}}
}

type aws struct{}

const awsField = "spec.platform.aws"

// These are the parts of HyperShift's blocks that Hangar acts on.
type (
	awsCluster struct {
		Region  string `json:"region"`
		Network struct {
			VPC    string      `json:"vpc,omitempty"`
			Zone   string      `json:"zone,omitempty"`
			Subnet awsResource `json:"subnet,omitzero"`
		} `json:"cloudProviderConfig,omitzero"`
		Roles struct {
			CloudController string `json:"kubeCloudControllerARN,omitempty"`
		} `json:"rolesRef,omitzero"`
		Endpoints []struct {
			Name string `json:"name"`
			URL  string `json:"url"`
		} `json:"serviceEndpoints,omitempty"`
		Tags           []awsTag `json:"resourceTags,omitempty"`
		EndpointAccess string   `json:"endpointAccess,omitempty"`
	}
	awsPool struct {
		InstanceType    string        `json:"instanceType"`
		InstanceProfile string        `json:"instanceProfile,omitempty"`
		AMI             string        `json:"ami,omitempty"`
		ImageType       string        `json:"imageType,omitempty"`
		Subnet          awsResource   `json:"subnet,omitzero"`
		SecurityGroups  []awsResource `json:"securityGroups,omitempty"`
		RootVolume      awsVolume     `json:"rootVolume,omitzero"`
		Tags            []awsTag      `json:"resourceTags,omitempty"`
		Placement       struct {
			Tenancy    string  `json:"tenancy"`
			MarketType string  `json:"marketType"`
			Spot       awsSpot `json:"spot"`
		} `json:"placement,omitzero"`
	}
	awsTag struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
)

// HyperShift and the provider spell these alike.
type (
	awsResource struct {
		ID      string `json:"id,omitempty"`
		Filters []struct {
			Name   string   `json:"name"`
			Values []string `json:"values"`
		} `json:"filters,omitempty"`
	}
	awsVolume struct {
		Size          int64  `json:"size"`
		Type          string `json:"type,omitempty"`
		IOPS          int64  `json:"iops,omitempty"`
		Encrypted     *bool  `json:"encrypted,omitempty"`
		EncryptionKey string `json:"encryptionKey,omitempty"`
	}
	awsSpot struct {
		MaxPrice string `json:"maxPrice,omitempty"`
	}
)

func (r awsResource) isSet() bool { return r.ID != "" || len(r.Filters) > 0 }

func (aws) installation() string {
	return "install its provider, with `clusterctl init --infrastructure aws --control-plane hangar --bootstrap hangar`"
}

func (aws) ValidateCluster(spec *v1beta1.HostedClusterSpec) problem.List {
	own, found := decode[awsCluster](awsField, spec.Platform.AWS)
	if len(found) > 0 {
		return found
	}
	if own.Region == "" {
		found.Add(awsField+".region", "it is not set", "name one, such as us-east-1")
	}
	if own.EndpointAccess == "Private" {
		found.Add(awsField+".endpointAccess", "Hangar makes no PrivateLink, and would publish the cluster",
			"set it to Public, and limit networking.apiServer.allowedCIDRBlocks")
	}
	return found
}

func (aws) ValidatePool(spec *v1beta1.NodePoolSpec) problem.List {
	own, found := decode[awsPool](awsField, spec.Platform.AWS)
	if len(found) > 0 {
		return found
	}
	if own.InstanceType == "" {
		found.Add(awsField+".instanceType", "it is not set", "name one, such as m5.large")
	}
	if own.ImageType == "Windows" {
		found.Add(awsField+".imageType", "Hangar's workers run Linux", "remove it")
	}
	if own.Placement.MarketType == "CapacityBlocks" {
		found.Add(awsField+".placement.marketType", "Hangar uses no capacity reservation",
			"write an AWSMachineTemplate, for a cluster of the platform ClusterAPI")
	}
	return found
}

func (aws) ClusterFields(spec *v1beta1.HostedClusterSpec) []string {
	fields := []string{"region", "cloudProviderConfig", "resourceTags", "multiArch"}
	own, _ := decode[awsCluster](awsField, spec.Platform.AWS)
	if own.EndpointAccess == "Public" {
		fields = append(fields, "endpointAccess")
	}
	if own.Roles.CloudController != "" {
		fields = append(fields, "rolesRef.kubeCloudControllerARN")
	}
	if own.Roles.CloudController != "" || clusterspec.KMSKey(&spec.ClusterSettings).ARN != "" {
		fields = append(fields, "serviceEndpoints")
	}
	return append(below("platform.aws", fields...), "hangar.cloudController")
}

func (aws) PoolFields() []string {
	return append(below("platform.aws", "instanceType", "instanceProfile", "ami", "imageType", "subnet", "securityGroups", "rootVolume",
		"resourceTags", "placement.tenancy", "placement.marketType", "placement.spot"), formatField)
}

func (aws) cluster(cluster platform.Cluster) infrastructure {
	own, _ := decode[awsCluster](awsField, cluster.Spec.AWS)
	var spec struct {
		Region   string   `json:"region"`
		Endpoint endpoint `json:"controlPlaneEndpoint"`
		Network  struct {
			VPC awsResource `json:"vpc"`
		} `json:"network"`
		// With none, the provider would ask for the key pair "default".
		SSHKeyName string `json:"sshKeyName"`
	}
	spec.Region, spec.Endpoint, spec.Network.VPC.ID = own.Region, endpointOf(cluster), own.Network.VPC
	return infrastructure{kind: infrastructureKind("AWSCluster"), name: cluster.InfraID, spec: spec, external: true}
}

// awsMachine is the provider's AWSMachineSpec.
type awsMachine struct {
	InstanceType    string            `json:"instanceType"`
	InstanceProfile string            `json:"iamInstanceProfile,omitempty"`
	AMI             awsResource       `json:"ami"`
	Subnet          awsResource       `json:"subnet"`
	SecurityGroups  []awsResource     `json:"additionalSecurityGroups,omitempty"`
	RootVolume      awsVolume         `json:"rootVolume"`
	Tags            map[string]string `json:"additionalTags"`
	Tenancy         string            `json:"tenancy,omitempty"`
	Spot            *awsSpot          `json:"spotMarketOptions,omitempty"`
	Uncompressed    bool              `json:"uncompressedUserData"`
	CloudInit       struct {
		Direct bool `json:"insecureSkipSecretsManager"`
	} `json:"cloudInit"`
}

func (aws) template(cluster platform.Cluster, pool platform.Pool) (template, error) {
	// With a format, the provider would send Ignition's data through S3.
	t := template{kind: infrastructureKind("AWSMachineTemplate"), unlabelled: true}
	shared, _ := decode[awsCluster](awsField, cluster.Spec.AWS)
	own, _ := decode[awsPool](awsField, pool.Spec.AWS)
	machine := awsMachine{
		InstanceType:    own.InstanceType,
		InstanceProfile: own.InstanceProfile,
		AMI:             awsResource{ID: cmp.Or(own.AMI, pool.Release.AMIs[shared.Region])},
		Subnet:          own.Subnet,
		SecurityGroups:  own.SecurityGroups,
		RootVolume:      own.RootVolume,
		Tenancy:         own.Placement.Tenancy,
		Uncompressed:    true,
		Tags:            map[string]string{},
	}
	// Through Secrets Manager, the user data would need an image that was built for that.
	machine.CloudInit.Direct = true
	machine.RootVolume.Size = cmp.Or(own.RootVolume.Size, 120)
	machine.RootVolume.Type = cmp.Or(own.RootVolume.Type, "gp3")
	if !machine.Subnet.isSet() {
		machine.Subnet = shared.Network.Subnet
	}
	if own.Placement.MarketType == "Spot" {
		machine.Spot = &own.Placement.Spot
	}
	// The cloud controller finds the cluster's instances by the last.
	for _, tag := range slices.Concat(own.Tags, shared.Tags, []awsTag{{"kubernetes.io/cluster/" + cluster.InfraID, "owned"}}) {
		machine.Tags[tag.Key] = tag.Value
	}
	t.spec = machine
	switch {
	case !machine.Subnet.isSet():
		return t, platform.Invalid(awsField+".subnet", "it is not set, and Hangar makes no network on AWS", "name a subnet of your own")
	case machine.AMI.ID == "":
		return t, platform.Invalid(awsField+".ami", "the release names no AMI in "+shared.Region,
			"name one with cloud-init, such as Debian's or Ubuntu's")
	}
	return t, nil
}
