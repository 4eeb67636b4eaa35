package olm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// An InstallMode says which namespaces an operator watches. The zero value leaves the choice to Hangar.
type InstallMode struct {
	Type       operatorsv1alpha1.InstallModeType
	Namespaces []string
}

const (
	allNamespaces   = operatorsv1alpha1.InstallModeTypeAllNamespaces
	ownNamespace    = operatorsv1alpha1.InstallModeTypeOwnNamespace
	singleNamespace = operatorsv1alpha1.InstallModeTypeSingleNamespace
	multiNamespace  = operatorsv1alpha1.InstallModeTypeMultiNamespace
)

// ParseInstallMode reads MODE[=NAMESPACE,...].
func ParseInstallMode(text string) (InstallMode, error) {
	kind, list, _ := strings.Cut(text, "=")
	m := InstallMode{Type: operatorsv1alpha1.InstallModeType(kind)}
	for namespace := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		m.Namespaces = append(m.Namespaces, namespace)
		if validation.IsDNS1123Label(namespace) != nil {
			return m, fmt.Errorf("%q is not the name of a namespace", namespace)
		}
	}
	m.Namespaces = slices.Compact(slices.Sorted(slices.Values(m.Namespaces)))
	switch n := len(m.Namespaces); {
	case text == "", n == 0 && (m.Type == allNamespaces || m.Type == ownNamespace), n == 1 &&
		m.Type == singleNamespace, n > 0 && m.Type == multiNamespace:
		return m, nil
	}
	return m, fmt.Errorf("%q is none of AllNamespaces, OwnNamespace, SingleNamespace=NAME and MultiNamespace=NAME,NAME", text)
}

// targets are as an OperatorGroup has them: none means all.
func (m InstallMode) targets(own string) []string {
	if m.Type == ownNamespace {
		return []string{own}
	}
	return m.Namespaces
}

func watching(targets []string) string {
	return cmp.Or(strings.Join(targets, ", "), "all namespaces")
}

// supports applies the rule that OLM will.
func (c *Cluster) supports(csv *operatorsv1alpha1.ClusterServiceVersion, targets []string) error {
	modes, err := operatorsv1alpha1.NewInstallModeSet(csv.Spec.InstallModes)
	if err != nil {
		return fmt.Errorf("%s: spec.installModes: %w", csv.Name, err)
	}
	watched := targets
	if len(watched) == 0 {
		watched = []string{metav1.NamespaceAll}
	}
	if modes.Supports(c.Namespace, watched) == nil {
		return nil
	}
	var supported []string
	for _, m := range csv.Spec.InstallModes {
		if m.Supported {
			supported = append(supported, string(m.Type))
		}
	}
	return fmt.Errorf("%s does not support the install mode that watches %s; it supports %s",
		csv.Name, watching(targets), cmp.Or(strings.Join(supported, ", "), "none"))
}

// group returns the OperatorGroup to make, or nil if the namespace has one that fits.
func (c *Cluster) group(
	in inventory, csv *operatorsv1alpha1.ClusterServiceVersion, mode InstallMode,
) (*operatorsv1.OperatorGroup, error) {
	if mode.Type == singleNamespace && mode.Namespaces[0] == c.Namespace {
		return nil, fmt.Errorf("--install-mode: %s is the operator's own namespace\n  use OwnNamespace", c.Namespace)
	}
	if len(in.groups) > 1 {
		return nil, fmt.Errorf("%s has %d OperatorGroups, and OLM installs nothing where there is more than one\n"+
			"  delete all but one", c.Namespace, len(in.groups))
	}
	if len(in.groups) == 1 {
		group := in.groups[0]
		targets := slices.Sorted(slices.Values(group.Spec.TargetNamespaces))
		if targets == nil && group.Spec.Selector != nil {
			targets = slices.DeleteFunc(slices.Sorted(slices.Values(group.Status.Namespaces)),
				func(n string) bool { return n == "" })
		}
		err := c.supports(csv, targets)
		if mode.Type != "" && !slices.Equal(targets, mode.targets(c.Namespace)) {
			err = fmt.Errorf("--install-mode asks to watch %s", watching(mode.targets(c.Namespace)))
		}
		if err != nil {
			return nil, fmt.Errorf("%w\n"+
				"  the OperatorGroup %s has every operator here watch %s: change it, or use another namespace",
				err, group.Name, watching(targets))
		}
		return nil, nil
	}
	if mode.Type == "" && c.supports(csv, nil) != nil {
		mode.Type = ownNamespace
	}
	if err := c.supports(csv, mode.targets(c.Namespace)); err != nil {
		return nil, fmt.Errorf("%w\n  choose one with --install-mode", err)
	}
	return &operatorsv1.OperatorGroup{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Namespace, Name: "operator-sdk-og", Labels: map[string]string{managedBy: "hangar"},
		},
		Spec: operatorsv1.OperatorGroupSpec{TargetNamespaces: mode.targets(c.Namespace)},
	}, nil
}
