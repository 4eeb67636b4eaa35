package userfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

const tooDeep = "it is nested deeper than the limit of 200 levels"

// A converter turns one file's YAML nodes into JSON values, within the limits.
type converter struct {
	file string
	// lenient makes a repeated key a warning.
	lenient            bool
	warnings, problems problem.List
	// aliased is what aliases have added so far, and inAlias how many are being expanded.
	aliased, inAlias int
	overLimit        bool
}

func (c *converter) fail(n *yaml.Node, cause, fix string) {
	if c.inAlias == 0 || c.overLimit {
		c.problems = append(c.problems, problem.Problem{File: c.file, Line: n.Line, Cause: cause, Fix: fix})
	}
}

func (c *converter) repeated(n *yaml.Node, key string, firstLine int) {
	cause := fmt.Sprintf("the key %q is repeated; it is also on line %d", key, firstLine)
	if !c.lenient {
		c.fail(n, cause, "remove one, or put --- between two objects")
	} else if c.inAlias == 0 {
		c.warnings = append(c.warnings, problem.Problem{File: c.file, Line: n.Line, Cause: cause + ", and the last counts"})
	}
}

// member returns a mapping's last value for a key.
func member(n *yaml.Node, key string) *yaml.Node {
	for i := len(n.Content) - 2; n.Kind == yaml.MappingNode && i >= 0; i -= 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return &yaml.Node{}
}

// documents converts a root. Items of a typed list, such as a SecretList, take their kind from it.
func (c *converter) documents(root *yaml.Node, apiVersion, kind string) (found []Document) {
	before := len(c.problems)
	itemKind, isList := strings.CutSuffix(member(root, "kind").Value, "List")
	if isList && member(root, "items").Kind != 0 && kind == "" {
		shell := *root
		shell.Content = slices.Clone(root.Content)
		for i := 0; i < len(shell.Content); i += 2 {
			shell.Content[i+1] = &yaml.Node{Kind: yaml.ScalarNode}
		}
		items := member(root, "items")
		c.value(&shell, 0)
		if items.Kind != yaml.SequenceNode && items.ShortTag() != "!!null" {
			c.fail(items, "a List's items are not a list", "")
		}
		if len(c.problems) > before {
			return nil
		}
		for _, item := range items.Content {
			found = append(found, c.documents(item, member(root, "apiVersion").Value, itemKind)...)
		}
		return found
	}
	value := c.value(root, 0)
	object, _ := value.(map[string]any)
	if object != nil && object["kind"] == nil && kind != "" {
		object["apiVersion"], object["kind"] = apiVersion, kind
	}
	data, err := json.Marshal(value)
	if err != nil {
		c.fail(root, err.Error(), "")
	}
	if len(c.problems) > before || c.overLimit {
		return nil
	}
	d := Document{File: c.file, JSON: data, node: root, keys: keyIndex{}}
	metadata, _ := object["metadata"].(map[string]any)
	d.APIVersion, _ = object["apiVersion"].(string)
	d.Kind, _ = object["kind"].(string)
	d.Namespace, _ = metadata["namespace"].(string)
	d.Name, _ = metadata["name"].(string)
	return []Document{d}
}

func (c *converter) value(n *yaml.Node, depth int) any {
	const costOfANode = 8
	if c.inAlias > 0 {
		c.aliased += len(n.Value) + costOfANode
	}
	switch {
	case c.overLimit:
		return nil
	case depth > MaxDepth:
		c.overLimit = true
		c.fail(n, tooDeep, "")
		return nil
	case c.aliased > MaxAliased:
		c.overLimit = true
		c.fail(n, "its aliases expand to more than the limit of 4 MiB", "")
		return nil
	}
	switch n.Kind {
	case yaml.AliasNode:
		c.inAlias++
		defer func() { c.inAlias-- }()
		return c.value(n.Alias, depth+1)
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = c.value(item, depth+1)
		}
		return list
	case yaml.MappingNode:
		return c.mapping(n, depth)
	default:
		return c.scalar(n)
	}
}

func (c *converter) mapping(n *yaml.Node, depth int) map[string]any {
	object := map[string]any{}
	lines := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		keyNode := n.Content[i]
		value := c.value(n.Content[i+1], depth+1)
		if keyNode.ShortTag() == "!!merge" {
			c.merge(keyNode, object, value)
			continue
		}
		key := fmt.Sprint(c.value(keyNode, depth+1))
		if keyNode.Kind == yaml.MappingNode || keyNode.Kind == yaml.SequenceNode {
			c.fail(keyNode, "a key is not text", "if this is a template, fill in its {{ }} first")
		} else if first, repeated := lines[key]; repeated && !c.overLimit {
			c.repeated(keyNode, key, first)
		}
		object[key], lines[key] = value, keyNode.Line
	}
	return object
}

func (c *converter) merge(at *yaml.Node, into map[string]any, from any) {
	sources, isList := from.([]any)
	if !isList {
		sources = []any{from}
	}
	for _, source := range slices.Backward(sources) {
		fields, ok := source.(map[string]any)
		if !ok && !c.overLimit {
			c.fail(at, "<< merges only mappings", "")
		}
		maps.Copy(into, fields) // as in kubectl, also over keys that stand before the <<
	}
}

func (c *converter) scalar(n *yaml.Node) any {
	switch n.ShortTag() {
	case "!!null":
		return nil
	case "!!bool", "!!int", "!!float", "!!binary":
		var value any
		err := n.Decode(&value)
		if number, ok := value.(float64); err != nil || ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
			c.fail(n, "this value cannot be written as JSON", "put it in quotes")
			return nil
		}
		return value
	}
	// kubectl reads YAML 1.1, in which these are booleans.
	if n.Style == 0 && len(n.Value) <= 3 {
		switch n.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false
		}
	}
	return n.Value
}
