package openshift

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/hangar-project/hangar/internal/release/manifests"
)

// Observed is what a cluster's administrator and operators set there, and the control plane acts on.
type Observed struct {
	Project struct {
		Message  string                      `json:"projectRequestMessage"`
		Template corev1.LocalObjectReference `json:"projectRequestTemplate"`
	} `json:"project"`
	Build struct {
		Defaults struct {
			BuildDefaults
			GitProxy Proxy `json:"gitProxy"`
		} `json:"buildDefaults"`
		Overrides BuildOverrides `json:"buildOverrides"`
	} `json:"build"`
	ServiceCA     string `json:"serviceCA"`
	RegistryState string `json:"registry"`
}

// BuildDefaults are spelled alike in the Build config and in the controller's file.
type BuildDefaults struct {
	Env       []corev1.EnvVar             `json:"env,omitempty"`
	Labels    []imageLabel                `json:"imageLabels,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
}

// BuildOverrides are too.
type BuildOverrides struct {
	ForcePull    *bool               `json:"forcePull,omitempty"`
	Labels       []imageLabel        `json:"imageLabels,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}

type imageLabel struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

// A Field is one of an object in the cluster.
type Field struct {
	manifests.ID
	Path []string
}

// ObservedFields are where those of Observed come from, by their keys there.
func ObservedFields() map[string]Field {
	config := func(group, kind string) manifests.ID { return manifests.ID{Group: group, Kind: kind, Name: "cluster"} }
	serviceCA := manifests.ID{Kind: "ConfigMap", Namespace: ControllerManagerNamespace, Name: "openshift-service-ca"}
	return map[string]Field{
		"project":   {config(manifests.ConfigGroup, "Project"), []string{"spec"}},
		"build":     {config(manifests.ConfigGroup, "Build"), []string{"spec"}},
		"serviceCA": {serviceCA, []string{"data", "service-ca.crt"}},
		"registry":  {config("imageregistry."+OperatorGroup, "Config"), []string{"spec", "managementState"}},
	}
}

// ReadObserved leaves out what a component could not start with.
func ReadObserved(fields map[string]json.RawMessage) (o Observed) {
	data, _ := json.Marshal(fields)
	_ = json.Unmarshal(data, &o) // a field of the wrong type is skipped
	if _, err := cert.ParseCertsPEM([]byte(o.ServiceCA)); err != nil {
		o.ServiceCA = ""
	}
	return o
}
