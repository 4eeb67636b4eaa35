package release

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/version"
	"github.com/hangar-project/hangar/internal/release/store"
)

func architectures() []string { return []string{"amd64", "arm64", "ppc64le", "s390x"} }

// agentName is that of Hangar's binary for the workers of another architecture.
func agentName(architecture string) string { return v1beta1.HangarProgram + "-linux-" + architecture }

// FindAgent returns the path of this very version of Hangar for another architecture.
func FindAgent(architecture string) (string, error) {
	self, _ := os.Executable()
	path, err := exec.LookPath(filepath.Join(filepath.Dir(self), agentName(architecture)))
	if err != nil {
		path, err = exec.LookPath(agentName(architecture))
	}
	if err != nil {
		return "", fmt.Errorf("the management side has no node agent for %s\n"+
			"  put Hangar's binary for it on PATH as %s, and run `hangar up` or `hangar install image` again",
			architecture, agentName(architecture))
	}
	executable, err := store.Inspect(path)
	if err != nil || executable.Architecture != architecture {
		return "", fmt.Errorf("%s is not a Linux binary for %s\n  replace it with one", path, architecture)
	}
	build, err := buildinfo.ReadFile(path)
	if want := version.Get().Version; err != nil || version.Of(build).Version != want {
		return "", fmt.Errorf("%s is not version %s of Hangar\n  replace it with that", path, want)
	}
	return path, nil
}

// HangarFiles are those of Hangar's own image: the running binary, which needs no root, and the agents that are at hand.
func HangarFiles() []Program {
	files := []Program{{Name: v1beta1.HangarProgram, Path: "/proc/self/exe", User: "65532:65532"}}
	for _, architecture := range architectures() {
		if path, err := FindAgent(architecture); err == nil && architecture != runtime.GOARCH {
			files = append(files, Program{Name: agentName(architecture), Path: path, CarriedFor: runtime.GOARCH})
		}
	}
	return files
}
