package mirrorset_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
)

func read(text string) (registry.Mirrors, error) {
	documents, unreadable := userfile.Load([]string{"-"}, strings.NewReader(text))
	rules, wrong := mirrorset.All(documents)
	return rules, append(unreadable, wrong...).Err()
}

const sample = `apiVersion: config.openshift.io/v1
kind: ImageDigestMirrorSet
metadata: {name: a}
spec:
  imageDigestMirrors:
  - {source: "*.s.io", mirrors: [m.io/x, n.io], mirrorSourcePolicy: NeverContactSource}
`

func TestUpstreamFilesHoweverTheyAreSaved(t *testing.T) {
	for _, path := range Data(t, "mirrors/*/*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text := string(Must(os.ReadFile(path))(t))
			rules, err := read(text)
			isTemplate := strings.Contains(text, "kind: Template")
			if isTemplate {
				ErrorContains(t, err, "this is a Template", "oc process")
			} else if Check(t, err); len(rules) != strings.Count(text, " source: ") {
				t.Errorf("read %d rules", len(rules))
			}
			// Each name in the file, and each policy, must be in the rules and nothing else.
			listed, blocked := 0, 0
			for _, rule := range rules {
				listed += len(rule.Mirrors)
				Contains(t, text, append([]string{"source: " + rule.Source}, rule.Mirrors...)...)
				if rule.NeverContactSource {
					blocked++
				}
			}
			if !isTemplate && (listed != len(regexp.MustCompile(`(?m)^ +- \S+/\S+ *$`).FindAllString(text, -1)) || blocked != strings.Count(text, "NeverContactSource")) {
				t.Errorf("read %d mirrors and %d blocks", listed, blocked)
			}
			for form, saved := range AsPeopleSaveIt(t, text) {
				again, err := read(saved)
				if diff := cmp.Diff(rules, again); diff != "" || (err != nil) != isTemplate {
					t.Errorf("%s: %v\n%s", form, err, diff)
				}
			}
		})
	}
}

func TestSlipsAreNotReadAsFewerMirrors(t *testing.T) {
	for _, tc := range []struct{ old, slip, want string }{
		{"imageDigestMirrors", "imageTagMirrors", "stdin:5: spec.imageTagMirrors: no such field"},
		{"mirrors:", "Mirrors:", "spec.imageDigestMirrors[0].Mirrors: no such field"},
		{"[m.io/x, n.io]", "m.io", "does not belong here"},
		{"m.io/x", "'https://m.io'", `mirror "https://m.io" is malformed`},
		{"NeverContactSource", "Never", `"Never" is not a policy`},
		{"/v1", "/v1alpha1", "write config.openshift.io/v1"},
		{"ImageDigestMirrorSet", "ConfigMap", "not a kind that lists mirrors"},
		{sample, "# nothing", "there is no object in it"},
	} {
		_, err := read(strings.Replace(sample, tc.old, tc.slip, 1))
		ErrorContains(t, err, tc.want)
	}
}

func FuzzMirrorSets(f *testing.F) {
	f.Add(sample)
	f.Add(`{"apiVersion":"config.openshift.io/v1","kind":"ImageTagMirrorSetList","items":[{"spec":{"imageTagMirrors":[{"source":"s.io","mirrors":["m.io"]}]}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := read(text)
		if err != nil || len(rules) == 0 {
			return
		}
		again := Must(read(string(Must(mirrorset.Render("a", rules))(t))))(t)
		for _, ref := range []registry.Ref{{Host: "a.s.io", Repository: "r", Digest: "sha256:0"}, {Host: "s.io", Repository: "r", Tag: "1"}} {
			if diff := cmp.Diff(rules.Locations(ref), again.Locations(ref)); diff != "" {
				t.Errorf("written and read again: %s", diff)
			}
		}
	})
}
