package release

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/hangar-project/hangar/test/framework"
)

func TestAnAgentOfAnotherArchitectureIsFoundAndChecked(t *testing.T) {
	dir, other := t.TempDir(), "arm64"
	if runtime.GOARCH == other {
		other = "amd64"
	}
	build := framework.Command(t, "go", "build", "-o", filepath.Join(dir, agentName(other)), framework.WriteFile(t, "main.go", "package main; func main() {}"))
	build.Env = append(os.Environ(), "GOARCH="+other, "CGO_ENABLED=0")
	framework.Run(t, build).OK(t)
	framework.Check(t, os.Link(filepath.Join(dir, agentName(other)), filepath.Join(dir, agentName("s390x"))))
	t.Setenv("PATH", dir)

	_, err := FindAgent("ppc64le")
	framework.ErrorContains(t, err, "no node agent for ppc64le", "hangar-linux-ppc64le")
	_, err = FindAgent("s390x")
	framework.ErrorContains(t, err, "is not a Linux binary for s390x")
	if files := HangarFiles(); len(files) != 2 || files[1].Name != agentName(other) || files[1].CarriedFor != runtime.GOARCH {
		t.Errorf("Hangar's image would have %+v", files)
	}
}
