package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/gateway"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// useCluster does what a first user would, which takes every component.
func useCluster(t *testing.T, guest Kubectl) {
	t.Helper()
	guest.OK(t, "run", "first", "--image=example.invalid/app")
	guest.OK(t, "create", "deployment", "web", "--image=example.invalid/app", "--replicas=2")
	Eventually(t, func() error {
		reasons := guest.OK(t, "get", "pods", "-l=app=web", `-o=jsonpath={.items[*].status.conditions[?(@.type=="PodScheduled")].reason}`)
		if reasons != "Unschedulable Unschedulable" {
			return fmt.Errorf("the scheduler says %q of the Deployment's pods", reasons)
		}
		return nil
	})
	guest.Apply(t, widgets)
	guest.OK(t, "wait", "--for=condition=Established", "crd/widgets.example.com")
	guest.Apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: kept}, size: 3}")
	guest.OK(t, "create", "secret", "generic", "kept", "--from-literal=word=hello")
	token := strings.TrimSpace(guest.OK(t, "create", "token", "default"))
	if status := request(t, guest.Config(t).Host+"/api/v1/secrets", credential{token: token}); status != 403 {
		t.Errorf("RBAC answered %d to the default ServiceAccount, want 403", status)
	}
	guest.Run(t, "", "get", "pods", "--as=stranger").Fails(t, "Forbidden")
}

// listeners returns every address that a home's records have a process or the gateway listen on.
func listeners(t *testing.T, h *Hangar, id string) (addresses []string) {
	t.Helper()
	othersAddress := regexp.MustCompile(`--ignition-server=[\d.:]+`)
	for _, dir := range []string{h.Home.Workloads(), h.Home.Routes()} {
		for _, path := range Must(filepath.Glob(filepath.Join(dir, id+".json")))(t) {
			addresses = append(addresses, regexp.MustCompile(`127\.\d+\.\d+\.\d+:\d+`).FindAllString(othersAddress.ReplaceAllString(string(Must(os.ReadFile(path))(t)), ""), -1)...)
		}
	}
	for _, address := range addresses {
		if !listens(t, address) {
			t.Fatalf("nothing listens on %s while Hangar is up", address)
		}
	}
	if len(addresses) < 5 {
		t.Fatalf("found only the addresses %v", addresses)
	}
	return addresses
}

func requireClosed(t *testing.T, addresses []string) {
	t.Helper()
	for _, address := range addresses {
		if listens(t, address) {
			t.Errorf("something still listens on %s", address)
		}
	}
}

// liveAndDie takes a ready cluster through use, down and up, and destroy.
func liveAndDie(t *testing.T, c cluster) {
	t.Helper()
	guest, id := c.guest(t), c.id(t)
	useCluster(t, guest)

	all := listeners(t, c.Hangar, "*")
	c.OK(t, "down")
	if left := c.Processes(t); len(left) > 0 {
		t.Errorf("down left processes: %v", left)
	}
	requireClosed(t, all)
	Check(t, filepath.WalkDir(string(c.Home), func(path string, entry fs.DirEntry, err error) error {
		if info := Must(entry.Info())(t); info.Mode().Perm()&0o077 != 0 && !strings.Contains(path, "/sockets/") {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))

	c.OK(t, "up")
	Contains(t, guest.OK(t, "get", "widget/kept", "secret/kept", "-o=yaml"), "size: 3", "aGVsbG8=")

	own := listeners(t, c.Hangar, id)
	c.hangar(t, "destroy", "cluster").OK(t)
	requireClosed(t, own)
	for pid, dir := range c.Processes(t) {
		if strings.Contains(dir, id) {
			t.Errorf("destroy left process %d in %s", pid, dir)
		}
	}
	Check(t, filepath.WalkDir(string(c.Home), func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, id) {
			t.Errorf("destroy left %s", path)
		}
		return err
	}))
	if left := c.Management().OK(t, "get", "hc,hcp,np,secrets,ns", "-A", "-o=name"); strings.Contains(left, c.name) {
		t.Errorf("destroy left objects:\n%s", left)
	}
}

