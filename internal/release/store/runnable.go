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

// KubernetesVersion runs a Kubernetes binary with --version. That proves that this host can run it,
// and is the only sure way to tell its version.
func KubernetesVersion(ctx context.Context, path string) (string, error) {
	out, err := Try(ctx, path, "--version")
	if err != nil {
		return "", err
	}
	found := regexp.MustCompile(`Kubernetes v(\d+\.\d+\.\d+\S*)`).FindSubmatch(out)
	if found == nil {
		return "", fmt.Errorf("it is not a Kubernetes binary: --version printed %.100q", out)
	}
	return string(found[1]), nil
}

// Try runs a binary with arguments that make it end at once, and returns what it printed.
func Try(ctx context.Context, path string, args ...string) ([]byte, error) {
	if err := fitsHost(path); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Env, cmd.WaitDelay = []string{}, time.Second
		out, err := cmd.CombinedOutput()
		if errors.Is(err, syscall.ETXTBSY) {
			continue // a child forked elsewhere holds our writing descriptor until it execs
		}
		out = bytes.TrimSpace(out)
		if err != nil {
			return nil, fmt.Errorf("this host cannot run it: %w: %.300s", err, out)
		}
		return out, nil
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
