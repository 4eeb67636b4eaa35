package openshiftcluster

// +kubebuilder:rbac:groups=hypershift.openshift.io,resources=openshiftclusters,verbs=get;list;watch;update;patch
// +kubebuilder:rbac:groups=hypershift.openshift.io,resources=openshiftclusters/status,verbs=update;patch
// +kubebuilder:rbac:groups=hypershift.openshift.io,resources=openshiftclusters/finalizers,verbs=update

// An OpenShift management cluster's settings are the defaults.
// +kubebuilder:rbac:groups=config.openshift.io,resources=clusterversions;dnses,verbs=get
// +kubebuilder:rbac:groups=config.openshift.io,resources=imagedigestmirrorsets;imagetagmirrorsets,verbs=list
// +kubebuilder:rbac:groups=operator.openshift.io,resources=imagecontentsourcepolicies,verbs=list
