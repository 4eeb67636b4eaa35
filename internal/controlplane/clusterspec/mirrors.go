package clusterspec

import (
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// Mirrors returns a cluster's imageContentSources as rules.
func Mirrors(spec *v1beta1.ClusterSettings) (rules registry.Mirrors) {
	for _, s := range spec.ImageContentSources {
		rules = append(rules, registry.MirrorRule{Source: s.Source, Mirrors: s.Mirrors, ByDigest: true})
	}
	return rules
}
