// Package crd embeds the generated CustomResourceDefinitions that lie beside it.
package crd

import "embed"

// Files holds one YAML file for each kind.
//
//go:embed *_*.yaml
var Files embed.FS
