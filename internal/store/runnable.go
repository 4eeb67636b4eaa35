package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

// KubernetesVersion runs a Kubernetes program with --version. That proves that this host can run it,
// and is the only sure way to tell its version.
func KubernetesVersion(ctx context.Context, path string) (string, error) {
	if err := fitsHost(path); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		cmd := exec.CommandContext(ctx, path, "--version")
		cmd.Env, cmd.WaitDelay = []string{}, time.Second
		out, err := cmd.CombinedOutput()
		if errors.Is(err, syscall.ETXTBSY) {
			continue // a child forked elsewhere holds our writing descriptor until it execs
		}
		if err != nil {
			return "", fmt.Errorf("this host cannot run it: %w: %.300s", err, bytes.TrimSpace(out))
		}
		found := regexp.MustCompile(`Kubernetes v(\d+\.\d+\.\d+\S*)`).FindSubmatch(out)
		if found == nil {
			return "", fmt.Errorf("it is not a Kubernetes program: --version printed %.100q", bytes.TrimSpace(out))
		}
		return string(found[1]), nil
	}
}

// fitsHost explains the two failures that the kernel reports only as "exec format error" and "no such file".
func fitsHost(path string) error {
	info, err := Inspect(path)
	if err != nil {
		return nil //nolint:nilerr // not ELF, perhaps a script: running it will tell
	}
	if info.Architecture != runtime.GOARCH {
		return fmt.Errorf("it is built for %s, and this host is %s", info.Architecture, runtime.GOARCH)
	}
	if info.Loader != "" {
		if _, err := os.Stat(info.Loader); err != nil {
			return fmt.Errorf("it needs the loader %s, which this host lacks", info.Loader)
		}
	}
	return nil
}
