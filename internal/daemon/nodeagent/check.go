package nodeagent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/nodepool/configclient"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// maxClockSkew is how far back certificates are dated, and so how far a clock may be out.
const maxClockSkew = 5 * time.Minute

// check lists all that would keep this machine from being a node. change is nil if no configuration could be had.
func (d Disk) check(
	ctx context.Context, from *configclient.Server, change *Change,
) (found problem.List, runtime containerRuntime) {
	var config kubeletv1.KubeletConfiguration
	if change != nil {
		config = change.kubeletConfig()
	}
	runtime, err := findRuntime(ctx, config.ContainerRuntimeEndpoint)
	if err != nil {
		found.Add("container runtime", err.Error(), "")
	}
	checkClock(from, &found)
	d.checkNoOtherKubelet(ctx, cmp.Or(config.Port, 10250), &found)
	if change == nil {
		return found, runtime
	}
	d.checkKernel(config, change.Settings.KubeletVersion, &found)
	for _, address := range controlPlaneAddresses(change.Settings) {
		if address == change.Settings.Ignition {
			continue // it has answered, or a cloud has stored the configuration in its place
		}
		if err := reach(ctx, address); err != nil {
			found.Add("network", err.Error(), "let this machine connect to that port")
		}
	}
	if _, err := exec.LookPath("iptables"); err != nil && len(change.Settings.PodNetwork) > 0 {
		found.Add("pod network", "iptables is not installed",
			"install it: `apt install iptables`, or `dnf install iptables-nft`")
	}
	if err == nil {
		d.checkRuntime(ctx, runtime, change.Settings, &found)
	}
	return found, runtime
}

func controlPlaneAddresses(s ignition.Settings) []string {
	addresses := []string{s.API, s.Ignition}
	for _, forward := range s.Forwards {
		addresses = append(addresses, forward.To)
	}
	return union(addresses, nil)
}

func reach(ctx context.Context, address string) error {
	conn, err := splice.Dial(ctx, address)
	if err != nil {
		return fmt.Errorf("cannot reach the control plane at %s: %w", address, err)
	}
	return conn.Close()
}

func checkClock(s *configclient.Server, found *problem.List) {
	if s.Ahead.Abs() > maxClockSkew {
		found.Add("clock", fmt.Sprintf("it is %s away from the management side's", s.Ahead.Abs().Round(time.Second)),
			"set it, as with chrony or systemd-timesyncd")
	}
}

func (d Disk) checkNoOtherKubelet(ctx context.Context, port int32, found *problem.List) {
	const fix = "take the machine out of its cluster first, as with `kubeadm reset`; " +
		"Hangar brings a kubelet of the pool's version"
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf(":%d", port))
	if err == nil {
		_ = socket.Close()
	}
	dropIns, _ := filepath.Glob(d.path("/usr/lib/systemd/system/kubelet.service.d/*.conf"))
	switch {
	case err != nil:
		found.Add("kubelet", fmt.Sprintf("port %d is taken, so a kubelet seems to be running", port), fix)
	case d.exists(ignition.NodeCredential):
		found.Add("kubelet", ignition.KubeletDir+" holds the certificate of another cluster's node", fix)
	case len(dropIns) > 0 && d.hasSystemd():
		found.Add("kubelet", dropIns[0]+" would change how the kubelet is started",
			"remove the package that it came with, which is mostly kubeadm")
	}
}

func (d Disk) exists(name string) bool {
	_, err := os.Stat(d.path(name))
	return err == nil
}

func (d Disk) hasCgroupV1() bool { return !d.exists("/sys/fs/cgroup/cgroup.controllers") }

func (d Disk) checkKernel(config kubeletv1.KubeletConfiguration, version string, found *problem.List) {
	on := func(setting *bool) bool { return setting == nil || *setting }
	if swaps, _ := os.ReadFile(d.path("/proc/swaps")); on(config.FailSwapOn) && bytes.Count(swaps, []byte("\n")) > 1 {
		found.Add("swap", "it is on, and the kubelet refuses that",
			"run `swapoff -a` and take it out of /etc/fstab, or set failSwapOn: false in a KubeletConfig")
	}
	if d.hasCgroupV1() && ptr.Deref(config.FailCgroupV1, !kubeversion.SeriesOf(version).CgroupV1) {
		found.Add("cgroups", "this machine has version 1, which the kubelet "+version+" refuses",
			"boot with systemd.unified_cgroup_hierarchy=1")
		return
	}
	if !on(config.CgroupsPerQOS) {
		return
	}
	const root = "/sys/fs/cgroup"
	unified, err := os.ReadFile(d.path(root + "/cgroup.controllers"))
	needed := []string{"cpu", "memory", "pids"}
	if err != nil {
		needed = append(needed, "cpuset")
	}
	for _, controller := range needed {
		dir := root
		has := slices.Contains(strings.Fields(string(unified)), controller)
		if err != nil {
			dir = root + "/" + controller
			has = d.exists(root + "/" + controller)
		}
		if !has {
			found.Add("cgroups", "the "+controller+" controller is off", "boot with cgroup_enable="+controller)
		} else if unix.Access(d.path(dir), unix.W_OK) != nil {
			found.Add("cgroups", dir+" cannot be written to, as in a container", "join from the machine itself")
			return
		}
	}
}

func (d Disk) checkRuntime(ctx context.Context, r containerRuntime, s ignition.Settings, found *problem.List) {
	if len(s.PodNetwork) > 0 && d.needsOwnPlugin(r) && !d.canCreateIn(r.cniBinDirs[0]) {
		found.Add("pod network", fmt.Sprintf("%s looks for CNI plugins in %s, which lacks them and cannot be written to",
			r.name, r.cniBinDirs[0]), "install the package containernetworking-plugins")
	}
	if len(s.Mirrors) == 0 {
		return
	}
	if c, ignores := ignoresMirrors(ctx, r); ignores && !d.canConfigure(c) {
		found.Add("mirrors", r.name+" does not read "+ignition.ContainerdHosts+", so it would ignore them", c.advice())
	}
}

func (d Disk) canCreateIn(dir string) bool {
	for !d.exists(dir) {
		dir = path.Dir(dir)
	}
	return unix.Access(d.path(dir), unix.W_OK) == nil
}
