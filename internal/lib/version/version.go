// Package version says which build of Hangar this is.
package version

import (
	"runtime"
	"runtime/debug"
	"strings"
)

// Info identifies a build.
type Info struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Etcd     string `json:"etcd,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get reads the running binary's build information.
func Get() Info {
	build, _ := debug.ReadBuildInfo()
	return Of(build)
}

// Of takes the version, the commit and etcd's version from a build's information, which may be nil.
func Of(build *debug.BuildInfo) Info {
	info := Info{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build == nil {
		return info
	}
	if v, tagged := strings.CutPrefix(build.Main.Version, "v"); tagged {
		info.Version = v
	}
	for _, s := range build.Settings {
		if s.Key == "vcs.revision" {
			info.Commit = s.Value
		}
	}
	for _, dep := range build.Deps {
		if dep.Path == "go.etcd.io/etcd/server/v3" {
			info.Etcd = strings.TrimPrefix(dep.Version, "v")
		}
	}
	return info
}
