package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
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

// operatorCalls returns, from the management API's audit log, what the operator has asked since a time.
func operatorCalls(t *testing.T, h *Hangar, since time.Time) (calls []auditv1.Event) {
	t.Helper()
	for line := range bytes.Lines([]byte(h.OK(t, "logs", "--system", "audit"))) {
		var e auditv1.Event
		if json.Unmarshal(line, &e) == nil && e.User.Username == "system:hangar" && e.RequestReceivedTimestamp.After(since) && e.ObjectRef != nil {
			calls = append(calls, e)
		}
	}
	return calls
}

func TestReconcilingAgainWritesNothing(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	h.OK(t, "up")
	c := declare(t, h, "steady")
	c.put(t, "secret generic", "pull", ".dockerconfigjson", PullSecret("registry.invalid", "a", "b"))
	c.apply(t, "pullSecret: {name: pull}\nautoscaling: {}\nconfiguration: {oauth: {b: 1, a: 2}, apiServer: {}}\nkubeAPIServerDNSName: api.steady.invalid")
	c.settled(t)
	id := c.id(t)
	files := func() map[string]time.Time {
		times := map[string]time.Time{}
		for _, pattern := range []string{"workloads/*", "routes/*", "planes/*/*.json", "planes/*/*/files/*"} {
			for _, path := range Must(filepath.Glob(filepath.Join(string(h.Home), pattern)))(t) {
				times[path] = Must(os.Stat(path))(t).ModTime()
			}
		}
		return times
	}
	pids, written, since := h.PIDs(t, id), files(), time.Now()

	// A new operator reconciles everything. Each reconcile of the cluster reads the pull secret,
	// and each change to one of the control plane's Secrets has both controllers run again.
	kill(t, h.PIDs(t, managementID(t, h))["operator"], syscall.SIGKILL)
	for round := range 3 {
		began := time.Now()
		h.Management().OK(t, "annotate", "-n", c.get(t).Status.Hangar.Namespace, "secret/certificates", "--overwrite", fmt.Sprint("round=", round))
		Eventually(t, func() error {
			if !slices.ContainsFunc(operatorCalls(t, h, began), func(e auditv1.Event) bool { return e.ObjectRef.Name == "pull" }) {
				return errors.New("the cluster has not been reconciled")
			}
			return nil
		})
	}
	// The same holds when other Secrets have crowded the cluster's keys out of the operator's memory.
	api, crowded := c.Client(t), time.Now()
	for range 600 {
		other := metav1.ObjectMeta{Namespace: "default", GenerateName: "other-", Labels: map[string]string{v1beta1.ControlPlaneLabel: "other"}}
		Check(t, api.Create(t.Context(), &corev1.Secret{ObjectMeta: other, StringData: map[string]string{"a": "b"}}))
	}
	Eventually(t, func() error {
		h.Management().OK(t, "annotate", "-n", c.get(t).Status.Hangar.Namespace, "secret/certificates", "--overwrite", "round="+time.Now().String())
		if !slices.ContainsFunc(operatorCalls(t, h, crowded), func(e auditv1.Event) bool { return e.ObjectRef.Name == "certificate-authorities" }) {
			return errors.New("the keys have not been fetched again")
		}
		return nil
	})
	c.settled(t)
	for _, e := range operatorCalls(t, h, since) {
		if !slices.Contains([]string{"get", "list", "watch"}, e.Verb) {
			t.Errorf("the operator wrote: %s %s", e.Verb, e.RequestURI)
		}
	}
	if !maps.Equal(files(), written) || !maps.Equal(h.PIDs(t, id), pids) {
		t.Error("a file was written or a process restarted")
	}
}

func TestWhatIsLostIsReportedAndNeverMadeAnew(t *testing.T) {
	t.Parallel()
	c := declare(t, shared(t), "bereft")
	c.apply(t, "")
	guest, api := c.settled(t), c.Client(t)
	guest.OK(t, "create", "secret", "generic", "kept", "--from-literal=word=hello")
	id, namespace := c.id(t), c.get(t).Status.Hangar.Namespace

	var authorities corev1.Secret
	key := client.ObjectKey{Namespace: namespace, Name: "certificate-authorities"}
	Check(t, api.Get(t.Context(), key, &authorities))
	Check(t, api.Delete(t.Context(), &authorities))
	c.await(t, v1beta1.ValidHostedControlPlaneConfiguration, metav1.ConditionFalse, key.String(), "is missing")
	// Not even a new HostedControlPlane takes the cluster for a new one.
	// kubectl's wait for a deletion can miss it, and never end, when the object is made again at once.
	var old v1beta1.HostedControlPlane
	Check(t, api.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: c.name}, &old))
	Check(t, api.Delete(t.Context(), &old))
	Eventually(t, func() error {
		var hcp v1beta1.HostedControlPlane
		if err := api.Get(t.Context(), client.ObjectKeyFromObject(&old), &hcp); err != nil || hcp.UID == old.UID || hcp.Status.ObservedGeneration == 0 {
			return errors.New("the HostedControlPlane has not been made again")
		}
		return nil
	})
	c.await(t, v1beta1.Degraded, metav1.ConditionTrue, "makes no new ones")
	if err := api.Get(t.Context(), key, &corev1.Secret{}); err == nil {
		t.Fatal("new CAs were made")
	}
	guest.OK(t, "get", "secret/kept")
	authorities.ResourceVersion, authorities.UID = "", ""
	Check(t, api.Create(t.Context(), &authorities))
	c.settled(t)

	data := filepath.Join(c.Home.Plane(id), "etcd", "data")
	Check(t, os.Rename(data, data+".away"))
	kill(t, c.PIDs(t, id)[v1beta1.Etcd], syscall.SIGKILL)
	c.await(t, v1beta1.InfrastructureReady, metav1.ConditionFalse, "data is gone")
	if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal("an empty data folder was made")
	}
	Check(t, os.Rename(data+".away", data))
	c.await(t, v1beta1.EtcdAvailable, metav1.ConditionTrue)
	c.settled(t)
	Contains(t, guest.OK(t, "get", "secret/kept", "-o=yaml"), "aGVsbG8=")
}

func TestInterruptedDestroyStillFinishes(t *testing.T) {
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
