package framework

import (
	"path/filepath"
	"strings"
	"testing"
)

// ProgramFlags make `release build` take one version's servers.
func ProgramFlags(t testing.TB, version string) (flags []string) {
	t.Helper()
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		flags = append(flags, "--program", filepath.Join(KubernetesDir(t, version), name))
	}
	return flags
}

// AllKubernetes is a PATH on which each of the tests' versions is found.
func AllKubernetes(t testing.TB) string {
	t.Helper()
	return PathOf(t, Kubernetes, OlderKubernetes, OldestKubernetes)
}

// PathOf is a PATH with some versions, of which the first is then the default.
func PathOf(t testing.TB, versions ...string) string {
	t.Helper()
	var dirs []string
	for _, version := range versions {
		dirs = append(dirs, KubernetesDir(t, version))
	}
	return "PATH=" + strings.Join(dirs, ":")
}
