package lab

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

// Start runs a program on the tests' side of the lab until the test ends. The function returns its output so far.
func Start(t testing.TB, env []string, path string, args ...string) (output func() string) {
	t.Helper()
	log := Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	output = func() string { return string(Must(os.ReadFile(log.Name()))(t)) }
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(env, "HOME="+t.TempDir()), log, log
	Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = errors.Join(cmd.Process.Kill(), cmd.Wait(), log.Close())
		if t.Failed() {
			t.Logf("%s said:\n%s", filepath.Base(path), LastLines(output()))
		}
	})
	return output
}

// LastLines is as much of a log as a failure shows.
func LastLines(log string) string {
	lines := strings.Split(log, "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
