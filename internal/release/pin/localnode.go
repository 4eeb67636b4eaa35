package pin

import (
	"context"
	"os/exec"
	"path/filepath"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/release/store"
)

// NodeProgram stores upstream's kubelet or kube-proxy for this machine.
func (r *Resolver) NodeProgram(ctx context.Context, name, version string, progress Progress) (v1beta1.Program, error) {
	return r.upstreamNodeProgram(ctx, Request{}, name, version, r.Architecture, progress)
}

// CoreDNS stores the one on PATH, or else conda-forge's.
func (r *Resolver) CoreDNS(ctx context.Context, progress Progress) (v1beta1.Program, error) {
	const name = "coredns"
	return r.addOnProgram(ctx, name, name, func(use func(bin string) error) error {
		progress("fetching CoreDNS from conda-forge")
		return r.withCondaPackage(ctx, name, use)
	})
}

const (
	metricsServer        = "metrics-server"
	metricsServerPackage = "sigs.k8s.io/metrics-server/cmd/metrics-server@" + addons.MetricsServerVersion
)

// MetricsServer returns the one that was built before, or stores the one on PATH.
func (r *Resolver) MetricsServer(ctx context.Context) (v1beta1.Program, error) {
	if p, ok := r.Store.Recall(metricsServerPackage); ok {
		return p, nil
	}
	// Another cluster's build, which takes minutes, is not waited for.
	if _, err := exec.LookPath(metricsServer); err != nil {
		return v1beta1.Program{}, err
	}
	return r.BuildMetricsServer(ctx, func(string) {})
}

// BuildMetricsServer is MetricsServer, with its Go module as the last resort.
func (r *Resolver) BuildMetricsServer(ctx context.Context, progress Progress) (v1beta1.Program, error) {
	return r.addOnProgram(ctx, metricsServerPackage, metricsServer, func(use func(bin string) error) error {
		progress("building " + metricsServerPackage + ", which takes some minutes")
		return r.withGoPackage(ctx, metricsServerPackage, use)
	})
}

// addOnProgram takes a binary from the store, from PATH, or from the directory that fetch fills.
func (r *Resolver) addOnProgram(
	ctx context.Context, key, name string, fetch func(use func(bin string) error) error,
) (p v1beta1.Program, _ error) {
	done, err := r.fetching.Lock(ctx, key)
	if err != nil {
		return p, err
	}
	defer done()
	if p, ok := r.Store.Recall(key); ok {
		return p, nil
	}
	add := func(bin string) (err error) {
		if p, err = r.Store.AddFile(name, filepath.Join(bin, name)); err == nil {
			_, err = store.Try(ctx, r.Store.Path(p), "--version")
		}
		return err
	}
	if path, missing := exec.LookPath(name); missing == nil {
		err = add(filepath.Dir(path))
	} else {
		err = fetch(add)
	}
	if err != nil {
		return p, err
	}
	return p, r.Store.Remember(key, p)
}
