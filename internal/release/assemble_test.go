package release

import (
	"strings"
	"testing"
)

func TestAFolderIsCheckedMoreStrictlyThanAnImage(t *testing.T) {
	object := func(annotations string) string {
		return "{apiVersion: v1, kind: A, metadata: {name: a, annotations: {include.release.openshift.io/p: 'true', " + annotations + "}}}"
	}
	for name, tc := range map[string]struct{ text, inDir, inImage, warning string }{
		"a repeated key is a warning": {text: object("a: b, a: c"), warning: "the last counts"},
		"an annotation is not text":   {text: object("a: true"), inDir: "a value is not text"},
		"a deletion is misspelled":    {text: object(DeleteAnnotation + ": 'True'"), inDir: `is "True"`},
		"no apiVersion":               {text: strings.Replace(object(""), "apiVersion: v1, ", "", 1), inDir: "apiVersion: is missing"},
		"no name":                     {text: strings.Replace(object(""), "name: a, ", "", 1), inDir: "metadata.name", inImage: "metadata.name"},
	} {
		t.Run(name, func(t *testing.T) {
			for fromDir, want := range map[bool]string{true: tc.inDir, false: tc.inImage} {
				said := ""
				b := &builder{progress: func(message string) { said += message }}
				got := b.checkManifests("a.yaml", []byte(tc.text), fromDir).Error()
				if !strings.Contains(got, want) || (got == "") != (want == "") || !strings.Contains(said, tc.warning) {
					t.Errorf("from a folder %t: got %q after %q, want %q", fromDir, got, said, want)
				}
			}
		})
	}
}
