package backups

// +kubebuilder:rbac:groups=hangar.dev,resources=backups,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=hangar.dev,resources=backups/status,verbs=update;patch
