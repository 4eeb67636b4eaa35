package clientcertificate

// +kubebuilder:rbac:groups=hangar.dev,resources=clientcertificates,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=hangar.dev,resources=clientcertificates/status,verbs=update;patch
