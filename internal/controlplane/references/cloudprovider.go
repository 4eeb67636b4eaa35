package references

import "github.com/hangar-project/hangar/api/hypershift/v1beta1"

// A CloudProvider is what a cloud controller is started with.
type CloudProvider struct {
	Name string `json:"name"`
	// Config is its file, which may name the CloudCAFile and the CloudKubeconfigFile.
	Config     []byte            `json:"config"`
	CA         []byte            `json:"ca,omitempty"`
	Kubeconfig []byte            `json:"kubeconfig,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	// TokenVariable, if set, gets the path of a file with a ServiceAccount's token that the cloud trusts.
	TokenVariable string `json:"tokenVariable,omitempty"`
}

// The names of those among the controller's files.
const (
	CloudCAFile         = "cloud-ca.crt"
	CloudKubeconfigFile = "cloud.kubeconfig"
)

// OpenStackFiles has only the cloud that a spec names, under another name. It is nil if that cannot be read.
func (in Inputs) OpenStackFiles(spec *v1beta1.OpenStackPlatformSpec, name string) map[string][]byte {
	cloud, err := in.Cloud.Cloud(spec.IdentityRef.CloudName)
	if err != nil {
		return nil
	}
	files, _ := cloud.Secret(name) // it is plain data
	return files
}