func TestOneCommandGivesACluster(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	// Two at once must come to the same end.
	var results [2]Result
	var both sync.WaitGroup
	for i := range results {
		both.Go(func() { results[i] = h.Run(t, "up", "--cluster", "demo") })
	}
	both.Wait()
	line := results[0].OK(t)
	if other := results[1].OK(t); other != line {
		t.Errorf("two ups printed %q and %q", line, other)
	}
	Contains(t, results[0].Stderr+results[1].Stderr, "took Kubernetes "+Kubernetes+" from PATH")
	if found := h.Processes(t); len(found) != 11 {
		t.Errorf("want a supervisor, five management processes and five of the cluster, have %v", found)
	}
	pasted := Command(t, "/bin/sh", "-c", line+`"$0" --cache-dir="$1" version`, Program(t, "kubectl"), t.TempDir())
	Contains(t, Run(t, pasted).OK(t), "Server Version: v"+Kubernetes)

	Contains(t, h.OK(t, "get", "clusters"), "demo", Kubernetes, "Available")
	Contains(t, h.OK(t, "get", "clusters", "-o", "json"), `"kind": "List"`, `"kind": "HostedCluster"`)
	Contains(t, h.OK(t, "get", "nodepools"), "demo")
	Contains(t, h.OK(t, "status", "demo"), "✓ etcd", "✓ kube-scheduler", "Next: hangar create kubeconfig demo")
	Contains(t, h.OK(t, "logs", "demo", "kube-apiserver"), "Serving securely")
	Contains(t, h.OK(t, "__complete", "status", ""), "demo")
	Contains(t, h.Management().OK(t, "get", "hc,events", "-n", "clusters"), "demo-admin-kubeconfig", "Completed", "Normal")
	h.Run(t, "create", "cluster", "demo").Fails(t, "exists already")
	h.Run(t, "status", "nope").Fails(t, "no cluster nope")

	// From here on only the store has Kubernetes.
	h.Env = []string{"PATH=/nowhere"}
	liveAndDie(t, cluster{h, "clusters", "demo"})
}

func TestBuiltinReleaseFromCondaForge(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	h.Env = append(os.Environ(), "HANGAR_HOME="+string(h.Home), "PATH="+filepath.Dir(Program(t, "micromamba")))
	up := h.Run(t, "up", "--cluster", "old", "--kubernetes-version", OldestKubernetes)
	up.OK(t)
	Contains(t, up.Stderr, "Kubernetes "+OldestKubernetes+" from conda-forge")
	Contains(t, h.Guest(t, "old").OK(t, "get", "--raw=/version"), "v"+OldestKubernetes)
}

func TestReleaseFromARegistryAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	h, registry := suite.New(t), StartRegistry(t)
	if os.Geteuid() == 0 {
		const nobody = 65534
		dir := filepath.Dir(string(h.Home))
		Check(t, os.CopyFS(filepath.Join(dir, "bin"), os.DirFS(KubernetesDir(t, Kubernetes))))
		Check(t, os.Chown(dir, nobody, nobody))
		h.User, h.Env = &syscall.Credential{Uid: nobody, Gid: nobody}, []string{"PATH=" + filepath.Join(dir, "bin")}
	}
	hyperkube := registry.Push(t, "hyperkube:1", Image(t, runtime.GOARCH, Hyperkube(t, OlderKubernetes)))
	registry.Push(t, "release:1", Image(t, runtime.GOARCH, Layer{"release-manifests/image-references": References("7.1.0", map[string]string{"hyperkube": hyperkube})}))

	h.OK(t, "up")
	c := cluster{h, "clusters", "pulled"}
	c.hangar(t, "create", "cluster", "none", "--wait", "--release-image", registry.Host+"/release:1",
		"--pull-secret", registry.PullSecret, "--additional-trust-bundle", registry.CA, "--generate-ssh").OK(t)
	registry.Stop()
	if version := c.get(t).Status.Version; version.Desired.Version != "7.1.0" || version.History[0].State != v1beta1.CompletedUpdate {
		t.Errorf("status.version is %+v", version)
	}
	Contains(t, c.guest(t).OK(t, "get", "--raw=/version"), "v"+OlderKubernetes)
	for pid := range h.Processes(t) {
		if strings.Contains(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(t)), "\nUid:\t0\t") {
			t.Errorf("process %d runs as root", pid)
		}
	}
	// Neither the registry nor the cache is needed again.
	Check(t, os.RemoveAll(h.Home.Cache()))
	liveAndDie(t, c)
}

