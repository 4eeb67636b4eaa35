package framework

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A Result is how a command ended.
type Result struct {
	Command        string
	Stdout, Stderr string
	Code           int
}

// commandLimit only ends a test that would hang.
const commandLimit = 5 * time.Minute

// Command is exec.Command for a test: it runs outside the checkout, and cannot hang for ever.
func Command(t testing.TB, path string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	return cmd
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Errorf("%s: %v", cmd, err)
	}
	return Result{Command: cmd.String(), Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// OK requires success, and returns the output.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("%s: exit %d\n%s%s", r.Command, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Fails requires exit status 1, with each of some words in the output.
func (r Result) Fails(t testing.TB, words ...string) {
	t.Helper()
	if r.Code != 1 {
		t.Fatalf("%s: exit %d, want 1\n%s%s", r.Command, r.Code, r.Stdout, r.Stderr)
	}
	Contains(t, r.Stdout+r.Stderr, words...)
}

// Contains requires each of some words in a text.
func Contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in:\n%s", word, text)
		}
	}
}

// ErrorContains requires an error with each of some words.
func ErrorContains(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error with %q", words)
	}
	Contains(t, err.Error(), words...)
}

// Kubectl is the real kubectl, pointed at one cluster.
type Kubectl struct{ Kubeconfig string }

// Run runs kubectl with some input.
func (k Kubectl) Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	cmd := Command(t, Program(t, "kubectl"), append([]string{"--kubeconfig", k.Kubeconfig, "--cache-dir", t.TempDir()}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(t, cmd)
}

// OK runs kubectl, requires success, and returns the output.
func (k Kubectl) OK(t testing.TB, args ...string) string {
	t.Helper()
	return k.Run(t, "", args...).OK(t)
}

// Apply applies some YAML.
func (k Kubectl) Apply(t testing.TB, yaml string) {
	t.Helper()
	k.Run(t, yaml, "apply", "-f", "-").OK(t)
}

// Forward runs port-forward until the test ends, and returns the address that it listens on.
func (k Kubectl) Forward(t testing.TB, args ...string) string {
	t.Helper()
	cmd := Command(t, Program(t, "kubectl"), append([]string{"--kubeconfig", k.Kubeconfig, "--cache-dir", t.TempDir(), "port-forward"}, args...)...)
	out := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var address string
	Must(fmt.Fscanf(out, "Forwarding from %s", &address))(t)
	return address
}
