package manifests_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
	. "github.com/hangar-project/hangar/test/framework"
)

func object(kind, name, annotations string) []byte {
	return fmt.Appendf(nil,
		`{apiVersion: v1, kind: %s, metadata: {name: %s, annotations: {include.release.openshift.io/p: "true", %s}}}`,
		kind, name, annotations)
}

func TestSelection(t *testing.T) {
	const set, gate, major, capability = "release.openshift.io/feature-set: ", "release.openshift.io/feature-gate: ", "release.openshift.io/major-version: ", "capability.openshift.io/name: "
	s := manifests.Selector{
		Profile:      "p",
		FeatureGates: map[string]bool{"On": true},
		Major:        4,
		Capabilities: []string{"A", "B"},
		Exclude:      "x",
		Overrides:    []manifests.Override{{Kind: "Secret", Namespace: "any", Name: "a", Unmanaged: true}},
	}
	for _, tc := range []struct{ kind, annotations, why string }{
		{"ConfigMap", "", ""},
		{"ConfigMap", `exclude.release.openshift.io/x: "true"`, "excluded from x"},
		{"ConfigMap", `exclude.release.openshift.io/y: "true"`, ""},
		{"ConfigMap", set + "'OKD,Default'", ""},
		{"ConfigMap", set + "TechPreviewNoUpgrade", "not Default"},
		{"ConfigMap", set + "'Default, OKD'", "unknown feature set"},
		{"ConfigMap", set + "Default, " + gate + "'On'", "both a feature set and feature gates"},
		{"ConfigMap", gate + "'On, -Off'", ""},
		{"ConfigMap", gate + "'-On'", "On is on"},
		{"ConfigMap", gate + "'Off'", "Off is off"},
		{"ConfigMap", major + "'4'", "only a CRD"},
		{"CustomResourceDefinition", major + "'4,5'", ""},
		{"CustomResourceDefinition", major + "'-5'", ""},
		{"CustomResourceDefinition", major + "'5'", "not 4"},
		{"CustomResourceDefinition", major + "'-4'", "not 4"},
		{"CustomResourceDefinition", major + "'4,-4'", "malformed"},
		{"ConfigMap", capability + "A+B", ""},
		{"ConfigMap", capability + "A+C", "C is off"},
		{"ConfigMap", capability + "a", "a is off"},
		{"ConfigMap", capability + "C, " + capability + "A", ""},
		{"ConfigMap", "b: true", "is not text"},
		{"CustomResourceDefinition", major + "'4,'", ""},
		{"Secret", "", "unmanaged"},
	} {
		why := s.Why(Must(manifests.Files{"release-manifests/a.yaml": object(tc.kind, "a", tc.annotations)}.Parse())(t)[0])
		if !strings.Contains(why, tc.why) || (why == "") != (tc.why == "") {
			t.Errorf("%s with %s: got %q, want %q", tc.kind, tc.annotations, why, tc.why)
		}
	}
}

func TestGatesComeFromTheReleasesOwnFeatureGate(t *testing.T) {
	all := Must(manifests.Files{
		"release-manifests/gates.yaml": Must(os.ReadFile(Data(t, "payload/main/api/featureGate-*")[0]))(t),
	}.Parse())(t)
	s := manifests.Selector{Profile: manifests.HostedProfile, Major: 4}.WithGatesOf(all)
	if len(s.FeatureGates) == 0 || s.FeatureGates["AWSDedicatedHosts"] || len(s.Select(all)) > 0 {
		t.Errorf("gates %v, selected %v", s.FeatureGates, s.Select(all))
	}
}

func TestOnlyManifestsIsTemplated(t *testing.T) {
	const text = "a: '{{ .ClusterProfile }} {{ .Images.tool }}'"
	r := &release.Release{Components: []release.Component{{Name: "tool", Image: "s.io/tool:1"}}, Files: map[string][]byte{
		"manifests/a.yaml": []byte(text), "release-manifests/a.yaml": []byte(text), "release-manifests/notes.txt": nil,
	}}
	files := Must(manifests.Unpack(Must(Must(manifests.Render(r, "p"))(t).Pack())(t)))(t)
	diff := cmp.Diff(manifests.Files{
		"manifests/a.yaml": []byte("a: 'p s.io/tool:1'"), "release-manifests/a.yaml": []byte(text),
	},
		files)
	if diff != "" {
		t.Error(diff)
	}
}

func TestOneWrongManifestRefusesAll(t *testing.T) {
	for want, text := range map[string]string{
		"/release-manifests/b.yaml:2: not YAML": "a: 1\nb: [",
		"metadata.name: is missing":             "{apiVersion: v1, kind: ConfigMap}",
		"is in this file twice": string(object("ConfigMap", "a", "")) + "\n---\n" +
			string(object("ConfigMap", "a", "")),
	} {
		_, err := manifests.Files{
			"release-manifests/a.yaml": object("ConfigMap", "a", ""), "release-manifests/b.yaml": []byte(text),
		}.Parse()
		ErrorContains(t, err, want)
	}
}

func TestAManifestThatCannotBeAppliedFailsAlone(t *testing.T) {
	for want, text := range map[string][]byte{
		"no apiVersion": []byte("{kind: ConfigMap, metadata: {name: b}}"),
		`is "True"`:     object("ConfigMap", "b", `release.openshift.io/delete: "True"`),
	} {
		files := manifests.Files{"release-manifests/a.yaml": object("ConfigMap", "a", ""), "release-manifests/b.yaml": text}
		all := Must(files.Parse())(t)
		Check(t, all[0].Validate())
		ErrorContains(t, all[1].Validate(), want)
	}
}

func TestLevels(t *testing.T) {
	files := manifests.Files{}
	for name, kind := range map[string]string{
		"manifests/0000_90_z_a":         "A",
		"release-manifests/0000_10_x_b": "A",
		"release-manifests/0000_10_x_c": "A",
		"release-manifests/0000_10_y_d": "A",
		"release-manifests/0000_20_x_e": "A",
		"release-manifests/0000_20_x_f": "Job",
		"release-manifests/0000_20_y_g": "A",
		"release-manifests/h":           "A",
		"release-manifests/i":           "A",
	} {
		files[name+".yaml"] = object(kind, "o-"+name[len(name)-1:], "")
	}
	got := ""
	for _, level := range Must(files.Parse())(t).Levels() {
		for _, group := range level {
			for _, m := range group {
				got += m.GetName()[2:]
			}
			got += " "
		}
		got += "| "
	}
	if want := "a | bc d | e | f | g | h | i | "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
