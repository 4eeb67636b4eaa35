// Fetch-kubernetes gets the versions of Kubernetes that the tests run, from the sources that Hangar itself tries.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: fetch-kubernetes DIR VERSION...")
		os.Exit(2)
	}
	for _, version := range os.Args[2:] {
		if err := fetch(context.Background(), os.Args[1], version); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(1)
		}
	}
}

// fetch fills DIR/kubernetes-VERSION/bin with the control plane and the kubelet.
func fetch(ctx context.Context, dir, version string) error {
	bin := filepath.Join(dir, "kubernetes-"+version, "bin")
	if has(bin, append(release.ControlPlanePrograms(), "kubelet")) {
		return nil
	}
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(dir, "fetching-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	resolver := &pin.Resolver{
		Architecture: runtime.GOARCH,
		Registry:     registry.Options{Cache: registry.NewCache(filepath.Join(scratch, "cache"), registry.DefaultCacheSize)},
		Store:        store.At(filepath.Join(scratch, "store")),
	}
	request := pin.Request{Image: release.BuiltinPrefix + version}
	progress := func(message string) { fmt.Fprintln(os.Stderr, message) }
	pinned, err := resolver.Release(ctx, request, progress)
	if err != nil {
		return err
	}
	workers := v1beta1.WorkerRelease{Image: pinned.Image, KubernetesVersion: version}
	kubelet, err := resolver.Kubelet(ctx, request, workers, runtime.GOARCH, progress)
	if err != nil {
		return err
	}
	for _, binary := range append(pinned.Programs, kubelet) {
		stored := resolver.Store.Path(binary)
		if err := errors.Join(os.Chmod(stored, 0o755), os.Rename(stored, filepath.Join(bin, binary.Name))); err != nil {
			return err
		}
	}
	return nil
}

func has(dir string, names []string) bool {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return false
		}
	}
	return true
}
