// Package kubeversion reads Kubernetes version numbers.
package kubeversion

import "github.com/blang/semver/v4"

// Minor is the minor of a version of Kubernetes, or 0 if that is not one.
func Minor(version string) int {
	parsed, _ := semver.ParseTolerant(version)
	return int(parsed.Minor)
}
