// Package framework gives tests and benchmarks checks and real parts: binaries, data, images and a registry. Nearly
// every test binary links it, so what needs a Kubernetes client belongs in package system.
package framework

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// The versions of Kubernetes that `make programs` installs, newest first.
const (
	Kubernetes      = "1.34.3"
	OlderKubernetes = "1.33.4"
	// OldestKubernetes is also the oldest minor that Hangar accepts.
	OldestKubernetes = "1.32.3"
)

// ProgramsDir is where `make programs` installs.
func ProgramsDir() string {
	if dir := os.Getenv("HANGAR_TEST_PROGRAMS"); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "hangar-test")
}

// Missing skips a test, except in CI, where nothing may be missing.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing; see CONTRIBUTING.md", what)
}

// Program returns the path of a program that the tests run.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(ProgramsDir(), "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name)
	return ""
}

// Extra returns the path of something that no package or Go module has. Without it a test skips, even in CI.
func Extra(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(BuiltElsewhere(t, "HANGAR_TEST_EXTRAS", name), name)
}

// BuiltElsewhere returns the folder that a variable names, and skips the test unless that has a file.
func BuiltElsewhere(t testing.TB, variable, name string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if _, err := os.Stat(filepath.Join(dir, name)); dir == "" || err != nil {
		t.Skipf("%s names no folder with %s; see CONTRIBUTING.md", variable, name)
	}
	return dir
}

// Installed returns the path of a folder that hack/install-test-programs makes.
func Installed(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(ProgramsDir(), name)
	if _, err := os.Stat(dir); err != nil {
		Missing(t, name)
	}
	return dir
}

// KubernetesDir returns the directory with one version's servers.
func KubernetesDir(t testing.TB, version string) string {
	t.Helper()
	dir := filepath.Join(ProgramsDir(), "kubernetes-"+version, "bin")
	if _, err := os.Stat(filepath.Join(dir, "kube-apiserver")); err != nil {
		Missing(t, "Kubernetes "+version)
	}
	return dir
}

// Data returns the paths that match a pattern under HANGAR_TEST_DATA, the upstream projects' own files.
func Data(t testing.TB, pattern string) []string {
	t.Helper()
	dir := os.Getenv("HANGAR_TEST_DATA")
	if dir == "" {
		t.Skip("HANGAR_TEST_DATA is not set")
	}
	paths := Must(filepath.Glob(filepath.Join(dir, pattern)))(t)
	if len(paths) == 0 {
		t.Fatalf("nothing in %s matches %s", dir, pattern)
	}
	return paths
}

// Must fails the test on an error, and else gives the value: Must(os.ReadFile(name))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually calls try until it returns nil. Its limit only ends a test that would hang.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		began := time.Now()
		err := try()
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		// A try that runs a command would otherwise take the CPU from what it waits for.
		time.Sleep(max(pause, min(4*time.Since(began), time.Second)))
	}
}

// WriteFile puts a file into a new temporary directory, and returns its path.
func WriteFile[T string | []byte](t testing.TB, name string, content T) string {
	t.Helper()
	// t.TempDir keeps the commas of a test's name, at which kubectl splits a path.
	dir := Must(os.MkdirTemp("", "hangar-file-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, name)
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Soaking reports whether the tests that are too long for CI are wanted.
func Soaking() bool { return os.Getenv("HANGAR_TEST_SOAK") != "" }

// Long skips a test that is too long for CI, unless such tests are wanted.
func Long(t testing.TB) {
	t.Helper()
	if !Soaking() {
		t.Skip("`make soak` runs this")
	}
}
