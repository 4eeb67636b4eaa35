package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	"github.com/hangar-project/hangar/internal/validation"
)

// selection is the flags that describe a cluster to `release extract`.
type selection struct {
	included, explain            bool
	profile, featureSet, exclude string
	capabilities                 v1beta1.ReleaseCapabilities
}

func (s *selection) addSelectionFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&s.included, "included", false, "only the objects that a cluster would get")
	flags.BoolVar(&s.explain, "explain", false, "print why each object is in or out; implies --included")
	flags.StringVar(&s.profile, "profile", manifests.HostedProfile, "that cluster's profile")
	flags.StringVar(&s.featureSet, "feature-set", "", "its feature set")
	flags.StringVar(&s.exclude, "exclude", "", "honour exclude.release.openshift.io/`ID`, which hosted clusters do not")
	flags.StringSliceVar(&s.capabilities.Enabled, "enable-cluster-capabilities", nil, "capabilities to add")
	flags.StringSliceVar(&s.capabilities.Disabled, "disable-cluster-capabilities", nil, "capabilities to leave out")
}

func (s *selection) checkSelectionFlags(cmd *cobra.Command) error {
	for _, name := range []string{
		"profile", "feature-set", "exclude", "enable-cluster-capabilities", "disable-cluster-capabilities",
	} {
		if cmd.Flags().Changed(name) && !s.included && !s.explain {
			return misuse("--%s needs --included", name)
		}
	}
	return nil
}

// choose returns the release's files with only the objects that are in.
func (s *selection) choose(r *release.Release, out io.Writer) (map[string][]byte, error) {
	files, err := manifests.Render(r, s.profile)
	if err != nil {
		return nil, err
	}
	all, err := files.Parse()
	if err != nil {
		return nil, err
	}
	known := all.Known()
	if unknown := validation.UnknownCapabilities(s.capabilities, known); len(unknown) > 0 {
		return nil, fmt.Errorf("%s\n  %s", unknown[0].Cause, unknown[0].Fix)
	}
	selector := clusterspec.ManifestSelector(&v1beta1.ClusterSettings{},
		&v1beta1.HangarSpec{Capabilities: s.capabilities}, r.Version, known)
	selector.Profile = s.profile
	selector.FeatureSet = s.featureSet
	selector.Exclude = s.exclude
	selector = selector.WithGatesOf(all)
	chosen := map[string][]byte{}
	rows := [][]string{{"", "FILE", "OBJECT", "WHY"}}
	selected := selector.Select(all)
	for _, m := range all {
		verdict := "out"
		why := cmp.Or(selector.Why(m), "a later file has the same object")
		if slices.Contains(selected, m) {
			document, err := yaml.Marshal(m.Object)
			if err != nil {
				return nil, err
			}
			chosen[m.File] = slices.Concat(chosen[m.File], []byte("---\n"), document)
			verdict = "in"
			why = "it is for the profile " + s.profile
			if m.Deletes() {
				why = "an upgrade deletes this object"
			} else if needed := m.Capabilities(); needed != nil {
				why += fmt.Sprintf(", and %v is on", needed)
			}
		}
		rows = append(rows, []string{verdict, release.ExtractedName(m.File), m.ID().String(), why})
	}
	if !s.explain {
		return chosen, nil
	}
	return chosen, printTable(out, rows)
}
