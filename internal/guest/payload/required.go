package payload

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// requiredFields are those that a kind's CRD demands and that OpenShift's manifests leave out, with their zero
// values. The cluster-version-operator sends these kinds from Go types, which have every such field.
func requiredFields(kind string) map[string]any {
	switch kind {
	case "ClusterOperator.config.openshift.io":
		return map[string]any{"spec": map[string]any{}}
	case "SecurityContextConstraints.security.openshift.io":
		return map[string]any{
			"allowHostDirVolumePlugin": false,
			"allowHostIPC":             false,
			"allowHostNetwork":         false,
			"allowHostPID":             false,
			"allowHostPorts":           false,
			"allowPrivilegedContainer": false,
			"readOnlyRootFilesystem":   false,
			"allowedCapabilities":      nil,
			"defaultAddCapabilities":   nil,
			"requiredDropCapabilities": nil,
			"priority":                 nil,
			"volumes":                  nil,
		}
	}
	return nil
}

func addRequiredFields(object *unstructured.Unstructured) {
	for field, zero := range requiredFields(object.GroupVersionKind().GroupKind().String()) {
		if object.Object[field] == nil {
			object.Object[field] = zero
		}
	}
}
