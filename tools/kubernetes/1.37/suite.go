//go:build tools

// Package suite pins what the conformance suite imports.
package suite

import _ "k8s.io/kubernetes/test/e2e"
