package framework

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

// AsPeopleSaveIt returns a YAML file in other forms that mean the same, by name.
func AsPeopleSaveIt(t testing.TB, clean string) map[string]string {
	t.Helper()
	var objects, served []string
	for document := range strings.SplitSeq("\n"+clean, "\n---\n") {
		object := Must(yaml.YAMLToJSON([]byte(document)))(t)
		if string(object) != "null" {
			objects = append(objects, string(object))
			served = append(served, string(bytes.Replace(object, []byte(`"metadata":{`), []byte(`"metadata":{"uid":"0","resourceVersion":"7","generation":2,`), 1)))
		}
	}
	list := func(items []string) string {
		return `{"apiVersion":"v1","kind":"List","metadata":{"resourceVersion":""},"items":[` + strings.Join(items, ",\n\t") + `]}`
	}
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	return map[string]string{
		"CRLF":                windows,
		"a byte-order mark":   "\ufeff" + clean,
		"UTF-16":              Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))(t),
		"UTF-16, big-endian":  Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean))(t),
		"comments":            "# größe\n" + strings.ReplaceAll(clean, "\nspec:\n", "\nspec: # here\n# and here\n"),
		"empty documents":     "---\n# nothing\n---\n" + clean + "\n---\n\n---\n...\n",
		"a JSON List":         list(objects),
		"a JSON stream":       strings.Join(objects, "\n"),
		"kubectl get -o yaml": string(Must(yaml.JSONToYAML([]byte(list(served))))(t)),
	}
}
