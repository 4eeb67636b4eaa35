package openstack

import (
	"strconv"

	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

var _ platform.CloudProvider = (*Platform)(nil)

// CloudControllerImage implements platform.CloudProvider.
func (*Platform) CloudControllerImage(_ platform.Cluster, minor string) (binary, image string) {
	const name = "openstack-cloud-controller-manager"
	return name, release.UpstreamRegistry + "/provider-os/" + name + ":v" + minor + ".0"
}

// CloudConfig implements platform.CloudProvider. It passes on no clouds.yaml, which could name any file of the management side.
func (*Platform) CloudConfig(cluster platform.Cluster) (references.CloudProvider, error) {
	cloud, err := clouds.Files(cluster.Credentials).Cloud(cluster.Spec.OpenStack.IdentityRef.CloudName)
	if err != nil {
		return references.CloudProvider{}, err
	}
	auth := cloud.SignIn()
	var config platform.CloudConf
	config.Section("Global")
	config.Set("auth-url", auth.IdentityEndpoint)
	config.Set("region", cluster.Made.Region)
	config.Set("os-endpoint-type", string(cloud.Endpoints().Availability))
	config.Set("user-id", auth.UserID)
	config.Set("username", auth.Username)
	config.Set("password", auth.Password)
	config.Set("user-domain-id", auth.DomainID)
	config.Set("user-domain-name", auth.DomainName)
	config.Set("application-credential-id", auth.ApplicationCredentialID)
	config.Set("application-credential-name", auth.ApplicationCredentialName)
	config.Set("application-credential-secret", auth.ApplicationCredentialSecret)
	config.Set("trust-id", auth.Scope.TrustID)
	if auth.Password != "" && auth.Scope.TrustID == "" {
		config.Set("tenant-id", cluster.Made.ProjectID)
	}
	if len(cloud.CA) > 0 {
		config.Set("ca-file", workload.File(references.CloudCAFile))
	}
	if cloud.TLS().InsecureSkipVerify {
		config.Set("tls-insecure", "true")
	}
	config.Section("LoadBalancer")
	// It would exit if it looked for Octavia in vain, and leave new nodes tainted.
	config.Set("enabled", strconv.FormatBool(cluster.Made.LoadBalancers))
	config.Set("floating-network-id", cluster.Made.ExternalNetworkID)
	if len(cluster.Made.SubnetIDs) > 0 {
		config.Set("subnet-id", cluster.Made.SubnetIDs[0])
	}
	return references.CloudProvider{Name: "openstack", Config: config, CA: cloud.CA}, nil
}
