// Package bare runs the binaries of a control plane without Hangar, as a baseline.
package bare

import (
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// A Recipe is what Hangar ran for a cluster that is gone again, whose ports are thus free.
type Recipe struct {
	home   string
	Units  []supervisor.Unit
	Config *rest.Config
}

// Of is for a cluster that runs. Its config leads straight to the API server.
func Of(b *testing.B, h *Hangar, name string) Recipe {
	id, config := h.Cluster(b, "clusters", name).Status.Hangar.ID, h.Guest(b, name).Config(b)
	config.Host = "https://" + (*Must(gateway.Table(h.Home).Get(id))(b))["kube-apiserver/https"].Backend.String()
	config.QPS = -1
	return Recipe{string(h.Home), Must(supervisor.Groups(h.Home).Get(id))(b).Units, config}
}

// A Plane is the four programs, with nothing to watch over them.
type Plane struct {
	Recipe
	Dir string
	// defaults leaves out each flag and variable with which Hangar tunes them.
	defaults bool
	commands []*exec.Cmd
}

// LayOut makes the folders and files, which is not timed.
func (r Recipe) LayOut(b *testing.B, defaults bool) *Plane {
	p := &Plane{Recipe: r, Dir: b.TempDir(), defaults: defaults}
	for _, u := range r.Units {
		for _, sub := range []string{workload.FilesDir, workload.DataDir, workload.LogDir, workload.SocketDir} {
			Check(b, os.MkdirAll(filepath.Join(p.Dir, u.Name, sub), 0o700))
		}
		for name, content := range u.Files {
			Check(b, os.WriteFile(filepath.Join(p.Dir, u.Name, workload.File(name)), content.Data, 0o600))
		}
	}
	b.Cleanup(p.Stop)
	return p
}

// Start starts each program as soon as those that it waits for are ready.
func (p *Plane) Start(b *testing.B) { p.StartUpTo(b, len(p.Units), true) }

// StartUpTo starts the first n.
func (p *Plane) StartUpTo(b *testing.B, n int, awaitLast bool) {
	for i, u := range p.Units[:n] {
		c := u.Commands[0]
		cmd := exec.CommandContext(b.Context(), filepath.Join(p.home, c.Path), slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool {
			flag, _, _ := strings.Cut(arg, "=")
			return p.defaults && slices.Contains(strings.Fields("--heartbeat-interval --election-timeout --leader-elect --kube-api-qps --kube-api-burst"), flag)
		})...)
		if cmd.Dir, cmd.Env = filepath.Join(p.Dir, u.Name), []string{}; !p.defaults {
			cmd.Env = append(cmd.Env, c.Env...)
		}
		log := Must(os.Create(filepath.Join(cmd.Dir, "log")))(b)
		cmd.Stderr = log
		Check(b, errors.Join(cmd.Start(), log.Close()))
		p.commands = append(p.commands, cmd)
		if (i < n-1 || awaitLast) && slices.ContainsFunc(p.Units, func(later supervisor.Unit) bool { return slices.Contains(later.After, u.Name) }) {
			awaitAnswer(b, c.ReadyURL)
		}
	}
}

// Stop ends etcd in good order, as a sleep does.
func (p *Plane) Stop() {
	for i, cmd := range slices.Backward(p.commands) {
		signal := syscall.SIGKILL
		if i == 0 {
			signal = syscall.SIGTERM
		}
		_, _ = cmd.Process.Signal(signal), cmd.Wait()
	}
	p.commands = nil
}

// PIDs are by name.
func (p *Plane) PIDs() map[string]int {
	pids := map[string]int{}
	for i, cmd := range p.commands {
		pids[p.Units[i].Name] = cmd.Process.Pid
	}
	return pids
}

func awaitAnswer(b *testing.B, url string) {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	defer client.CloseIdleConnections()
	for began := time.Now(); time.Since(began) < 5*time.Minute; time.Sleep(max(supervisor.DefaultPolicy().StartProbe, time.Since(began)/200)) {
		if response, err := client.Do(Must(http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil))(b)); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				return
			}
		}
	}
	b.Fatalf("%s never passed", url)
}
