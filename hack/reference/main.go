// Reference writes the manual's CLI and API pages from the code, into the directory given.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/hangar-project/hangar/internal/cli"
	"github.com/hangar-project/hangar/internal/kinds"
)

const notice = "<!-- Written by `make generate`. Do not edit. -->\n\n"

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: reference DOCS BASE")
		os.Exit(2)
	}
	api, err := apiPage()
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(os.Args[1], "api.md"), api, 0o644), os.WriteFile(filepath.Join(os.Args[1], "cli.md"), cliPage(), 0o644), writeBase(os.Args[2]))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func cliPage() []byte {
	page := bytes.NewBufferString(notice + "# Command reference\n\n" +
		"Results go to stdout and progress to stderr. The exit status is 0 for success, 1 for a failure and 2 for wrong usage.\n" +
		"`hangar completion bash|zsh|fish|powershell` prints a completion script.\n")
	for _, cmd := range documented(cli.Root()) {
		text := cmd.Long
		if text == "" {
			text = cmd.Short + "."
		}
		fmt.Fprintf(page, "\n## %s\n\n%s\n\n```\n%s\n", cmd.CommandPath(), text, cmd.UseLine())
		for _, block := range []string{cmd.Example, cmd.LocalFlags().FlagUsages()} {
			if block != "" {
				fmt.Fprintf(page, "\n%s\n", strings.TrimRight(block, "\n"))
			}
		}
		page.WriteString("```\n")
	}
	return page.Bytes()
}

// documented lists the commands below one, apart from those that only group others.
func documented(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		if !cmd.HasSubCommands() || cmd.LocalNonPersistentFlags().HasFlags() {
			all = append(all, cmd)
		}
		all = append(all, documented(cmd)...)
	}
	return all
}

func apiPage() ([]byte, error) {
	definitions, err := kinds.Definitions()
	page := bytes.NewBufferString(notice + "# API reference\n\n" +
		"A field in **bold** is required where its parent is set. [HyperShift compatibility](hypershift.md) says which fields Hangar acts on.\n")
	// A field that several kinds share is described under the first.
	described := map[string]bool{}
	for _, d := range definitions {
		version := d.Spec.Versions[0]
		root := version.Schema.OpenAPIV3Schema
		fmt.Fprintf(page, "\n## %s\n\n`%s/%s`. %s\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n", d.Spec.Names.Kind, d.Spec.Group, version.Name, oneLine(root.Description))
		for _, part := range []string{"spec", "status"} {
			describeFields(page, part, root.Properties[part], described)
		}
	}
	return page.Bytes(), err
}

func describeFields(page *bytes.Buffer, path string, parent apiextensionsv1.JSONSchemaProps, described map[string]bool) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, fieldPath := parent.Properties[name], path+"."+name
		label, inner, innerPath := "`"+fieldPath+"`", field, fieldPath
		if slices.Contains(parent.Required, name) {
			label = "**" + label + "**"
		}
		if field.Items != nil {
			inner, innerPath = *field.Items.Schema, fieldPath+"[]"
		}
		meaning, byDefault := oneLine(field.Description), ""
		if field.Default != nil && string(field.Default.Raw) != "{}" {
			byDefault = "`" + string(field.Default.Raw) + "`"
		}
		repeated := described[fieldPath+meaning] && len(inner.Properties) > 0 && name != "hangar"
		if described[fieldPath+meaning] = true; repeated {
			meaning += " Its fields are as above."
		}
		fmt.Fprintf(page, "| %s | %s | %s | %s |\n", label, typeOf(field), byDefault, meaning)
		// Kubernetes documents its own types.
		if !repeated && name != "conditions" && name != "tolerations" && !isReference(inner) {
			describeFields(page, innerPath, inner, described)
		}
	}
}

func isReference(s apiextensionsv1.JSONSchemaProps) bool {
	return s.XMapType != nil && len(s.Properties) == 1
}

func typeOf(s apiextensionsv1.JSONSchemaProps) string {
	switch {
	case s.Items != nil:
		return "list of " + typeOf(*s.Items.Schema)
	case len(s.Enum) > 0:
		var values []string
		for _, v := range s.Enum {
			values = append(values, "`"+string(v.Raw)+"`")
		}
		return strings.Join(values, ", ")
	case s.XIntOrString:
		return "number or string"
	case isReference(s):
		return "`{name}`"
	case s.AdditionalProperties != nil:
		return "map of " + typeOf(*s.AdditionalProperties.Schema)
	}
	return s.Type
}

func oneLine(text string) string {
	return strings.NewReplacer("|", `\|`, "<", `\<`).Replace(strings.Join(strings.Fields(text), " "))
}
