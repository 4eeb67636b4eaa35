package preflight

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/test/framework"
)

func TestValueByValueFindsWhatTheAPIServerFinds(t *testing.T) {
	definitions := framework.Must(kinds.Definitions())(t)
	i := slices.IndexFunc(definitions, func(d *apiextensionsv1.CustomResourceDefinition) bool { return d.Spec.Names.Kind == "HostedCluster" })
	var props apiextensions.JSONSchemaProps
	framework.Check(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definitions[i].Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil))
	whole, _, err := validation.NewSchemaValidator(&props)
	framework.Check(t, err)
	ours := framework.Must(newValueValidator(props))(t)
	described := func(errs field.ErrorList) (all []string) {
		for _, e := range errs {
			e.Detail = strings.TrimPrefix(e.Detail, e.Field)
			cause, fix := describe(e)
			all = append(all, e.Field+": "+cause+": "+fix)
		}
		return slices.Sorted(slices.Values(all))
	}
	for name, spec := range map[string]string{
		"a missing field":    "{}",
		"values of a map":    "{release: {image: a}, nodeSelector: {a: 1, b.c/d: [], e: f}}",
		"items of a list":    "{release: {image: a}, imageContentSources: [{mirrors: 1}, null, {source: a, mirrors: [1]}]}",
		"a map for a list":   "{release: {image: a}, imageContentSources: {source: a}, nodeSelector: [1]}",
		"an unknown value":   "{release: {image: a}, platform: {type: Paper}}",
		"a number too large": "{release: {image: a}, networking: {apiServer: {port: 70000}}}",
		"text too long":      "{release: {image: a}, infraID: " + strings.Repeat("A", 300) + "}",
	} {
		t.Run(name, func(t *testing.T) {
			var object map[string]any
			framework.Check(t, yaml.Unmarshal([]byte("spec: "+spec), &object))
			want := described(validation.ValidateCustomResource(nil, object, whole))
			if diff := cmp.Diff(want, described(ours.validate(nil, object))); diff != "" || len(want) == 0 {
				t.Errorf("%d errors (-whole +ours):\n%s", len(want), diff)
			}
		})
	}
}
