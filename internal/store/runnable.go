package store

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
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

// Executable is what an ELF file needs in order to run.
type Executable struct {
	// Architecture is spelled as in Go and in images.
	Architecture string
	// Loader is empty for a static program.
	Loader    string
	Libraries []string
	// RunPath lists the folders that it looks in first for its libraries.
	RunPath []string
}

// Inspect reads an ELF file's headers.
func Inspect(path string) (Executable, error) {
	f, err := elf.Open(path)
	if err != nil {
		return Executable{}, err
	}
	defer f.Close()
	known := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_PPC64: "ppc64le", elf.EM_S390: "s390x"}
	info := Executable{Architecture: known[f.Machine]}
	if info.Architecture == "" {
		info.Architecture = strings.ToLower(strings.TrimPrefix(f.Machine.String(), "EM_"))
	}
	for _, segment := range f.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			if err != nil {
				return info, err
			}
			info.Loader = strings.TrimRight(string(name), "\x00")
		}
	}
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := f.DynString(tag)
		for _, list := range lists {
			info.RunPath = append(info.RunPath, strings.Split(list, ":")...)
		}
	}
	info.Libraries, err = f.ImportedLibraries()
	return info, err
}
