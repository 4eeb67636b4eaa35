package references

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
