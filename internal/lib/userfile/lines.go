package userfile

import (
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// A keyIndex has the position of each key in the mappings that have been searched, so that locating all of a
// document's problems takes linear time.
type keyIndex map[*yaml.Node]map[string]int

// Line is the line of a field, such as spec.services[0].type, or of its nearest parent that is there.
// It is not safe for concurrent use.
func (d Document) Line(field string) int {
	if d.node == nil {
		return 0
	}
	path := strings.ReplaceAll(strings.ReplaceAll(field, "[", "."), "]", "") + "."
	node, line := d.node, d.node.Line
	for path != "" {
		key, value, rest := d.keys.step(node, path)
		if key == nil {
			break
		}
		node, line, path = value, key.Line, rest
	}
	return line
}

// step follows the first element of a path that ends in a dot. A list's item is its own key.
func (index keyIndex) step(node *yaml.Node, path string) (key, value *yaml.Node, rest string) {
	if node.Alias != nil {
		node = node.Alias
	}
	if node.Kind != yaml.MappingNode {
		first, rest, _ := strings.Cut(path, ".")
		i, err := strconv.Atoi(first)
		if err != nil || i < 0 || i >= len(node.Content) {
			return nil, nil, ""
		}
		return node.Content[i], node.Content[i], rest
	}
	positions := index.of(node)
	// A key may hold dots, so the longest that fits is the one.
	for end := len(path) - 1; end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		if i, ok := positions[path[:end]]; ok {
			return node.Content[i], node.Content[i+1], path[end+1:]
		}
	}
	return nil, nil, ""
}

func (index keyIndex) of(mapping *yaml.Node) map[string]int {
	if index[mapping] == nil {
		index[mapping] = map[string]int{}
		for i := 0; i < len(mapping.Content); i += 2 {
			index[mapping][mapping.Content[i].Value] = i
		}
	}
	return index[mapping]
}
