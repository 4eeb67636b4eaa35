package pin

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// pinOLM checks that a release with OLM has its CRDs, and notes the images that OLM has workers run.
func pinOLM(rel *release.Release, all manifests.Manifests, pinned *v1beta1.PinnedRelease) error {
	if _, ok := rel.Component(v1beta1.OLM); !ok {
		return nil
	}
	rel.PinImages(pinned, v1beta1.OLM, release.RegistryImage)
	var lacking []string
	for _, resource := range release.OLMResources() {
		name := path.Base(resource) + ".operators.coreos.com"
		if !slices.ContainsFunc(all, func(m manifests.Manifest) bool {
			return m.ID() == manifests.DefinitionID(name) &&
				m.GetAnnotations()["include.release.openshift.io/"+manifests.HostedProfile] == "true"
		}) {
			lacking = append(lacking, name)
		}
	}
	if lacking != nil {
		return fmt.Errorf("release %s has %s, and lacks its CRDs: %s\n"+
			"  build it with those manifests, each annotated include.release.openshift.io/%s: \"true\"",
			rel.Version, v1beta1.OLM, strings.Join(lacking, ", "), manifests.HostedProfile)
	}
	return nil
}
