// Package system runs the installed binary for the end-to-end suites, and talks to its clusters.
package system

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/kinds"
	. "github.com/hangar-project/hangar/test/framework"
)

// RuntimeVariable is set to kube to have a suite install Hangar on Kubernetes, in the worker lab.
const RuntimeVariable = "HANGAR_TEST_RUNTIME"

// A Suite is what the tests of one package share: a directory, and a hangar that was installed into it.
type Suite struct {
	Dir       string
	installed func() error
	homes     sync.Map
}

// NewSuite is for TestMain, which calls Close afterwards. It ends the program if it fails.
func NewSuite() *Suite {
	s, err := newSuite()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return s
}

func newSuite() (*Suite, error) {
	dir, err := os.MkdirTemp("", "hangar-test-")
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	s := &Suite{Dir: dir}
	s.installed = sync.OnceValue(func() error {
		install := exec.CommandContext(context.Background(), "go", "install", "github.com/hangar-project/hangar/cmd/hangar")
		install.Env = append(os.Environ(), "GOBIN="+dir)
		if out, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("go install: %w\n%s", err, out)
		}
		return nil
	})
	return s, os.Chmod(dir, 0o755)
}

// Close stops whatever still runs, and deletes all files.
func (s *Suite) Close() {
	s.homes.Range(func(_, value any) bool {
		h, _ := value.(*Hangar)
		h.discard()
		return true
	})
	_ = os.RemoveAll(s.Dir)
}

// A Hangar is the installed binary with a home of its own.
type Hangar struct {
	Binary string
	Home   home.Home
	// Config is its user's configuration directory, which has the key for backups.
	Config string
	// Env is the whole environment of its commands, apart from HANGAR_HOME and XDG_CONFIG_HOME.
	Env []string
	// Kubeconfig, if set, is that of a Kubernetes management side, which Env then names too.
	Kubeconfig string
	// User, if not nil, is who runs them.
	User *syscall.Credential
}

// Lasting returns a Hangar that lasts as long as the suite. It finds Kubernetes on its PATH.
func (s *Suite) Lasting(t testing.TB) *Hangar {
	t.Helper()
	Check(t, s.installed())
	parent := Must(os.MkdirTemp(s.Dir, "home-"))(t)
	Check(t, os.Chmod(parent, 0o755))
	h := &Hangar{
		Binary: filepath.Join(s.Dir, "hangar"),
		// The space keeps every user of the path honest.
		Home:   home.Home(filepath.Join(parent, "hangar home")),
		Config: filepath.Join(parent, "config"),
		Env:    []string{"HOME=" + parent, AllKubernetes(t)},
	}
	s.homes.Store(h.Home, h)
	return h
}

// New returns a Hangar that is stopped and deleted when the test ends.
func (s *Suite) New(t testing.TB) *Hangar {
	t.Helper()
	h := s.Lasting(t)
	t.Cleanup(func() {
		if t.Failed() {
			for line := range strings.Lines(h.Run(t, "logs", "--system", "operator", "--tail", "30").Stdout) {
				if !strings.Contains(line, "level=INFO") {
					t.Log("the operator logged:", line)
				}
			}
		}
		h.discard()
	})
	return h
}

func (h *Hangar) discard() {
	down := exec.CommandContext(context.Background(), h.Binary, "down")
	h.prepare(down)
	_ = down.Run()
	_ = os.RemoveAll(filepath.Dir(string(h.Home)))
}

func (h *Hangar) prepare(cmd *exec.Cmd) {
	cmd.Env = append([]string{"HANGAR_HOME=" + string(h.Home)}, h.Env...)
	// The last value counts, so no test can reach the real user's key.
	cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+h.Config)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.User}
}

// Command prepares a hangar command.
func (h *Hangar) Command(t testing.TB, args ...string) *exec.Cmd {
	cmd := Command(t, h.Binary, args...)
	h.prepare(cmd)
	return cmd
}

// Run runs a hangar command.
func (h *Hangar) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, h.Command(t, args...))
}

// OK runs a hangar command, requires success, and returns the output.
func (h *Hangar) OK(t testing.TB, args ...string) string {
	t.Helper()
	return h.Run(t, args...).OK(t)
}

// BackupKey is the file with the key that `up` or `install` made.
func (h *Hangar) BackupKey() backup.KeyFile {
	return backup.KeyFile(filepath.Join(h.Config, "hangar", "backup-key.txt"))
}

// Management is kubectl for the management API.
func (h *Hangar) Management() Kubectl { return Kubectl{cmp.Or(h.Kubeconfig, h.Home.Kubeconfig())} }

// Guest is kubectl for a cluster, which the arguments name.
func (h *Hangar) Guest(t testing.TB, cluster ...string) Kubectl {
	t.Helper()
	return Kubectl{WriteFile(t, "kubeconfig", h.OK(t, append([]string{"create", "kubeconfig"}, cluster...)...))}
}

// Client is a typed client for the management API.
func (h *Hangar) Client(t testing.TB) client.Client {
	t.Helper()
	return Must(client.New(h.Management().Config(t), kinds.ClientOptions()))(t)
}

// Cluster fetches a HostedCluster.
func (h *Hangar) Cluster(t testing.TB, namespace, name string) *v1beta1.HostedCluster {
	t.Helper()
	hc := &v1beta1.HostedCluster{}
	Check(t, h.Client(t).Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, hc))
	return hc
}

// PIDs returns the pid of each running process of a control plane, by component.
func (h *Hangar) PIDs(t testing.TB, id string) map[string]int {
	t.Helper()
	pids := map[string]int{}
	if report := Must(supervisor.Reports(h.Home).Get(id))(t); report != nil {
		for _, p := range report.Processes {
			if p.PID != 0 {
				pids[p.Command] = p.PID
			}
		}
	}
	return pids
}

// Processes lists, from the kernel and not from Hangar's own account, all that run from this home's store.
func (h *Hangar) Processes(t testing.TB) map[int]string {
	t.Helper()
	found := map[int]string{}
	for _, entry := range Must(os.ReadDir("/proc"))(t) {
		pid, err := strconv.Atoi(entry.Name())
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err == nil && strings.HasPrefix(program, string(h.Home)+"/") {
			found[pid], _ = os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		}
	}
	return found
}