func TestForegroundAndANewBinary(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	h.OK(t, "up", "--cluster", "demo")
	c := cluster{h, "clusters", "demo"}
	id := c.id(t)
	guest, before, oldSupervisor := c.guest(t), h.PIDs(t, c.id(t)), Must(h.Home.SupervisorLock().Holder())(t)
	h.Run(t, "up", "--foreground").Fails(t, "already runs", "hangar down")

	// Bytes after its end make another binary that does the same.
	newer := filepath.Join(filepath.Dir(string(h.Home)), "newer")
	Check(t, os.WriteFile(newer+".data", append(Must(os.ReadFile(h.Binary))(t), "newer"...), 0o600))
	Run(t, Command(t, "install", newer+".data", newer)).OK(t)
	h.Binary = newer
	h.OK(t, "up")
	c.settled(t)
	if now := h.PIDs(t, c.id(t)); !maps.Equal(now, before) || len(now) != 5 {
		t.Errorf("a new binary restarted the cluster: %v, then %v", before, now)
	}
	if Must(h.Home.SupervisorLock().Holder())(t) == oldSupervisor {
		t.Error("the old binary's supervisor still runs")
	}
	h.OK(t, "down")

	// A home that is down can be moved.
	Check(t, os.Rename(string(h.Home), string(h.Home)+" moved"))
	h.Home += " moved"
	if up := h.Run(t, "up"); up.Code != 0 || strings.Contains(up.Stderr, "warning") {
		t.Errorf("up in a moved home:\n%s", up.Stderr)
	}
	guest.OK(t, "get", "namespaces")
	h.OK(t, "down")

	// The machine's address changes: the old one can no longer be listened on.
	routes := Must(gateway.Table(h.Home).Get(id))(t)
	for _, route := range *routes {
		taken := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", route.Listen.String()))(t)
		defer taken.Close()
	}
	if up := h.Run(t, "up", "--bind-address", "127.0.0.3"); up.Code != 0 || strings.Contains(up.Stderr, "warning") {
		t.Errorf("up on a new address:\n%s", up.Stderr)
	}
	Contains(t, h.OK(t, "get", "clusters", "-A"), "Available", "127.0.0.3")
	Contains(t, Kubectl{Kubeconfig: filepath.Join(h.Home.Plane(id), "kubeconfig")}.OK(t, "cluster-info"), "127.0.0.3")
	h.OK(t, "down")

	foreground := h.Command(t, "up", "--foreground", "--bind-address", "127.0.0.2")
	Check(t, foreground.Start())
	moved := strings.Replace(guest.Config(t).Host, "127.0.0.1", "127.0.0.2", 1)
	Eventually(t, func() error {
		if !strings.Contains(h.Run(t, "create", "kubeconfig", "demo").Stdout, moved) {
			return errors.New("the kubeconfig does not name the new address")
		}
		return nil
	})
	c.await(t, v1beta1.InfrastructureReady, metav1.ConditionTrue, moved)
	c.settled(t).OK(t, "get", "namespaces")
	Check(t, foreground.Process.Signal(syscall.SIGTERM))
	Check(t, foreground.Wait())
	if left := h.Processes(t); len(left) > 0 {
		t.Errorf("SIGTERM left processes: %v", left)
	}
}
