package clusterapi

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
)

// awsFlags are hcp's, and those that name what hcp would make.
type awsFlags struct {
	cluster        awsCluster
	pool           awsPool
	tags           []string
	securityGroups []string
	kms            v1beta1.AWSKMSSpec
}

func (aws) NewFlags() platform.Flags { return &awsFlags{} }

func (f *awsFlags) AddClusterFlags(set *pflag.FlagSet) {
	set.StringVar(&f.cluster.Region, "region", "us-east-1", "the region")
	set.StringVar(&f.cluster.Network.VPC, "vpc-id", "", "your VPC")
	set.StringVar(&f.cluster.Network.Zone, "zones", "", "the availability zone of the subnet")
	set.StringVar(&f.cluster.Roles.CloudController, "cloud-controller-role-arn", "",
		"the role for the cloud controller, which trusts the cluster's tokens (default: run none)")
	set.StringVar(&f.kms.ActiveKey.ARN, "kms-key-arn", "", "the KMS key that encrypts Secrets (default: a generated key)")
	set.StringVar(&f.kms.Auth.RoleARN, "kms-role-arn", "", "the role that may use that key, and trusts the cluster's tokens")
	set.StringSliceVar(&f.tags, "additional-tags", nil, "tags of each instance, as KEY=VALUE")
}

func (f *awsFlags) AddPoolFlags(set *pflag.FlagSet) {
	set.StringVar(&f.pool.InstanceType, "instance-type", "", "the instances' type (default m5.large, or m6g.large for arm64)")
	set.StringVar(&f.pool.InstanceProfile, "instance-profile", "", "their IAM instance profile")
	set.StringVar(&f.pool.AMI, "ami", "", "their image (default: the release's own)")
	set.StringVar(&f.pool.Subnet.ID, "subnet-id", "", "their subnet")
	set.StringSliceVar(&f.securityGroups, "securitygroup-id", nil, "their security groups (default: the VPC's)")
	set.StringVar(&f.pool.RootVolume.Type, "root-volume-type", "gp3", "the type of their root volumes")
	set.Int64Var(&f.pool.RootVolume.IOPS, "root-volume-iops", 0, "the IOPS of those")
	set.StringVar(&f.pool.RootVolume.EncryptionKey, "root-volume-kms-key", "", "the KMS key that encrypts those")
}

func (f *awsFlags) SetRootVolumeSize(gib int64) { f.pool.RootVolume.Size = gib }

func (f *awsFlags) SetCluster(spec *v1beta1.HostedClusterSpec, _ platform.AddSecret) ([]string, error) {
	cluster := f.cluster
	cluster.Network.Subnet.ID = f.pool.Subnet.ID
	for _, text := range f.tags {
		key, value, found := strings.Cut(text, "=")
		if !found {
			return nil, fmt.Errorf("--additional-tags: %q is not KEY=VALUE", text)
		}
		cluster.Tags = append(cluster.Tags, awsTag{key, value})
	}
	spec.Platform.AWS = encode(cluster)
	if kms := f.kms; kms != (v1beta1.AWSKMSSpec{}) {
		kms.Region = cluster.Region
		spec.SecretEncryption = &v1beta1.SecretEncryptionSpec{
			Type: v1beta1.EncryptionKMS, KMS: &v1beta1.KMSSpec{Provider: string(v1beta1.AWSPlatform), AWS: &kms},
		}
	}
	return nil, nil
}

func (f *awsFlags) SetPool(spec *v1beta1.NodePoolSpec) error {
	pool := f.pool
	if pool.InstanceType == "" && spec.Arch == "arm64" {
		pool.InstanceType = "m6g.large"
	}
	pool.InstanceType = cmp.Or(pool.InstanceType, "m5.large")
	pool.RootVolume.Size = cmp.Or(pool.RootVolume.Size, 120)
	if pool.RootVolume.EncryptionKey != "" {
		pool.RootVolume.Encrypted = new(true)
	}
	for _, id := range f.securityGroups {
		pool.SecurityGroups = append(pool.SecurityGroups, awsResource{ID: id})
	}
	spec.Platform.AWS = encode(pool)
	return nil
}
