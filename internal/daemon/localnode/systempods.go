//go:build linux

package localnode

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// The system's own pods need no registry. The cluster's serves an empty image under each of their names, whose one
// variable names a command. As such a container is created, it gets that command and the node's binaries.
const (
	commandVariable = "HANGAR_COMMAND"
	pauseImage      = "hangar.invalid/pause:1"
	upstreamPrefix  = "registry.k8s.io/"
)

// systemImage returns the configuration of the empty image that stands in for a name, or nil.
func (c Cluster) systemImage(name string) *v1.Config {
	hangar := filepath.Join(programsDir, HangarProgram)
	version, isKubeProxy := strings.CutPrefix(name, upstreamPrefix+"kube-proxy:v")
	var command []string
	switch {
	case name == pauseImage:
		// A process 1 that ignores that signal leaves no zombies.
		command = []string{"/usr/bin/env", "--ignore-signal=CHLD", "sleep", "infinity"}
	case isKubeProxy:
		command = []string{hangar, "internal", "local", "kube-proxy", version}
	case isAddOnImage(name, addons.KonnectivityAgentName):
		command = []string{hangar, "internal", "konnectivity-agent"}
	}
	for _, program := range []string{CoreDNSProgram, MetricsServerProgram} {
		if isAddOnImage(name, program) && c.HasProgram(program) {
			command = []string{filepath.Join(programsDir, program)}
		}
	}
	if command == nil {
		return nil
	}
	return &v1.Config{
		Entrypoint: []string{"replaced"},
		Env:        []string{"PATH=" + systemPath, commandVariable + "=" + strings.Join(command, " ")},
	}
}

func isAddOnImage(name, component string) bool {
	return slices.ContainsFunc(kubeversion.Supported(), func(s kubeversion.Series) bool {
		return name == upstreamPrefix+addons.Images(s.Version)[component]
	})
}

// containerSpec has the parts of an OCI runtime configuration that a node changes.
type containerSpec struct {
	Process struct {
		Args []string `json:"args"`
		Env  []string `json:"env"`
	} `json:"process"`
	Mounts []json.RawMessage `json:"mounts"`
	Linux  struct {
		// As null they are taken out. containerd 2 cannot be told that there are no cgroups.
		CgroupsPath *json.RawMessage `json:"cgroupsPath"`
		Resources   *json.RawMessage `json:"resources"`
	} `json:"linux"`
}

// PrepareContainer edits the configuration of the container that runc is about to create with these arguments.
func PrepareContainer(runcArgs []string, hasCgroups bool) error {
	i := slices.Index(runcArgs, "--bundle")
	if i < 0 || i+1 == len(runcArgs) {
		return errors.New("the arguments name no bundle")
	}
	file := filepath.Join(runcArgs[i+1], "config.json")
	config, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if config, err = prepareSpec(config, hasCgroups); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return os.WriteFile(file, config, 0o600)
}

func prepareSpec(config []byte, hasCgroups bool) ([]byte, error) {
	var spec containerSpec
	if err := json.Unmarshal(config, &spec); err != nil {
		return nil, err
	}
	if !hasCgroups {
		spec.Linux.CgroupsPath, spec.Linux.Resources = nil, nil
	}
	for _, variable := range spec.Process.Env {
		if command, found := strings.CutPrefix(variable, commandVariable+"="); found && len(spec.Process.Args) > 0 {
			spec.Process.Args = append(strings.Fields(command), spec.Process.Args[1:]...)
			spec.Mounts = append(systemMounts(), spec.Mounts...)
		}
	}
	patch, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(config, patch)
}

func systemMounts() (mounts []json.RawMessage) {
	const mount = `{"type": "bind", "source": %[1]q, "destination": %[1]q, "options": ["rbind", "ro"]}`
	for _, path := range append(systemPaths(), programsDir) {
		if _, err := os.Stat(path); err == nil {
			mounts = append(mounts, fmt.Appendf(nil, mount, path))
		}
	}
	return mounts
}
