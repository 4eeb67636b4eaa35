package framework

import (
	"bytes"
	"context"
	"errors"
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

// commandLimit only ends a test that would hang. A rotation rolls each of three API servers three times.
func commandLimit() time.Duration {
	if Soaking() {
		return 20 * time.Minute
	}
	return 5 * time.Minute
}

// Command is exec.Command for a test: it runs outside the checkout, and cannot hang for ever.
func Command(t testing.TB, path string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit())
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
