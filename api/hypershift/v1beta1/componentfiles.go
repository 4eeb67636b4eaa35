package v1beta1

// APIServerOptions are settings of the API server that a flag cannot give.
type APIServerOptions struct {
	// A Policy of audit.k8s.io/v1, in place of the profiles of configuration.apiServer.audit. The bodies of Secrets and
	// tokens are never recorded.
	AuditPolicy *ConfigMapKey `json:"auditPolicy,omitempty"`
	// An AdmissionConfiguration of apiserver.config.k8s.io/v1, with each plugin's configuration inline.
	AdmissionConfig *ConfigMapKey `json:"admissionConfig,omitempty"`
	// Additional issuers whose service-account tokens are accepted, if they are signed with one of the cluster's keys.
	// New tokens are from issuerURL.
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=2048
	AdditionalIssuers []string `json:"additionalIssuers,omitempty"`
}

// SchedulerOptions are settings of the scheduler that a flag cannot give.
type SchedulerOptions struct {
	// A KubeSchedulerConfiguration of kubescheduler.config.k8s.io/v1, without extenders. Hangar sets its kubeconfig and
	// leader election.
	Config *ConfigMapKey `json:"config,omitempty"`
}

// ConfigMapKey names a file in a ConfigMap of the cluster's namespace.
type ConfigMapKey struct {
	// The ConfigMap.
	// +required
	Name string `json:"name"`
	// The key that holds the file.
	// +kubebuilder:default="config.yaml"
	Key string `json:"key,omitempty"`
}
