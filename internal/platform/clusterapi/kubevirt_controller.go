package clusterapi

import (
	"encoding/json"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// kubeVirtPlatform adds the cloud controller, where the spec has credentials. Hangar gives it none of its own: it copies
// a tenant's externalIPs and annotations into the Services that it makes, which could take over any address of the
// management cluster.
type kubeVirtPlatform struct{ *Platform }

var _ platform.CloudProvider = kubeVirtPlatform{}

func (p kubeVirtPlatform) Provisioner() platform.Provisioner { return p }

func (kubeVirtPlatform) CloudControllerImage(cluster platform.Cluster, _ string) (binary, image string) {
	if clusterspec.KubeVirtCredentialsOf(&cluster.Spec) == nil {
		return "", ""
	}
	return "kubevirt-cloud-controller-manager", ""
}

func (kubeVirtPlatform) CloudConfig(cluster platform.Cluster) (references.CloudProvider, error) {
	var config struct {
		Kubeconfig string `json:"kubeconfig"`
		Namespace  string `json:"namespace"`
		Instances  struct {
			Enabled bool `json:"enabled"`
			// Zones would take the right to read the other cluster's Nodes, without which no node would be initialized.
			Zones bool `json:"zoneAndRegionEnabled"`
		} `json:"instancesV2"`
	}
	config.Kubeconfig = workload.File(references.CloudKubeconfigFile)
	config.Namespace = clusterspec.KubeVirtCredentialsOf(&cluster.Spec).Namespace
	config.Instances.Enabled = true
	file, err := json.Marshal(config)
	return references.CloudProvider{Name: "kubevirt", Config: file, Kubeconfig: cluster.Credentials[v1beta1.KubeconfigKey]}, err
}
