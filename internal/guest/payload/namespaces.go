package payload

import (
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// assumedNamespaces returns the namespaces of a standalone control plane that some manifests use and none makes.
// Any other missing namespace is left to the operator that brings it.
func assumedNamespaces(selected manifests.Manifests) (assumed manifests.Manifests) {
	used := map[string]bool{}
	declared := map[manifests.ID]bool{}
	for _, m := range selected {
		declared[m.ID()] = true
		if !m.Deletes() {
			used[m.GetNamespace()] = true
		}
	}
	for _, name := range openshift.ControlPlaneNamespaces() {
		if used[name] && !declared[manifests.ID{Kind: "Namespace", Name: name}] {
			assumed = append(assumed, manifestOf(namespace(name)))
		}
	}
	return assumed
}
