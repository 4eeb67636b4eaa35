package preflight

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	sigsjson "sigs.k8s.io/json"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// A schema validates objects of one kind from its CRD, with the API server's own code.
type schema struct {
	structure *structural.Structural
	values    *valueValidator
	rules     *cel.Validator
}

func newSchema(definition *apiextensionsv1.CustomResourceDefinition) (s schema, err error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return s, err
	}
	if s.structure, err = structural.NewStructural(&props); err != nil {
		return s, err
	}
	s.values, err = newValueValidator(props)
	s.rules = cel.NewValidator(s.structure, true, celconfig.PerCallLimit)
	return s, err
}

// admit does to an object what creating it would, and fills into with the result as far as that can be read.
func (s schema) admit(ctx context.Context, data []byte, namespace string, into any) (found problem.List) {
	var object map[string]any
	if err := sigsjson.UnmarshalCaseSensitivePreserveInts(data, &object); err != nil {
		return problem.List{{Cause: err.Error()}}
	}
	delete(object, "status")
	var errs field.ErrorList
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{
		ReturnUnknownFieldPaths: true,
	})
	if err != nil {
		found.Add("metadata", err.Error(), "names, labels and annotations are text: put numbers and true or false in quotes")
	} else {
		metadata.Namespace, metadata.ManagedFields = namespace, nil
		errs = apivalidation.ValidateObjectMeta(metadata, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	}
	for _, path := range append(unknown,
		pruning.PruneWithOptions(object, s.structure, true, structural.UnknownFieldPathOptions{
			TrackUnknownFieldPaths: true,
		})...) {
		found.Add(path, "no such field", s.suggest(path))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.structure)
	defaulting.Default(object, s.structure)
	errs = slices.Concat(errs, s.values.validate(nil, object), listtype.ValidateListSetsAndMaps(nil, s.structure, object))

	// The API server skips the rules once the shape is wrong. Here they run all the same, so that
	// everything is told at once, and those that trip over the wrong shape are left out.
	broken, _ := s.rules.Validate(ctx, nil, s.structure, object, nil, celconfig.RuntimeCELCostBudget)
	if len(errs) > 0 {
		broken = slices.DeleteFunc(broken, func(e *field.Error) bool {
			return strings.Contains(e.Detail, "evaluating rule") || strings.Contains(e.Detail, "rule: ")
		})
	}
	for _, e := range append(errs, broken...) {
		cause, fix := describe(e)
		found.Add(strings.TrimPrefix(e.Field, "<nil>"), cause, fix)
	}
	if data, err = json.Marshal(object); err == nil {
		err = sigsjson.UnmarshalCaseSensitivePreserveInts(data, into)
	}
	if err != nil && len(found) == 0 {
		found.Add("spec", err.Error(), "")
	}
	return found
}

func describe(e *field.Error) (cause, fix string) {
	detail := strings.TrimPrefix(e.Detail, " in body ")
	value, isText := e.BadValue.(string)
	switch {
	case e.Type == field.ErrorTypeRequired:
		return "is missing", "add it"
	case e.Type == field.ErrorTypeNotSupported:
		return fmt.Sprintf("%q is not allowed",
			fmt.Sprint(e.BadValue)), "use one of " + strings.TrimPrefix(detail, "supported values: ")
	case e.Type == field.ErrorTypeTypeInvalid:
		return detail, "check the indentation; text that looks like a number needs quotes, and a number must have none"
	case e.Type != field.ErrorTypeInvalid:
		return e.ErrorBody(), ""
	case isText && value != "object" && value != "array":
		return fmt.Sprintf("%.100q is not valid", value), detail
	}
	return detail, ""
}

// suggest names the field that was probably meant.
func (s schema) suggest(path string) string {
	steps := strings.Split(path, ".")
	at := s.structure
	for _, step := range steps[:len(steps)-1] {
		name, _, indexed := strings.Cut(step, "[")
		at = new(at.Properties[name])
		if indexed && at.Items != nil {
			at = at.Items
		}
	}
	typed := strings.ToLower(steps[len(steps)-1])
	for _, name := range slices.Sorted(maps.Keys(at.Properties)) {
		if known := strings.ToLower(name); differsLittle(typed, known) {
			return "did you mean " + name + "?"
		}
	}
	return "check its spelling and indentation"
}

// differsLittle reports whether two words are the same but for up to two letters in one place.
func differsLittle(a, b string) bool {
	whole := len(a)
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	return max(len(a), len(b)) <= min(2, whole/3)
}
