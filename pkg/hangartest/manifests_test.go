package hangartest

import (
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

const converted = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hats.example.com
spec:
  conversion:
    webhook:
      clientConfig:
        service: {namespace: system, name: hooks, path: /convert}
`

func TestManifestsAreReadAsPeopleSaveThem(t *testing.T) {
	server := WebhookServer{Host: "127.0.0.1", Port: 9443, certificate: []byte("CA")}
	for name, text := range AsPeopleSaveIt(t, converted) {
		found := Must(readManifests([]string{WriteFile(t, "crd.yaml", text)}, nil))(t)
		const want = `"clientConfig":{"caBundle":"Q0E=","url":"https://127.0.0.1:9443/convert"}`
		if got := string(Must(server.redirect(found[0]))(t)); !strings.Contains(got, want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestMistakesAreFoundBeforeAnythingStarts(t *testing.T) {
	t.Setenv("HANGARTEST_BINARY", "no-such-hangar")
	for words, options := range map[string][]Option{
		"absent":                          {CRDs("absent")},
		"has no MutatingWebhook":          {Webhooks(WriteFile(t, "crd.yaml", converted))},
		"leave out Version and Nodes":     {CloneOf("a"), Nodes(1)},
		"or name it in HANGARTEST_BINARY": nil,
	} {
		_, err := Start(t.Context(), options...)
		ErrorContains(t, err, words)
	}
}
