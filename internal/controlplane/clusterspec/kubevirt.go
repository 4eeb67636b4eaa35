package clusterspec

import (
	"encoding/json"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

// KubeVirtCluster has the parts of HyperShift's block that Hangar acts on.
type KubeVirtCluster struct {
	Credentials *KubeVirtCredentials `json:"credentials,omitempty"`
}

// KubeVirtCredentials lead to the namespace, of any cluster, in which the virtual machines run.
type KubeVirtCredentials struct {
	Secret struct {
		Name string `json:"name"`
		Key  string `json:"key"`
	} `json:"infraKubeConfigSecret"`
	Namespace string `json:"infraNamespace"`
}

// KubeVirtCredentialsOf returns nil if a platform has none.
func KubeVirtCredentialsOf(platform *v1beta1.PlatformSpec) *KubeVirtCredentials {
	var own KubeVirtCluster
	if platform.Type == v1beta1.KubeVirtPlatform && platform.KubeVirt != nil {
		_ = json.Unmarshal(platform.KubeVirt.Raw, &own) // the platform validates its block
	}
	return own.Credentials
}
