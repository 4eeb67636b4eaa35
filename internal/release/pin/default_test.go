package pin

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestTheDefaultVersion(t *testing.T) {
	const offers = `echo '{"result": {"pkgs": [{"version": "1.34.9"}, {"version": "1.34.10"}, {"version": "1.99.0"}, {"version": "1.35.0rc1"}]}}'`
	servers := func(version string) map[string]string {
		scripts := map[string]string{"micromamba": offers}
		for _, name := range release.ControlPlanePrograms() {
			scripts[name] = "echo Kubernetes v" + version
		}
		return scripts
	}
	for name, c := range map[string]struct {
		path   map[string]string
		stored bool
		online bool
		want   string
	}{
		"PATH comes first":                        {path: servers("1.33.1"), want: "1.33.1"},
		"unless that is too old":                  {path: servers("1.29.0"), want: "1.34.10"},
		"or lacks a binary":                       {path: map[string]string{"kube-apiserver": "echo Kubernetes v1.33.1"}, want: kubeversion.Newest()},
		"conda-forge's newest of a known minor":   {path: map[string]string{"micromamba": offers}, stored: true, want: "1.34.10"},
		"the store's, with conda-forge away":      {path: map[string]string{"micromamba": "exit 1"}, stored: true, want: "1.32.7"},
		"the newest, where its images can be had": {stored: true, online: true, want: kubeversion.Newest()},
		"the store's, where its images cannot be": {stored: true, want: "1.32.7"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for name, script := range c.path {
				Check(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
			}
			t.Setenv("PATH", dir)
			upstream := StartQuickRegistry(t)
			r := &Resolver{Architecture: runtime.GOARCH, Store: store.At(t.TempDir())}
			r.Registry.Mirrors = registry.Mirrors{{Source: "registry.k8s.io", Mirrors: []string{upstream}, ByTag: true, NeverContactSource: true}}
			if c.online {
				Push(t, upstream+"/kube-apiserver:v"+kubeversion.Newest(), Image(t, runtime.GOARCH))
			}
			for _, name := range release.ControlPlanePrograms() {
				if p := Must(r.Store.Add(name, strings.NewReader(name)))(t); c.stored {
					p.Version = "1.32.7"
					Check(t, r.Store.Remember(r.builtinKey(wanted{architecture: r.Architecture}, p.Version, name), p))
				}
			}
			if got := r.FindDefaultVersion(t.Context(), func(string) {}); got != c.want {
				t.Errorf("got %s", got)
			}
		})
	}
}
