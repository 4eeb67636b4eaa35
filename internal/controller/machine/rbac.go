package machine

// +kubebuilder:rbac:groups=hangar.dev,resources=machines,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=hangar.dev,resources=machines/status,verbs=patch
