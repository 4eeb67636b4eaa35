package framework

import (
	"path/filepath"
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
	return "PATH=" + KubernetesDir(t, Kubernetes) + ":" + KubernetesDir(t, OlderKubernetes) + ":" + KubernetesDir(t, OldestKubernetes)
}
