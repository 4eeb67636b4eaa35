package userfile_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestValuesAreThoseThatKubectlWouldSend(t *testing.T) {
	for _, text := range []string{
		"a: yes\nb: 'yes'\nc: 010\nd: 1.10\ne: 2030-01-02\nf: ~\ng: 0x1F\nh: !!str no\non: 1\ni: 9007199254740993",
		"base: &b {x: 1, z: 2}\nmerged: {z: 3, <<: *b}\ntext: |\n  line\n",
	} {
		documents, problems := userfile.Documents("f", []byte(text))
		Check(t, problems.Err())
		if got, want := string(documents[0].JSON), string(Must(yaml.YAMLToJSON([]byte(text)))(t)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestInAPublishedFileTheLastKeyCounts(t *testing.T) {
	for _, text := range []string{
		"a: 1\na: 2",
		"a: {x: 1}\na: {z: 2}",
		"{\"a\": 1,\n\"a\": 2}",
		"kind: List\nkind: Pod\nitems: []",
	} {
		documents, warnings, problems := userfile.Published("f", []byte(text))
		Check(t, problems.Err())
		ErrorContains(t, warnings.Err(), "f:2: the key", "the last counts")
		if got, want := string(documents[0].JSON), string(Must(yaml.YAMLToJSON([]byte(text)))(t)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestLines(t *testing.T) {
	for _, text := range []string{
		"# comment\nspec:\n  list:\n  - a: 1\n  - a.b: 2\n    c: 3\n",
		"{\n\"spec\": {\n\t\"list\": [\n{\"a\": \"\\/\\ud83d\\ude00\"},\n{\"a.b\": 2,\n\"c\": 3}]}}",
	} {
		documents, problems := userfile.Documents("f", []byte(text))
		Check(t, problems.Err())
		for field, want := range map[string]int{"spec.list[1].c": 6, "spec.list[1][a.b]": 5, "spec.list[0].absent": 4, "spec.absent": 2} {
			if got := documents[0].Line(field); got != want {
				t.Errorf("%s is on line %d, want %d", field, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, tc := range []struct{ text, want string }{
		{"a: 1\nb: 2\na: 3", `f:3: the key "a" is repeated; it is also on line 1`},
		{"{\"a\": 1,\n\"a\": 2}", `f:2: the key "a" is repeated`},
		{"kind: List\nitems: []\nitems: []", `the key "items" is repeated`},
		{"a:\n\tb: 1", "line 2 is indented with a tab"},
		{"```yaml\na: 1\n```", "line 1 is a Markdown fence"},
		{"a: 1\nb:\u00a02\nc: 3", "line 2 has a no-break space"},
		{"a: {{ .Value }}", "if this is a template"},
		{"a: caf\xe9", "line 1 is not UTF-8"},
		{"a: .inf", "put it in quotes"},
		{"a: &a [*a]", "limit of 200 levels"},
		{strings.Repeat("[", 300) + strings.Repeat("]", 300), "limit of 200 levels"},
		{strings.Repeat("[", 100_000), "limit of 200 levels"},
		{bomb, "limit of 4 MiB"},
		{"[" + strings.Repeat("1,", userfile.MaxValues) + "]", "limit of 2 million"},
		{strings.Repeat("#", userfile.MaxSize+1), "limit of 32 MiB"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			text, err := userfile.ReadFrom(strings.NewReader(tc.text))
			if err == nil {
				documents, problems := userfile.Documents("f", text)
				if err = problems.Err(); len(documents) > 0 {
					t.Errorf("read %d documents all the same", len(documents))
				}
			}
			ErrorContains(t, err, tc.want)
		})
	}
}
