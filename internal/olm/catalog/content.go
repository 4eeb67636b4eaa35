package catalog

import (
	"encoding/json"
	"slices"
	"strings"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// MaxInline bounds a bundle that OLM is handed whole. OLM copies each object, as a string, into one
// InstallPlan, which has to fit etcd's 1.5 MiB.
const MaxInline = 1400 << 10

// content is a bundle's objects, as far as a catalog has them.
type content struct {
	csv     string
	objects []string
	// complete says that no CRD is missing, and size is what they take up in an InstallPlan.
	complete bool
	size     int
}

func (b *Bundle) content() (c content) {
	var owned []operatorsv1alpha1.CRDDescription
	defined := map[string]bool{}
	for _, o := range bundle.Values[bundle.ObjectData](b.Properties, bundle.ObjectProperty) {
		var object struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct {
				CRDs operatorsv1alpha1.CustomResourceDefinitions `json:"customresourcedefinitions"`
			}
		}
		data, err := utilyaml.ToJSON(o.Data)
		if err != nil || json.Unmarshal(data, &object) != nil {
			return content{}
		}
		text := string(data)
		c.objects = append(c.objects, text)
		c.size = c.size + len(text) + strings.Count(text, `"`) + strings.Count(text, `\`)
		switch object.Kind {
		case bundle.CSVKind:
			c.csv, owned = text, object.Spec.CRDs.Owned
		case bundle.CRDKind:
			defined[object.Metadata.Name] = true
		}
	}
	c.complete = c.csv != "" && !slices.ContainsFunc(owned, func(crd operatorsv1alpha1.CRDDescription) bool {
		return !defined[crd.Name]
	})
	return c
}

func (c content) inline() bool { return c.complete && c.size <= MaxInline }

// Inline reports whether OLM can install the bundle without unpacking its image.
func (b *Bundle) Inline() bool { return b.content().inline() }

// SameObjects reports whether two bundles would install the same.
func (b *Bundle) SameObjects(other *Bundle) bool {
	return slices.Equal(b.content().objects, other.content().objects)
}

// csvFromMetadata stands in for the ClusterServiceVersion of a bundle that has only its description. OLM's package
// server needs one.
func (b *Bundle) csvFromMetadata() string {
	type description struct {
		operatorsv1alpha1.ClusterServiceVersionSpec
		Annotations map[string]string                           `json:"annotations"`
		Labels      map[string]string                           `json:"labels"`
		CRDs        operatorsv1alpha1.CustomResourceDefinitions `json:"crdDescriptions"`
		APIServices operatorsv1alpha1.APIServiceDefinitions     `json:"apiServiceDefinitions"`
	}
	described := bundle.Values[description](b.Properties, bundle.MetadataProperty)
	if len(described) == 0 {
		return ""
	}
	d := described[0]
	csv := operatorsv1alpha1.ClusterServiceVersion{
		TypeMeta:   metav1.TypeMeta{APIVersion: operatorsv1alpha1.ClusterServiceVersionAPIVersion, Kind: bundle.CSVKind},
		ObjectMeta: metav1.ObjectMeta{Name: b.Name, Annotations: d.Annotations, Labels: d.Labels},
		Spec:       d.ClusterServiceVersionSpec,
	}
	csv.Spec.CustomResourceDefinitions = d.CRDs
	csv.Spec.APIServiceDefinitions = d.APIServices
	csv.Spec.Version.Version = b.Version()
	csv.Spec.InstallStrategy.StrategyName = operatorsv1alpha1.InstallStrategyNameDeployment
	for _, i := range b.RelatedImages {
		csv.Spec.RelatedImages = append(csv.Spec.RelatedImages, operatorsv1alpha1.RelatedImage{Name: i.Name, Image: i.Image})
	}
	return string(bundle.NewProperty("", csv).Value)
}
