package nodeagent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A containerRuntime is what was found out about the one on this machine.
type containerRuntime struct {
	name, endpoint string
	// systemdCgroups is known only of containerd 1. Later runtimes tell the kubelet themselves.
	systemdCgroups bool
	cniBinDirs     []string
	cniConfig      string
	// hostsDirs is where containerd 1 looks for mirrors. It is nil for other runtimes, which do not say.
	hostsDirs []string
}

func dialRuntime(endpoint string) (criv1.RuntimeServiceClient, io.Closer, error) {
	conn, err := grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
	return criv1.NewRuntimeServiceClient(conn), conn, err
}

// findRuntime asks at the endpoint that the pool names, or else at the usual ones.
func findRuntime(ctx context.Context, named string) (containerRuntime, error) {
	endpoints := []string{"unix:///run/containerd/containerd.sock", "unix:///run/crio/crio.sock"}
	if named != "" {
		endpoints = []string{named}
	}
	failure := errors.New("no container runtime is running\n" +
		"  install and start containerd or CRI-O: `apt install containerd`, or `dnf install containerd`")
	for _, endpoint := range endpoints {
		if _, err := os.Stat(strings.TrimPrefix(endpoint, "unix://")); err != nil {
			continue
		}
		found, err := askRuntime(ctx, endpoint)
		if err == nil {
			return found, nil
		}
		failure = fmt.Errorf("the container runtime at %s does not answer for Kubernetes: %w\n"+
			"  start it; for containerd, take \"cri\" out of disabled_plugins in /etc/containerd/config.toml", endpoint, err)
	}
	return containerRuntime{}, failure
}

func askRuntime(ctx context.Context, endpoint string) (found containerRuntime, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cri, conn, err := dialRuntime(endpoint)
	if err != nil {
		return found, err
	}
	defer conn.Close()
	version, err := cri.Version(ctx, &criv1.VersionRequest{})
	if err != nil {
		return found, err
	}
	status, err := cri.Status(ctx, &criv1.StatusRequest{Verbose: true})
	if err != nil {
		return found, err
	}
	var config struct {
		Containerd struct {
			DefaultRuntimeName string
			Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
		}
		CNI struct {
			BinDir, ConfDir string
			BinDirs         []string
		}
		Registry *struct{ ConfigPath string }
	}
	_ = json.Unmarshal([]byte(status.GetInfo()["config"]), &config) // only containerd answers in this form
	found = containerRuntime{
		name:           version.GetRuntimeName() + " " + version.GetRuntimeVersion(),
		endpoint:       endpoint,
		systemdCgroups: config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName].Options.SystemdCgroup,
		cniBinDirs:     append(config.CNI.BinDirs, filepath.SplitList(config.CNI.BinDir)...),
		cniConfig:      cmp.Or(config.CNI.ConfDir, "/etc/cni/net.d"),
	}
	if len(found.cniBinDirs) == 0 {
		found.cniBinDirs = []string{"/opt/cni/bin", "/usr/libexec/cni"}
	}
	if config.Registry != nil {
		found.hostsDirs = append([]string{}, filepath.SplitList(config.Registry.ConfigPath)...)
	}
	return found, nil
}

// podAddresses returns none for a pod whose sandbox is yet to be made.
func (r containerRuntime) podAddresses(ctx context.Context, pod types.UID) (addresses []corev1.PodIP, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	cri, conn, err := dialRuntime(r.endpoint)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	sandboxes, err := cri.ListPodSandbox(ctx, &criv1.ListPodSandboxRequest{Filter: &criv1.PodSandboxFilter{
		State:         &criv1.PodSandboxStateValue{State: criv1.PodSandboxState_SANDBOX_READY},
		LabelSelector: map[string]string{podUIDLabel: string(pod)},
	}})
	if len(sandboxes.GetItems()) == 0 {
		return nil, err
	}
	status, err := cri.PodSandboxStatus(ctx, &criv1.PodSandboxStatusRequest{PodSandboxId: sandboxes.GetItems()[0].GetId()})
	network := status.GetStatus().GetNetwork()
	if network.GetIp() == "" {
		return nil, err
	}
	addresses = append(addresses, corev1.PodIP{IP: network.GetIp()})
	for _, other := range network.GetAdditionalIps() {
		addresses = append(addresses, corev1.PodIP{IP: other.GetIp()})
	}
	return addresses, nil
}

