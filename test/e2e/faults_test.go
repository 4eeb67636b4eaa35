package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func kill(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if pid <= 1 {
		t.Fatalf("there is no such process to send %v", signal)
	}
	Check(t, syscall.Kill(pid, signal))
}

func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	h.OK(t, "up", "--cluster", "demo")
	c := cluster{h, "clusters", "demo"}
	id, writer := c.id(t), StartWriter(t, c.guest(t))

	for _, component := range []string{v1beta1.Etcd, v1beta1.KubeAPIServer} {
		writer.AwaitMore(t)
		victim := h.PIDs(t, id)[component]
		kill(t, victim, syscall.SIGKILL)
		Eventually(t, func() error {
			if pid := h.PIDs(t, id)[component]; pid == 0 || pid == victim {
				return fmt.Errorf("%s has not been restarted", component)
			}
			return nil
		})
	}
	writer.AwaitMore(t)
	c.settled(t)

	// Without a supervisor nobody knows how the processes are, and status says so.
	before := h.PIDs(t, id)
	kill(t, Must(h.Home.SupervisorLock().Holder())(t), syscall.SIGKILL)
	c.await(t, v1beta1.Available, metav1.ConditionUnknown, "the supervisor is not running")
	kill(t, h.PIDs(t, managementID(t, h))["operator"], syscall.SIGKILL)
	writer.AwaitMore(t)
	h.OK(t, "up")
	if now := h.PIDs(t, id); !maps.Equal(now, before) || len(now) != 5 {
		t.Errorf("the next up did not adopt the processes %v: it has %v", before, now)
	}

	kill(t, Must(h.Home.SupervisorLock().Holder())(t), syscall.SIGKILL)
	for pid := range h.Processes(t) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	h.OK(t, "up")
	writer.AwaitMore(t)
	writer.Verify(t)

	kill(t, Must(h.Home.SupervisorLock().Holder())(t), syscall.SIGKILL)
	h.OK(t, "down")
	if left := h.Processes(t); len(left) > 0 {
		t.Errorf("down left what a killed supervisor had started: %v", left)
	}
}

func TestInterruptedDestroyStillFinishes(t *testing.T) {
	Long(t)
	t.Parallel()
	h := suite.New(t)
	h.OK(t, "up", "--cluster", "demo")
	c := cluster{h, "clusters", "demo"}
	id := c.id(t)
	// A stopped supervisor holds the deletion up while everything is killed.
	kill(t, Must(h.Home.SupervisorLock().Holder())(t), syscall.SIGSTOP)
	destroy := h.Command(t, "destroy", "cluster", "demo")
	Check(t, destroy.Start())
	c.await(t, v1beta1.Progressing, metav1.ConditionTrue, "waiting for the control plane")
	_, _ = destroy.Process.Kill(), destroy.Wait()
	stopOperator(t, h)

	h.OK(t, "up")
	h.Management().OK(t, "wait", "--for=delete", "-n", "clusters", "hc/demo", "--timeout=3m")
	if _, err := os.Stat(h.Home.Plane(id)); !errors.Is(err, fs.ErrNotExist) || len(h.Processes(t)) != 6 {
		t.Errorf("the cluster's folder (%v) or processes (%v) are left", err, h.Processes(t))
	}
}

// stopOperator ends the supervisor and then the operator, which nothing then brings back.
func stopOperator(t *testing.T, h *Hangar) {
	t.Helper()
	kill(t, Must(h.Home.SupervisorLock().Holder())(t), syscall.SIGKILL)
	kill(t, h.PIDs(t, managementID(t, h))["operator"], syscall.SIGKILL)
}
