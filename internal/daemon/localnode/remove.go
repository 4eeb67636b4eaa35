//go:build linux

package localnode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// RemoveAll is os.RemoveAll for a directory in which the nodes' other users have files.
func RemoveAll(ctx context.Context, path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	var output bytes.Buffer
	cmd := self(ctx, "remove", path)
	cmd.Stderr = &output
	err := startMapped(ctx, cmd, 0)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w %s", path, err, bytes.TrimSpace(output.Bytes()))
	}
	return nil
}

// RunRemove is the part of RemoveAll that runs in a user namespace.
func RunRemove(path string) error {
	if err := awaitMapping(); err != nil {
		return err
	}
	return os.RemoveAll(path)
}
