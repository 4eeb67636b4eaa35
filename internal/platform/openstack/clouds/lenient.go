package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// A boolean may be in quotes, as templates write it.
type boolean bool

var errNoBoolean = errors.New("the value is neither true nor false")

func (b *boolean) UnmarshalYAML(node *yamlv3.Node) error {
	switch strings.ToLower(node.Value) {
	case "true", "yes", "y", "on", "1":
		*b = true
	case "false", "no", "n", "off", "0":
		*b = false
	default:
		return fmt.Errorf("line %d: %w", node.Line, errNoBoolean)
	}
	return nil
}

// A Region is a name, or a name with settings that replace the cloud's.
type Region struct {
	Name   string      `yaml:"name"`
	Values yamlv3.Node `yaml:"values" json:"-"`
}

// UnmarshalYAML takes both forms.
func (r *Region) UnmarshalYAML(node *yamlv3.Node) error {
	if node.Kind == yamlv3.ScalarNode {
		return node.Decode(&r.Name)
	}
	type fields Region
	return node.Decode((*fields)(r))
}

// eachMapping visits a node's mappings once each, those behind aliases too.
func eachMapping(root *yamlv3.Node, visit func(*yamlv3.Node)) {
	seen := map[*yamlv3.Node]bool{}
	for pending := []*yamlv3.Node{root}; len(pending) > 0; pending = pending[1:] {
		node := pending[0]
		if node == nil || seen[node] {
			continue
		}
		seen[node] = true
		if node.Kind == yamlv3.MappingNode {
			visit(node)
		}
		pending = append(append(pending, node.Alias), node.Content...)
	}
}

// keepLastKeys drops each key that is repeated further down.
func keepLastKeys(mapping *yamlv3.Node) {
	last := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		last[mapping.Content[i].Value] = i
	}
	var kept []*yamlv3.Node
	for i := 0; i < len(mapping.Content); i += 2 {
		if last[mapping.Content[i].Value] == i {
			kept = append(kept, mapping.Content[i], mapping.Content[i+1])
		}
	}
	mapping.Content = kept
}

// underscoreKeys makes auth-url the same as auth_url.
func underscoreKeys(mapping *yamlv3.Node) {
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		key.Value = strings.ReplaceAll(key.Value, "-", "_")
	}
	keepLastKeys(mapping)
}

// overlay replaces the settings that an entry has.
func (c *Cloud) overlay(entry *yamlv3.Node) error {
	eachMapping(entry, underscoreKeys)
	if err := entry.Decode(&c.Auth); err != nil {
		return err
	}
	err := entry.Decode(c)
	c.Beside = Auth{}
	return err
}

// enterRegion settles on one region, takes its own settings, and fills its name into the auth_url.
func (c *Cloud) enterRegion(fallback string) error {
	first, _, _ := strings.Cut(c.Region, ",")
	c.Region = cmp.Or(first, fallback)
	name := c.Endpoints().Region
	i := slices.IndexFunc(c.Regions, func(r Region) bool { return r.Name == name })
	if i >= 0 && !c.Regions[i].Values.IsZero() {
		if err := c.overlay(new(c.Regions[i].Values)); err != nil {
			return err
		}
	}
	if name != "" {
		c.Auth.AuthURL = strings.ReplaceAll(c.Auth.AuthURL, "{region_name}", name)
	}
	return nil
}
