package userfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	sigsjson "sigs.k8s.io/json"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// Limits on one file. Values are counted before parsing, by the marks that can begin one.
const (
	MaxDepth  = 200
	MaxValues = 2_000_000
	// MaxAliased bounds, in bytes, what YAML aliases may add.
	MaxAliased = 4 << 20
)

// A Document is one object, or other value, of a YAML or JSON file.
type Document struct {
	File string
	// JSON is the value as kubectl would send it.
	JSON []byte
	// These are empty where the value is not a Kubernetes object.
	APIVersion, Kind, Namespace, Name string

	node *yaml.Node
	keys keyIndex
}

// Documents parses a file's text. It drops empty documents and unpacks Lists. A document that is
// wrong gives a problem; a syntax error also hides all that follows it.
func Documents(file string, text []byte) ([]Document, problem.List) {
	c := converter{file: file}
	documents := c.read(text)
	return documents, c.problems
}

// Published is Documents for a file that our user cannot edit. As in Kubernetes' own decoder, the last of
// two equal keys counts, and that gives only a warning.
func Published(file string, text []byte) (documents []Document, warnings, problems problem.List) {
	c := converter{file: file, lenient: true}
	documents = c.read(text)
	return documents, c.warnings, c.problems
}

func (c *converter) read(text []byte) (documents []Document) {
	values := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
		values += bytes.Count(text, []byte(mark))
	}
	if values > MaxValues {
		c.problems = problem.List{
			{File: c.file, Cause: "it has more than the limit of 2 million lines and values", Fix: "split it"},
		}
		return nil
	}
	roots, err := parse(text)
	for _, root := range roots {
		documents = append(documents, c.documents(root, "", "")...)
	}
	if err != nil {
		c.problems = append(c.problems, syntaxProblem(c.file, text, err))
	}
	return documents
}

func parse(text []byte) (roots []*yaml.Node, err error) {
	// JSON has escapes that YAML lacks, and may be a stream of objects.
	if trimmed := bytes.TrimSpace(text); bytes.HasPrefix(trimmed, []byte("{")) || bytes.HasPrefix(trimmed, []byte("[")) {
		if roots, err := parseJSON(text); err == nil {
			return roots, nil
		}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, err
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			roots = append(roots, root)
		}
	}
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

func syntaxProblem(file string, text []byte, err error) problem.Problem {
	p := problem.Problem{
		File: file, Cause: "not YAML or JSON: " + err.Error(), Fix: "check the indentation, quotes and brackets around there",
	}
	if parts := yamlError.FindStringSubmatch(err.Error()); parts != nil {
		p.Line, _ = strconv.Atoi(parts[1])
		p.Cause = "not YAML or JSON: " + parts[2]
	}
	if strings.Contains(p.Cause, "max depth") {
		p.Cause, p.Fix = tooDeep, ""
		return p
	}
	p.Fix = cmp.Or(PasteError(text), p.Fix)
	return p
}

// PasteError says how to fix what pasting from a web page or a chat did to YAML, or is "". It quotes nothing.
func PasteError(text []byte) string {
	for _, mistake := range []struct{ pattern, fix string }{
		{"(?m)^```", "is a Markdown fence; remove it"},
		{`(?m)^ *\t`, "is indented with a tab; use spaces"},
		{`\x{a0}`, "has a no-break space; use a plain one"},
	} {
		if at := regexp.MustCompile(mistake.pattern).FindIndex(text); at != nil {
			return fmt.Sprintf("line %d %s", 1+bytes.Count(text[:at[0]], []byte("\n")), mistake.fix)
		}
	}
	return ""
}

// Locate gives problems with this document's fields their file and line.
func (d Document) Locate(problems ...problem.Problem) problem.List {
	located := make(problem.List, len(problems))
	for i, p := range problems {
		p.File, p.Line = d.File, d.Line(p.Field)
		located[i] = p
	}
	return located
}

// Problem is one located problem.
func (d Document) Problem(field, cause, fix string) problem.List {
	var one problem.List
	one.Add(field, cause, fix)
	return d.Locate(one...)
}

// Decode fills a struct, and refuses fields that it does not have.
func (d Document) Decode(into any) (problems problem.List) {
	unknown, err := sigsjson.UnmarshalStrict(d.JSON, into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return d.Problem(mistyped.Field, fmt.Sprintf("a %s does not belong here", strings.Fields(mistyped.Value)[0]),
			"check the indentation, and put text that looks like a number in quotes")
	}
	if err != nil {
		return d.Problem("", err.Error(), "")
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[sigsjson.FieldError](err); ok {
			problems = append(problems, d.Problem(field.FieldPath(), "no such field", "check its spelling and indentation")...)
		}
	}
	return problems
}

// RequireIdentity reports a document that is not a Kubernetes object with a name.
func (d Document) RequireIdentity() problem.List {
	const fix = "every object has apiVersion, kind and metadata.name, spelled and indented so"
	switch {
	case d.APIVersion == "":
		return d.Problem("apiVersion", "is missing", fix)
	case d.Kind == "":
		return d.Problem("kind", "is missing", fix)
	case d.Name == "":
		return d.Problem("metadata.name", "is missing, or is not text", fix)
	}
	return nil
}

// RequireKindAndName is RequireIdentity as OpenShift's tools have it, which miss no apiVersion until they apply the object.
func (d Document) RequireKindAndName() problem.List {
	d.APIVersion = "any"
	return d.RequireIdentity()
}
