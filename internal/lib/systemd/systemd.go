// Package systemd writes unit files, and runs the commands that manage a machine.
package systemd

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/unit"
)

// RuntimeDir exists on a machine that runs systemd.
const RuntimeDir = "/run/systemd/system"

// UnitText is the file of a unit with some options.
func UnitText(options ...*unit.UnitOption) []byte {
	text, _ := io.ReadAll(unit.Serialize(options)) // it reads from memory
	return text
}

// Run returns what a command printed. If that fails, its error has the output.
func Run(ctx context.Context, binary string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, binary, args...).CombinedOutput()
	if out = bytes.TrimSpace(out); err != nil {
		return "", fmt.Errorf("%s %s: %w: %.500s", binary, strings.Join(args, " "), err, out)
	}
	return string(out), nil
}
