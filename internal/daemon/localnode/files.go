//go:build linux

package localnode

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	// runtimeSocket is on the disk, where the machine can reach it too.
	runtimeSocket = "/var/lib/containerd/containerd.sock"
	// kubeletsSocket is where the agent and the kubelet look for containerd.
	kubeletsSocket = "/run/containerd/containerd.sock"
	runcWrapper    = "/opt/hangar/runc"
)

// containerdTemplate is in the format that containerd 1 and 2 both read.
const containerdTemplate = `version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.zfs"]
[grpc]
address = %q
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
disable_cgroup = %t
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".containerd]
discard_unpacked_layers = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = %q}
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %q
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = %q
`

// runcScript spares the calls that need no change the start of Hangar's binary.
const runcScript = `#!/bin/sh
case " $* " in *" create --bundle "*) %s internal local prepare-container cgroups=%t "$@" || exit ;; esac
exec runc --rootless=true "$@"
`

func registryURL() string {
	return "http://" + netip.AddrPortFrom(routerAddress(), registryPort).String()
}

// writeFiles gives the node what a machine would have. It runs at each boot.
func (b boot) writeFiles() error {
	kubelet, err := json.Marshal(kubeletConfig(b.hasCgroup()))
	if err != nil {
		return err
	}
	hangar := filepath.Join(programsDir, HangarProgram)
	resolvConf := "nameserver " + routerAddress().String() + "\n"
	if len(b.SearchDomains) > 0 {
		resolvConf += "search " + strings.Join(b.SearchDomains, " ") + "\n"
	}
	for path, content := range map[string]string{
		"/etc/hosts":       fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", b.Address, b.Name),
		"/etc/resolv.conf": resolvConf,
		"/etc/machine-id":  fmt.Sprintf("%.16x\n", sha256.Sum256([]byte(b.Name))),
		"/etc/passwd":      "root:x:0:0::/root:/bin/sh\n",
		"/etc/group":       "root:x:0:\n",
		containerdConfig: fmt.Sprintf(containerdTemplate,
			runtimeSocket, pauseImage, !b.hasCgroup(), runcWrapper, b.Plugins, ignition.ContainerdHosts),
		ignition.KubeletDropIns + "/05-local.conf": string(kubelet),
	} {
		err = errors.Join(err, writeFile(path, 0o644, content))
	}
	err = errors.Join(err,
		writeFile(runcWrapper, 0o755, fmt.Sprintf(runcScript, hangar, b.hasCgroup())),
		os.MkdirAll("/root", 0o700),
		os.MkdirAll("/var/log", 0o755),
		os.MkdirAll("/tmp", 0o755),
		os.Chmod("/tmp", fs.ModeSticky|0o777),
		// Each registry is first asked for at the cluster's own, unless the pool has mirrors for it.
		writeFile(defaultHosts, 0o644, fmt.Sprintf("[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", registryURL())),
	)
	links := map[string]string{
		"/var/run":  "/run",
		"/dev/ptmx": "pts/ptmx",
		"/dev/fd":   "/proc/self/fd",
		// The agent fetches no binary that it finds in place.
		ignition.AgentProgram:                             hangar,
		ignition.ContainerdHosts + "/_default/hosts.toml": defaultHosts,
	}
	if b.hasCgroup() {
		links[kubeletsSocket] = runtimeSocket
	}
	if b.Kubelet != "" {
		links[ignition.KubeletProgram] = filepath.Join(programsDir, b.Kubelet)
	}
	for path, target := range links {
		err = errors.Join(err, linkUnlessThere(target, path))
	}
	return err
}

const defaultHosts = "/etc/containerd/hangar-hosts.toml"

// linkUnlessThere leaves alone what an update of the pool has put in a link's place.
func linkUnlessThere(target, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(target, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// kubeletSettings names only what differs from the pool's, which the whole type cannot.
type kubeletSettings struct {
	APIVersion             string            `json:"apiVersion"`
	Kind                   string            `json:"kind"`
	FeatureGates           map[string]bool   `json:"featureGates"`
	CgroupsPerQOS          bool              `json:"cgroupsPerQOS"`
	EnforceNodeAllocatable []string          `json:"enforceNodeAllocatable"`
	FailSwapOn             bool              `json:"failSwapOn"`
	FailCgroupV1           bool              `json:"failCgroupV1"`
	EvictionHard           map[string]string `json:"evictionHard"`
	ImageGCHighThreshold   int               `json:"imageGCHighThresholdPercent"`
}

func kubeletConfig(hasCgroup bool) kubeletSettings {
	return kubeletSettings{
		CgroupsPerQOS:          hasCgroup,
		APIVersion:             kubeletv1.SchemeGroupVersion.String(),
		Kind:                   ignition.KubeletKind().Kind,
		FeatureGates:           map[string]bool{"KubeletInUserNamespace": true},
		EnforceNodeAllocatable: []string{},
		// The disk is the user's, and its being nearly full is no reason to evict pods or delete loaded images.
		EvictionHard:         map[string]string{"nodefs.available": "0%", "imagefs.available": "0%"},
		ImageGCHighThreshold: 100,
	}
}
