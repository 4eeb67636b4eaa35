package clusterspec

import (
	"strings"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// Mirrors returns a cluster's imageContentSources as rules.
func Mirrors(spec *v1beta1.ClusterSettings) (rules registry.Mirrors) {
	for _, s := range spec.ImageContentSources {
		// The built-in release names its images by tag, and a container runtime the pause image.
		byTag := strings.HasPrefix(s.Source+"/", release.UpstreamRegistry+"/")
		rules = append(rules, registry.MirrorRule{Source: s.Source, Mirrors: s.Mirrors, ByDigest: true, ByTag: byTag})
	}
	return rules
}
