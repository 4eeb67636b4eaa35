package payload

import (
	"slices"
	"testing"

	"github.com/hangar-project/hangar/internal/release/manifests"
)

func TestAssumedNamespaces(t *testing.T) {
	role := func(metadata string) string {
		return "---\n{apiVersion: v1, kind: Role, metadata: {name: a, " + metadata + "}}\n"
	}
	for name, tc := range map[string]struct {
		manifests string
		want      []string
	}{
		"one of the control plane is made":  {role("namespace: openshift-apiserver"), []string{"openshift-apiserver"}},
		"any other is left to its operator": {role("namespace: addons"), nil},
		"a deletion needs none": {
			role("namespace: openshift, annotations: {release.openshift.io/delete: 'true'}"), nil,
		},
		"the release's own wins": {
			role("namespace: openshift") + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: openshift}}", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			selected, err := manifests.Files{"a.yaml": []byte(tc.manifests)}.Parse()
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, m := range assumedNamespaces(selected) {
				got = append(got, m.GetName())
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
