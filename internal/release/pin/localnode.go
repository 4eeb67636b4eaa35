package pin

import (
	"context"
	"os/exec"
	"path/filepath"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/store"
)

// NodeProgram stores upstream's kubelet or kube-proxy for this machine.
func (r *Resolver) NodeProgram(ctx context.Context, name, version string, progress Progress) (v1beta1.Program, error) {
	return r.upstreamNodeProgram(ctx, name, version, r.Architecture, progress)
}

// CoreDNS stores the one on PATH, or else conda-forge's.
func (r *Resolver) CoreDNS(ctx context.Context, progress Progress) (p v1beta1.Program, _ error) {
	const name = "coredns"
	done, err := r.builtin.lock(ctx, name)
	if err != nil {
		return p, err
	}
	defer done()
	if p, ok := r.Store.Recall(name); ok {
		return p, nil
	}
	add := func(path string) (err error) {
		if p, err = r.Store.AddFile(name, path); err == nil {
			_, err = store.Try(ctx, r.Store.Path(p), "-version")
		}
		return err
	}
	if path, missing := exec.LookPath(name); missing == nil {
		err = add(path)
	} else {
		progress("fetching CoreDNS from conda-forge")
		err = r.withCondaPackage(ctx, name, func(bin string) error { return add(filepath.Join(bin, name)) })
	}
	if err != nil {
		return p, err
	}
	return p, r.Store.Remember(name, p)
}
