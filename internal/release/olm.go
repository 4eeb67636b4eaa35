package release

import (
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

const (
	// OLMCapability switches OLM on and off.
	OLMCapability = "OperatorLifecycleManager"
	// OLMUser is who OLM is to the API server. It installs whatever roles a bundle brings, so it is an administrator.
	OLMUser = "hangar:operator-lifecycle-manager"
	// OLMCatalogNamespace has the CatalogSources that serve every namespace.
	OLMCatalogNamespace = "openshift-marketplace"
)

// OLMResources are those without which OLM does not start, as VERSION/PLURAL of operators.coreos.com.
func OLMResources() []string {
	return []string{
		"v1alpha1/catalogsources", "v1alpha1/clusterserviceversions", "v1alpha1/installplans", "v1alpha1/subscriptions",
		"v1/olmconfigs", "v1/operatorgroups", "v1/operators", "v2/operatorconditions",
	}
}

// OLMPrograms are those of the component operator-lifecycle-manager.
func OLMPrograms() []string { return []string{v1beta1.OLMProgram, v1beta1.CatalogProgram} }

// hasPackageServer reports whether that component is OpenShift's whole one, whose manifests would deploy a third binary.
func (r *Release) hasPackageServer() bool {
	if _, ok := r.Component(v1beta1.OLM); !ok || !r.IsOpenShift() {
		return false
	}
	for name := range r.Files {
		if strings.HasPrefix(name, ReleaseManifestsDir+"/0000_50_olm_") && strings.Contains(name, "packageserver") {
			return true
		}
	}
	return false
}
