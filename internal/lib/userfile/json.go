package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yaml "go.yaml.in/yaml/v3"
)

// parseJSON reads a stream of JSON values as YAML nodes, so that both have lines and the same checks.
func parseJSON(text []byte) ([]*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, counted := 1, int64(0); len(open) <= MaxDepth+2; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && len(open) == 1 {
			return open[0].Content, nil
		}
		if err != nil {
			return nil, err
		}
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: fmt.Sprint(token)}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind = yaml.MappingNode
		case json.Delim('['):
			node.Kind = yaml.SequenceNode
		case nil:
			node.Value = "null"
		}
		if _, isText := token.(string); isText {
			node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
		}
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
	return nil, errors.New(tooDeep)
}
