package workers

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hangar-project/hangar/bench/bare"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/lib/splice"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// newLocalHangar is up, has all that local nodes run on its PATH, and comes with an archive of an image that sleeps.
func newLocalHangar(b *testing.B) (h *Hangar, archive string) {
	lab.Require(b)
	h = suite.New(b)
	h.Env = append(h.Env, AllKubernetes(b)+":"+filepath.Dir(Program(b, "coredns")))
	h.OK(b, "up")
	image := Image(b, runtime.GOARCH, Layer{"busybox": string(Must(os.ReadFile(Program(b, "busybox")))(b))})
	image = Must(mutate.Config(image, v1.Config{Entrypoint: []string{"/busybox", "sleep", "1000"}}))(b)
	archive = filepath.Join(suite.Dir, "sleeper.tar")
	Check(b, tarball.WriteToFile(archive, Must(name.NewTag(sleeper))(b), image))
	return h, archive
}

// sleeper is also the image of a lab machine's sandboxes.
const sleeper = "registry.k8s.io/pause:lab"

func runPod(b *testing.B, config *rest.Config) {
	AwaitUsable(b, config, "new")
	pods := Must(kubernetes.NewForConfig(config))(b).CoreV1().Pods("new")
	pod := Must(pods.Create(b.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "first"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "first", Image: sleeper}}},
	}, metav1.CreateOptions{}))(b)
	changes := Must(pods.Watch(b.Context(), metav1.ListOptions{ResourceVersion: pod.ResourceVersion, TimeoutSeconds: new(int64(120))}))(b)
	defer changes.Stop()
	for event := range changes.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); ok && pod.Status.Phase == corev1.PodRunning {
			return
		}
	}
	b.Fatal("the pod does not run")
}

// BenchmarkFirstPod times `create cluster --nodes 1`, the loading of an image, and its pod. The baseline starts the bare
// control plane, and then a containerd and a kubelet that has the administrator's certificate. It has no add-on.
func BenchmarkFirstPod(b *testing.B) {
	h, archive := newLocalHangar(b)
	var ours, theirs Timings
	for round := range 6 {
		ours.Measure(func() {
			h.OK(b, "create", "cluster", "demo", "--nodes=1", "--wait")
			h.OK(b, "image", "load", archive)
			runPod(b, h.Guest(b, "demo").Config(b))
		})
		recipe := bare.Of(b, h, "demo")
		h.OK(b, "destroy", "cluster", "demo")

		plane := recipe.LayOut(b, false)
		files := bareNodeFiles(b, recipe.Config)
		var m *lab.Machine
		theirs.Measure(func() {
			plane.Start(b)
			AwaitUsable(b, plane.Config, "first")
			m = lab.Add(b, suite, 1+round)
			node := m.Command("", "sh", "-ec", `cp -r "$0/cni" /etc; ctr -n k8s.io images import "$1"
				exec "$0/kubelet" --config "$0/config" --kubeconfig "$0/kubeconfig"`, files, archive)
			Check(b, node.Start())
			go func() { _ = node.Wait() }()
			runPod(b, plane.Config)
		})
		m.Unplug(b)
		plane.Stop()
	}
	// The first round fills the store.
	Compare(b, "create cluster --nodes 1, to a running pod", ours[1:], "the bare programs, containerd and kubelet", theirs[1:], 1)
}

// bareNodeFiles returns a directory with all that a lab machine needs to be a node.
func bareNodeFiles(b *testing.B, config *rest.Config) string {
	relay := Must(new(net.ListenConfig).Listen(b.Context(), "tcp", lab.Host+":0"))(b)
	go splice.Serve(b.Context(), relay, slog.New(slog.DiscardHandler), func(ctx context.Context, _ net.Conn) (net.Conn, error) {
		return splice.Dial(ctx, strings.TrimPrefix(config.Host, "https://"))
	})
	kubeconfig := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"it": {Server: "https://" + relay.Addr().String(), InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"it": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"it": {Cluster: "it", AuthInfo: "it"}},
		CurrentContext: "it",
	}
	dir := Must(os.MkdirTemp(suite.Dir, "bare-"))(b)
	Check(b, os.Chmod(dir, 0o755))
	Run(b, Command(b, "install", "-D", filepath.Join(KubernetesDir(b, Kubernetes), "kubelet"), dir)).OK(b)
	Check(b, os.MkdirAll(filepath.Join(dir, "cni/net.d"), 0o755))
	for name, content := range map[string]string{
		"kubeconfig": string(Must(clientcmd.Write(kubeconfig))(b)),
		"config": `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
volumePluginDir: /var/lib/plugins`,
		"cni/net.d/bare.conflist": `{"cniVersion": "0.4.0", "name": "bare",
  "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.132.0.0/24"}}]}`,
	} {
		Check(b, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// BenchmarkLocalNodes reads the memory of idle nodes with their add-ons, and their disk.
func BenchmarkLocalNodes(b *testing.B) {
	h, _ := newLocalHangar(b)
	h.OK(b, "create", "cluster", "demo", "--disable-cluster-capabilities", addons.MetricsServer, "--wait")
	guest := h.Guest(b, "demo")
	settled := func(nodes int) (memory, disk float64) {
		h.OK(b, "up", "--cluster=demo", fmt.Sprint("--nodes=", nodes))
		time.Sleep(40 * time.Second)
		guest.OK(b, "wait", "pods", "-A", "--all", "--for=condition=Ready")
		return nodesMemory(b), float64(DiskUse(b, h.Home.Plane("nodes-"+h.Cluster(b, "clusters", "demo").Status.Hangar.ID))) / (1 << 20)
	}
	oneMemory, oneDisk := settled(1)
	twoMemory, twoDisk := settled(2)
	Within(b, "a node with its network and DNS, MiB", oneMemory, 300)
	Within(b, "a second node, MiB", twoMemory-oneMemory, 200)
	Within(b, "a second node's disk, MiB", twoDisk-oneDisk, 50)

	h.Management().OK(b, "patch", "hostedcluster/demo", "-n=clusters", "--type=merge", "-p", "spec: {hangar: {capabilities: null}}")
	withMetrics, _ := settled(2)
	fmt.Printf("metrics-server, MiB: %.0f\n", withMetrics-twoMemory)
}

// nodesMemory is the PSS, in MiB, of all that runs for local nodes.
func nodesMemory(b *testing.B) (total float64) {
	own := Must(os.Readlink("/proc/self/ns/pid"))(b)
	for _, p := range Must(procfs.AllProcs())(b) {
		namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.PID))
		command, _ := p.CmdLine()
		if mappings, err := p.ProcSMapsRollup(); err == nil && (namespace != own || slices.Contains(command, "local")) {
			total += float64(mappings.Pss) / (1 << 20)
		}
	}
	return total
}