// podUIDLabel is on each sandbox that the kubelet made.
const podUIDLabel = "io.kubernetes.pod.uid"

// removePods ends and deletes all that the kubelet started.
func (r containerRuntime) removePods(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cri, conn, err := dialRuntime(r.endpoint)
	if err != nil {
		return err
	}
	defer conn.Close()
	pods, err := cri.ListPodSandbox(ctx, &criv1.ListPodSandboxRequest{})
	for _, pod := range pods.GetItems() {
		if pod.GetLabels()[podUIDLabel] != "" {
			_, stopErr := cri.StopPodSandbox(ctx, &criv1.StopPodSandboxRequest{PodSandboxId: pod.GetId()})
			_, removeErr := cri.RemovePodSandbox(ctx, &criv1.RemovePodSandboxRequest{PodSandboxId: pod.GetId()})
			err = errors.Join(err, stopErr, removeErr)
		}
	}
	return err
}

// machineDropIn has what the kubelet needs to know of this machine. It sorts before the pool's own settings.
const machineDropIn = ignition.KubeletDropIns + "/10-machine.conf"

func (d Disk) describeMachine(r containerRuntime) error {
	config := struct {
		metav1.TypeMeta `json:",inline"`
		Endpoint        string `json:"containerRuntimeEndpoint"`
		CgroupDriver    string `json:"cgroupDriver,omitempty"`
		ResolvConf      string `json:"resolvConf,omitempty"`
	}{TypeMeta: ignition.KubeletKind(), Endpoint: r.endpoint}
	if r.systemdCgroups {
		config.CgroupDriver = "systemd"
	}
	// systemd-resolved's stub is on the machine's loopback, which pods do not share.
	const upstreamResolvers = "/run/systemd/resolve/resolv.conf"
	if usual, _ := os.ReadFile(d.path("/etc/resolv.conf")); bytes.Contains(usual, []byte("127.0.0.53")) {
		config.ResolvConf = upstreamResolvers
	}
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return d.write(machineDropIn, 0o644, data)
}

// kubeletConfig is what some drop-ins add up to.
func kubeletConfig(dropIns [][]byte) (config kubeletv1.KubeletConfiguration) {
	for _, data := range dropIns {
		_ = json.Unmarshal(data, &config) // the management side has checked them
	}
	return config
}

// ownDropIns are those that the machine came with. They sort before all of Hangar's.
func (d Disk) ownDropIns() (dropIns [][]byte) {
	names, _ := filepath.Glob(d.path(ignition.KubeletDropIns + "/0*.conf"))
	for _, name := range names {
		data, _ := os.ReadFile(name) // the kubelet reports one that cannot be read
		dropIns = append(dropIns, data)
	}
	return dropIns
}

func (c *Change) kubeletConfig() kubeletv1.KubeletConfiguration {
	dropIns := c.disk.ownDropIns()
	for _, entry := range c.entries {
		if path.Dir(entry.Path) == ignition.KubeletDropIns {
			data, _ := ignition.Content(entry.Contents)
			dropIns = append(dropIns, data)
		}
	}
	return kubeletConfig(dropIns)
}

// runtime finds the container runtime of a machine that has joined.
func (d Disk) runtime(ctx context.Context, s ignition.Settings) (containerRuntime, error) {
	var dropIns [][]byte
	for _, name := range s.Paths {
		if path.Dir(name) == ignition.KubeletDropIns {
			data, _ := os.ReadFile(d.path(name))
			dropIns = append(dropIns, data)
		}
	}
	found, err := findRuntime(ctx, kubeletConfig(dropIns).ContainerRuntimeEndpoint)
	if s.CNIConfigDir != "" {
		found.cniConfig, found.cniBinDirs = s.CNIConfigDir, []string{s.CNIBinDir}
	}
	return found, err
}
