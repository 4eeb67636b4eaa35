package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// clusterVersion is the part of OpenShift's kind that Hangar reads or writes.
type clusterVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ClusterID    string `json:"clusterID"`
		Channel      string `json:"channel,omitempty"`
		Capabilities struct {
			Baseline string   `json:"baselineCapabilitySet"`
			Enabled  []string `json:"additionalEnabledCapabilities,omitempty"`
		} `json:"capabilities"`
		// These two are the tenant's.
		Overrides     []manifests.Override    `json:"overrides,omitempty"`
		DesiredUpdate *v1beta1.ReleaseVersion `json:"desiredUpdate,omitempty"`
	} `json:"spec"`
	Status clusterVersionStatus `json:"status,omitzero"`

	// allowed lists the capabilities that its CRD takes, or is nil if it takes any.
	allowed []string `json:"-"`
}

func clusterVersions() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: manifests.ConfigGroup, Version: "v1", Resource: "clusterversions"}
}

// only drops a release's own capabilities where the CRD is OpenShift's, which would refuse them.
func (v *clusterVersion) only(capabilities []string) []string {
	return slices.DeleteFunc(slices.Clone(capabilities), func(name string) bool { return v.allowed != nil && !slices.Contains(v.allowed, name) })
}

// bootstrap makes, in order, what every other manifest may count on.
func (s *syncer) bootstrap(ctx context.Context) (*clusterVersion, []holdup, error) {
	version := &clusterVersion{TypeMeta: metav1.TypeMeta{APIVersion: clusterVersions().GroupVersion().String(), Kind: "ClusterVersion"}}
	version.Name, version.Spec.ClusterID, version.Spec.Channel, version.Spec.Capabilities.Baseline = "version", s.ClusterID, s.Channel, "None"
	namespace := func(name string) *corev1.Namespace {
		return &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	for _, object := range slices.Concat([]any{namespace("openshift-config"), namespace("openshift-config-managed"), ownDefinition()}, workersFoundation(s.Networks), olmFoundation(s.OLM), []any{version}) {
		version.Spec.Capabilities.Enabled = version.only(s.wanted)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, nil, err
		}
		m := manifests.Manifest{Unstructured: &unstructured.Unstructured{Object: content}}
		if own, ok := s.Selector.Foundation(s.all, m.ID()); ok {
			m = own
		}
		if m.DefinesClusterVersion() {
			version.allowed = m.AllowedCapabilities()
		}
		if h, _, err := s.applyOne(ctx, m, installing); err != nil {
			return nil, nil, err
		} else if h != nil {
			return nil, []holdup{*h}, nil
		}
	}
	operators := manifests.DefinitionID(clusterOperators().GroupResource().String())
	if m, ok := s.Selector.Foundation(s.all, operators); ok {
		if _, err := s.objects.ensure(ctx, m); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", operators, err)
		}
	}
	live, err := s.objects.dynamic.Resource(clusterVersions()).Get(ctx, version.Name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("reading the ClusterVersion: %w", err)
	}
	version.Generation = live.GetGeneration()
	if manifests.Field(live, &version.Status, "status"); !manifests.Field(live, &version.Spec, "spec") {
		return nil, nil, errors.New("the ClusterVersion's spec is malformed")
	}
	return version, nil, nil
}

// ownDefinition is for a release that has no ClusterVersion CRD. It takes all that OpenShift's does.
func ownDefinition() *apiextensionsv1.CustomResourceDefinition {
	column := func(name, kind, path string) apiextensionsv1.CustomResourceColumnDefinition {
		return apiextensionsv1.CustomResourceColumnDefinition{Name: name, Type: kind, JSONPath: path}
	}
	return standIn("ClusterVersion", clusterVersions().Resource,
		column("Version", "string", `.status.history[?(@.state=="Completed")].version`),
		column("Available", "string", `.status.conditions[?(@.type=="Available")].status`),
		column("Progressing", "string", `.status.conditions[?(@.type=="Progressing")].status`),
		column("Since", "date", `.status.conditions[?(@.type=="Progressing")].lastTransitionTime`),
		column("Status", "string", `.status.conditions[?(@.type=="Progressing")].message`),
	)
}

// standIn defines a kind of OpenShift's config API, with no schema.
func standIn(kind, plural string, columns ...apiextensionsv1.CustomResourceColumnDefinition) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + manifests.ConfigGroup},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: manifests.ConfigGroup,
			Scope: apiextensionsv1.ClusterScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true, AdditionalPrinterColumns: columns,
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			}},
		},
	}
}
