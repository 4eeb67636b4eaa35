package pin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hangar-project/hangar/internal/lib/child"
)

// withCondaPackage installs a package for as long as use looks at its binaries.
func (r *Resolver) withCondaPackage(ctx context.Context, spec string, use func(bin string) error) error {
	return r.withInstalled(ctx, "micromamba", use, func(cmd *exec.Cmd, prefix string) {
		cmd.Args = append(cmd.Args, "create", "--yes", "--quiet", "--no-deps", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", spec)
		cmd.Env = append(os.Environ(), "MAMBA_REGISTER_ENVS=false")
	})
}

// withGoPackage builds PACKAGE@VERSION in the same way. Go checks each module against its checksum database.
func (r *Resolver) withGoPackage(ctx context.Context, spec string, use func(bin string) error) error {
	return r.withInstalled(ctx, "go", use, func(cmd *exec.Cmd, prefix string) {
		cmd.Args = append(cmd.Args, "install", "-ldflags=-s -w", spec)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"), "CGO_ENABLED=0")
	})
}

func (r *Resolver) withInstalled(
	ctx context.Context, installer string, use func(bin string) error, prepare func(cmd *exec.Cmd, prefix string),
) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, installer)
	if cmd.Err != nil {
		return errors.New(installer + " is not installed")
	}
	scratch, err := r.Store.Scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	prefix := filepath.Join(scratch, "prefix")
	prepare(cmd, prefix)
	cmd.SysProcAttr = child.EndsWithParent()
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		const room = 300
		text := strings.Join(strings.Fields(string(out)), " ")
		return fmt.Errorf("%s: %w: %s", installer, err, strings.ToValidUTF8(text[max(0, len(text)-room):], ""))
	}
	return use(filepath.Join(prefix, "bin"))
}
