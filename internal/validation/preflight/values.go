package preflight

import (
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A valueValidator runs the API server's validator on one value at a time. Given a whole object, that compares
// each error with all before it, which is quadratic.
type valueValidator struct {
	own    validation.SchemaValidator
	fields map[string]*valueValidator
	// elements is for the items of a list, or the values of a map.
	elements *valueValidator
}

func newValueValidator(props apiextensions.JSONSchemaProps) (v *valueValidator, err error) {
	v = &valueValidator{fields: map[string]*valueValidator{}}
	for name, child := range props.Properties {
		if v.fields[name], err = newValueValidator(child); err != nil {
			return nil, err
		}
	}
	if props.Items != nil && props.Items.Schema != nil {
		v.elements, err = newValueValidator(*props.Items.Schema)
	} else if props.AdditionalProperties != nil && props.AdditionalProperties.Schema != nil {
		v.elements, err = newValueValidator(*props.AdditionalProperties.Schema)
	}
	if err != nil {
		return nil, err
	}
	props.Properties = nil
	props.Items = nil
	props.AdditionalProperties = nil
	v.own, _, err = validation.NewSchemaValidator(&props)
	return v, err
}

// validate takes any value if v is nil.
func (v *valueValidator) validate(path *field.Path, value any) field.ErrorList {
	if v == nil {
		return nil
	}
	errs := validation.ValidateCustomResource(path, value, v.own)
	// The parts of a value of the wrong type have no schema.
	if slices.ContainsFunc(errs, func(e *field.Error) bool { return e.Type == field.ErrorTypeTypeInvalid }) {
		return errs
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			errs = append(errs, v.elements.validate(path.Index(i), item)...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			child, declared := v.fields[name]
			if !declared {
				child = v.elements
			}
			errs = append(errs, child.validate(path.Child(name), value[name])...)
		}
	}
	return errs
}
