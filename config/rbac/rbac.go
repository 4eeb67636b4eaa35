// Package rbac embeds the operator's roles, which are generated from the markers beside the code that needs them.
package rbac

import _ "embed"

// Roles has a ClusterRole, and a Role for Hangar's own namespace.
//
//go:embed role.yaml
var Roles []byte
