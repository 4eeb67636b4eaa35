package soak

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	. "github.com/hangar-project/hangar/test/framework"
)

// A fault is thrown at a cluster, or at what it shares with the others. It says what it did.
type fault struct {
	kind  string
	throw func(t *testing.T, cluster string) string
}

// faults do not wait for one another: a command may well fail because of the one before.
func (w *world) faults() []fault {
	ask := func(words ...string) func(*testing.T, string) string {
		return func(t *testing.T, cluster string) string {
			return fmt.Sprint(words, " ", cluster, ", exit ", w.Run(t, append(words, cluster, "--timeout=5s")...).Code)
		}
	}
	rotation := []string{"certs", "ca", "encryption-key", "admin-kubeconfigs"}[w.random.IntN(4)]
	return []fault{
		{"kill", w.kill}, {"kill", w.kill}, {"kill", w.kill},
		{"kill", func(t *testing.T, _ string) string { return w.kill(t, "") }},
		{"stop", w.stop}, {"stop", func(t *testing.T, _ string) string { return w.stop(t, "") }},
		{"sleep", ask("sleep", "--wait=false")}, {"wake", ask("wake", "--wait=false")},
		{"rotate " + rotation, ask("rotate", rotation, "--wait=false")},
		{"backup", ask("backup", "--to", w.backups)},
		{"full disk", w.fillDisk},
	}
}

// victim picks a process of a cluster or, for "", of Hangar itself. The pid is 0 if that is not running.
func (w *world) victim(t *testing.T, cluster string) (name string, pid int) {
	parts := []string{v1beta1.Etcd, v1beta1.KubeAPIServer, v1beta1.KubeControllerManager, v1beta1.KubeScheduler, v1beta1.KonnectivityServer}
	if cluster == "" {
		parts = append(parts[:3], embedded.Operator, embedded.Gateway, "supervisor")
	}
	if name = parts[w.random.IntN(len(parts))]; name == "supervisor" {
		return name, Must(w.Home.SupervisorLock().Holder())(t)
	}
	if pid = w.PIDs(t, w.ids[cluster])[name]; w.Processes(t)[pid] == "" {
		pid = 0
	}
	return cmp.Or(cluster, "hangar") + "/" + name, pid
}

func (w *world) kill(t *testing.T, cluster string) string {
	name, pid := w.victim(t, cluster)
	if pid == 0 {
		return name + " is not running"
	}
	// Where Hangar is a service, systemd starts the supervisor again.
	if _ = syscall.Kill(pid, syscall.SIGKILL); name == "supervisor" {
		Eventually(t, func() error {
			if r := w.Run(t, "up"); r.Code != 0 {
				return errors.New(r.Stderr)
			}
			return nil
		})
	}
	return name
}

// stop leaves one in three stopped for good, for the supervisor to find.
func (w *world) stop(t *testing.T, cluster string) string {
	name, pid := w.victim(t, cluster)
	pause, forGood := time.Duration(1+w.random.IntN(5))*time.Second, w.random.IntN(3) == 0 && cluster != ""
	if pid == 0 {
		return name + " is not running"
	} else if _ = syscall.Kill(pid, syscall.SIGSTOP); forGood {
		return name + " for good"
	}
	time.Sleep(pause)
	if w.Processes(t)[pid] != "" {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	return fmt.Sprint(name, " for ", pause)
}

const roomy = "size=6g"

// shrink leaves a tmpfs with only some room.
func shrink(t *testing.T, disk string, room int64) {
	Eventually(t, func() error {
		size, free, err := statefile.Room(disk)
		return cmp.Or(err, unix.Mount("", disk, "", unix.MS_REMOUNT, fmt.Sprint("size=", size-free+room)))
	})
}

// fillDisk leaves no room at all, and has a cluster's etcd need more.
func (w *world) fillDisk(t *testing.T, cluster string) string {
	// An etcd that stops at that moment gives room back.
	Eventually(t, func() error {
		shrink(t, w.disk, 0)
		if r := w.Run(t, "status", cluster); r.Code != 1 || !strings.Contains(r.Stdout+r.Stderr, "is full") || !strings.Contains(r.Stdout+r.Stderr, "make room") {
			return fmt.Errorf("status does not name the full disk: %s%s", r.Stdout, r.Stderr)
		}
		return nil
	})
	if pid := w.PIDs(t, w.ids[cluster])[v1beta1.Etcd]; w.Processes(t)[pid] != "" {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	length := time.Duration(3+w.random.IntN(8)) * time.Second
	time.Sleep(length)
	Check(t, unix.Mount("", w.disk, "", unix.MS_REMOUNT, roomy))
	return fmt.Sprint("for ", length, ", and ", cluster, "/etcd is killed meanwhile")
}
