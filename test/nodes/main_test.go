// Package nodes tests local nodes of the installed binary. It needs root only to make its user, and a network with no
// route out.
package nodes

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sys/unix"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) { lab.Main(m, &suite) }

const (
	nobody           = 65534
	firstSubordinate = 200000
	appImage         = "app:dev"
)

// A world is a user's machine, with the cluster "demo".
type world struct {
	*Hangar
	// dir is the user's home directory.
	dir   string
	guest Kubectl
}

func newWorld(t *testing.T, user *syscall.Credential) *world {
	lab.Require(t)
	w := &world{Hangar: suite.New(t)}
	w.dir = filepath.Dir(string(w.Home))
	w.User = user
	// The user cannot reach root's copies.
	bin := filepath.Join(w.dir, "bin")
	Check(t, os.Mkdir(bin, 0o755))
	programs := []string{Program(t, "coredns"), Program(t, "metrics-server")}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"} {
		programs = append(programs, filepath.Join(KubernetesDir(t, Kubernetes), program))
	}
	Run(t, Command(t, "install", append([]string{"--target-directory", bin}, programs...)...)).OK(t)
	w.Env = []string{"HOME=" + w.dir, "PATH=" + bin}
	if user != nil {
		Check(t, os.Chown(w.dir, int(user.Uid), int(user.Gid)))
	}
	w.guest = Kubectl{Kubeconfig: filepath.Join(w.dir, ".kube", "config")}
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		t.Log(w.Run(t, "get", "machines").Stdout, w.guest.Run(t, "", "get", "nodes,pods,pvc", "-A", "-o=wide").Stdout,
			w.guest.Run(t, "", "events", "-A", "--types=Warning").Stdout)
		logs, _ := filepath.Glob(w.Home.Plane("nodes-*/logs/*/node.log"))
		hosts, _ := filepath.Glob(w.Home.Plane("nodes-*/host/logs/*"))
		t.Log(Run(t, Command(t, "tail", append([]string{"-n8", "/dev/null"}, append(logs, hosts...)...)...)).Stdout)
	})
	return w
}

// grantIDs replaces the subordinate IDs, in the lab's own mount namespace.
func grantIDs(t *testing.T, line string) {
	file := filepath.Join(suite.Dir, "subid")
	if _, err := os.Stat(file); err != nil {
		Check(t, os.WriteFile(file, nil, 0o644))
		for _, over := range []string{"/etc/subuid", "/etc/subgid"} {
			Check(t, unix.Mount(file, over, "", unix.MS_BIND, ""))
		}
	}
	Check(t, os.WriteFile(file, []byte(line), 0o644))
}

// busybox is an image whose web server says a word.
func busybox(t *testing.T, word string) v1.Image {
	files := Layer{"bin/busybox": string(Must(os.ReadFile(Program(t, "busybox")))(t))}
	for _, applet := range []string{"sh", "httpd", "wget", "cat", "ls", "sleep", "mkdir", "id", "chmod"} {
		files["bin/"+applet] = "-> busybox"
	}
	return Image(t, runtime.GOARCH, files, Layer{"www/index.html": word})
}

// load has the user load appImage from an archive, as `docker save` writes it.
func (w *world) load(t *testing.T, word string) {
	archive := filepath.Join(w.dir, word+".tar")
	Check(t, tarball.WriteToFile(archive, Must(name.NewTag(appImage))(t), busybox(t, word)))
	w.OK(t, "image", "load", archive)
}

// eventually runs kubectl until it succeeds with some words in its output.
func (w *world) eventually(t *testing.T, words string, args ...string) {
	t.Helper()
	Eventually(t, func() error {
		if r := w.guest.Run(t, "", args...); r.Code != 0 || !strings.Contains(r.Stdout, words) {
			return fmt.Errorf("want %q of kubectl %s: %s%s", words, args, r.Stdout, r.Stderr)
		}
		return nil
	})
}

// fetch gets a page from the machine until it has some words.
func fetch(t *testing.T, address, words string) {
	t.Helper()
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	Eventually(t, func() error {
		response, err := client.Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address, nil))(t))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), words) {
			return fmt.Errorf("%s says %q, want %q", address, page, words)
		}
		return nil
	})
}

// A process is one of the lab's.
type process struct {
	pid, uid int
	command  string
}

// nodeProcesses are those in another PID namespace than the test's, and the process that started them.
func nodeProcesses(t *testing.T) (found []process) {
	own := Must(os.Readlink("/proc/self/ns/pid"))(t)
	for _, dir := range Must(filepath.Glob("/proc/[0-9]*"))(t) {
		namespace, err := os.Readlink(dir + "/ns/pid")
		command, _ := os.ReadFile(dir + "/cmdline")
		p := process{command: strings.ReplaceAll(string(command), "\x00", " ")}
		var stat unix.Stat_t
		if err != nil || unix.Stat(dir, &stat) != nil || namespace == own && !strings.Contains(p.command, "internal local") {
			continue
		}
		Must(fmt.Sscanf(dir, "/proc/%d", &p.pid))(t)
		p.uid = int(stat.Uid)
		found = append(found, p)
	}
	return found
}

// machineState is what no node may change.
func machineState(t *testing.T) string {
	return string(Must(os.ReadFile("/proc/self/mountinfo"))(t)) + Run(t, Command(t, "sh", "-c",
		"nft list ruleset; ip -brief link; cd /proc/sys; cat net/ipv4/ip_forward vm/overcommit_memory kernel/panic")).OK(t)
}
