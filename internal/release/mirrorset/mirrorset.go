// Package mirrorset reads and writes the three kinds in which OpenShift lists image mirrors.
package mirrorset

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// A Kind is one way to list mirrors.
type Kind struct {
	schema.GroupVersionKind
	// list is the field under spec.
	list  string
	byTag bool
}

// Kinds returns all three.
func Kinds() []Kind {
	config := schema.GroupVersion{Group: "config.openshift.io", Version: "v1"}
	return []Kind{
		{config.WithKind("ImageDigestMirrorSet"), "imageDigestMirrors", false},
		{config.WithKind("ImageTagMirrorSet"), "imageTagMirrors", true},
		{
			schema.GroupVersionKind{Group: "operator.openshift.io", Version: "v1alpha1", Kind: policyKind},
			"repositoryDigestMirrors", false,
		},
	}
}

const (
	policyKind = "ImageContentSourcePolicy"
	never      = "NeverContactSource"
)

// Is reports whether a document is of one of the three kinds.
func Is(d userfile.Document) bool {
	return slices.ContainsFunc(Kinds(), func(k Kind) bool { return k.Kind == d.Kind })
}

type set struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta  `json:"metadata"`
	Spec            map[string][]entry `json:"spec"`
	Status          json.RawMessage    `json:"status,omitempty"`
}

type entry struct {
	Source  string   `json:"source"`
	Mirrors []string `json:"mirrors"`
	Policy  string   `json:"mirrorSourcePolicy,omitempty"`
}

// Rules reads one object of any of the three kinds.
func Rules(d userfile.Document) (rules registry.Mirrors, problems problem.List) {
	i := slices.IndexFunc(Kinds(), func(k Kind) bool { return k.Kind == d.Kind })
	if d.Kind == "Template" {
		return nil, d.Problem("kind", "this is a Template, which only holds objects",
			"fill it in with `oc process --local -f`, and give the result")
	}
	if i < 0 {
		return nil, d.Problem("kind", fmt.Sprintf("%q is not a kind that lists mirrors", d.Kind),
			"give an ImageDigestMirrorSet, an ImageTagMirrorSet or an ImageContentSourcePolicy")
	}
	kind := Kinds()[i]
	if want := kind.GroupVersion().String(); d.APIVersion != want {
		return nil, d.Problem("apiVersion", fmt.Sprintf("%s is not in %q", d.Kind, d.APIVersion), "write "+want)
	}
	var s set
	problems = d.Decode(&s)
	for _, list := range slices.Sorted(maps.Keys(s.Spec)) {
		if list != kind.list {
			problems = append(problems,
				d.Problem("spec."+list, "no such field in an "+d.Kind, "its list is called "+kind.list)...)
		}
	}
	for i, e := range s.Spec[kind.list] {
		field := fmt.Sprintf("spec.%s[%d]", kind.list, i)
		rule := registry.MirrorRule{
			Source:             e.Source,
			Mirrors:            e.Mirrors,
			ByDigest:           !kind.byTag,
			ByTag:              kind.byTag,
			NeverContactSource: e.Policy == never,
		}
		if err := rule.Validate(); err != nil {
			problems = append(problems, d.Problem(field, err.Error(), "")...)
		} else if e.Policy != "" && kind.Kind == policyKind {
			problems = append(problems,
				d.Problem(field+".mirrorSourcePolicy", "no such field in an "+policyKind, "use an ImageDigestMirrorSet")...)
		} else if e.Policy != "" && e.Policy != never && e.Policy != "AllowContactingSource" {
			problems = append(problems,
				d.Problem(field+".mirrorSourcePolicy", fmt.Sprintf("%q is not a policy", e.Policy),
					"write NeverContactSource or AllowContactingSource")...)
		}
		rules = append(rules, rule)
	}
	return rules, problems
}

// All reads documents that must each be of one of the three kinds.
func All(documents []userfile.Document) (rules registry.Mirrors, problems problem.List) {
	for _, d := range documents {
		more, wrong := Rules(d)
		rules = append(rules, more...)
		problems = append(problems, wrong...)
	}
	return rules, problems
}

// Overrides reads SOURCE=REPLACEMENT pairs, with commas between. The source is then never asked.
func Overrides(text string) (rules registry.Mirrors, err error) {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		source, mirror, ok := strings.Cut(strings.TrimSpace(pair), "=")
		rule := registry.MirrorRule{
			Source:             source,
			Mirrors:            []string{mirror},
			ByDigest:           true,
			ByTag:              true,
			NeverContactSource: true,
		}
		if !ok {
			return nil, fmt.Errorf("%q is not SOURCE=REPLACEMENT", pair)
		}
		if err := rule.Validate(); err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// Render writes rules as an ImageDigestMirrorSet and an ImageTagMirrorSet, leaving out one that would be empty.
func Render(name string, rules registry.Mirrors) ([]byte, error) {
	var documents [][]byte
	for _, kind := range Kinds()[:2] {
		s := set{Metadata: metav1.ObjectMeta{Name: name}, Spec: map[string][]entry{}}
		s.SetGroupVersionKind(kind.GroupVersionKind)
		for _, rule := range rules {
			e := entry{Source: rule.Source, Mirrors: rule.Mirrors}
			if rule.NeverContactSource {
				e.Policy = never
			}
			if kind.byTag && rule.ByTag || !kind.byTag && rule.ByDigest {
				s.Spec[kind.list] = append(s.Spec[kind.list], e)
			}
		}
		document, err := yaml.Marshal(s)
		if err != nil {
			return nil, err
		}
		if len(s.Spec) > 0 {
			documents = append(documents, document)
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
