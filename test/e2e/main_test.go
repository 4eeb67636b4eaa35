// Package e2e tests the installed binary as its users meet it, with real Kubernetes, kubectl and registries.
package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/runtime/contract"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var (
	suite *Suite

	sharing sync.Mutex
	running *Hangar
)

func TestMain(m *testing.M) {
	// This program is also what the runtime's contract runs in its pods.
	if len(os.Args) > 1 && os.Args[1] == contract.PuppetCommand {
		contract.RunPuppet(os.Args[2:])
	} else if len(os.Args) == 4 && os.Args[1] == "internal" {
		if kube.Receive(os.Args[3], os.Stdin) != nil {
			os.Exit(1)
		}
		return
	} else if os.Getenv(RuntimeVariable) == "kube" {
		lab.Enter()
	}
	suite = NewSuite()
	defer suite.Close()
	m.Run()
}

// shared returns the management side that tests use unless they stop or count its processes.
func shared(t *testing.T) *Hangar {
	t.Helper()
	sharing.Lock()
	defer sharing.Unlock()
	if running == nil {
		h := suite.Lasting(t)
		h.OK(t, "up")
		running = h
	}
	return running
}

// A cluster is one HostedCluster of one Hangar.
type cluster struct {
	*Hangar
	namespace, name string
}

// declare names a cluster in a namespace of the same name, and has both deleted after the test.
func declare(t *testing.T, h *Hangar, name string) cluster {
	t.Helper()
	return declareIn(t, h, name, name)
}

func declareIn(t *testing.T, h *Hangar, namespace, name string) cluster {
	t.Helper()
	h.Management().Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace))
	c := cluster{h, namespace, name}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.hangar(t, "status").Stdout)
		}
		h.Management().Run(t, "", "delete", "hostedcluster", "-n", namespace, name, "--wait=false", "--request-timeout=5s")
	})
	return c
}

// hangar runs a command about the cluster.
func (c cluster) hangar(t *testing.T, args ...string) Result {
	t.Helper()
	return c.Run(t, append(args, "--namespace", c.namespace, "--name", c.name)...)
}

// kubectl runs kubectl in the cluster's namespace on the management side.
func (c cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return c.Management().OK(t, append(args, "-n", c.namespace)...)
}

// apply declares the cluster with a spec, given as unindented YAML. The release defaults to the built-in one.
func (c cluster) apply(t *testing.T, spec string) {
	t.Helper()
	if !strings.Contains(spec, "release:") {
		spec += "\nrelease: {image: 'builtin:" + Kubernetes + "'}"
	}
	if pods != nil && !strings.Contains(spec, "controllerAvailabilityPolicy") {
		spec += "\ncontrollerAvailabilityPolicy: SingleReplica"
	}
	c.Management().Apply(t, fmt.Sprintf("apiVersion: hypershift.openshift.io/v1beta1\nkind: HostedCluster\nmetadata: {namespace: %s, name: %s}\nspec:\n  %s\n",
		c.namespace, c.name, strings.ReplaceAll(spec, "\n", "\n  ")))
}

func (c cluster) patch(t *testing.T, spec string) {
	t.Helper()
	c.kubectl(t, "patch", "hostedcluster", c.name, "--type=merge", "-p", "spec: "+spec)
}

// put makes or replaces a Secret or ConfigMap from keys and values in turn.
func (c cluster) put(t *testing.T, kind, name string, data ...string) {
	t.Helper()
	args := append(append([]string{"create"}, strings.Fields(kind)...), name, "--dry-run=client", "-o=yaml")
	for i := 0; i < len(data); i += 2 {
		args = append(args, "--from-file="+data[i]+"="+WriteFile(t, "value", data[i+1]))
	}
	c.Management().Apply(t, c.kubectl(t, args...))
}

func (c cluster) get(t *testing.T) *v1beta1.HostedCluster {
	t.Helper()
	return c.Cluster(t, c.namespace, c.name)
}

func (c cluster) id(t *testing.T) string { return c.get(t).Status.Hangar.ID }

func (c cluster) guest(t *testing.T) Kubectl {
	t.Helper()
	return c.Guest(t, "-n", c.namespace, c.name)
}

// await waits until a condition about the present spec has a status, and a message with some words.
func (c cluster) await(t *testing.T, kind string, status metav1.ConditionStatus, words ...string) metav1.Condition {
	t.Helper()
	return AwaitCondition(t, func() (int64, []metav1.Condition) { hc := c.get(t); return hc.Generation, hc.Status.Conditions }, kind, status, words...)
}

// settled waits until the present spec is carried out, and returns kubectl for the guest.
func (c cluster) settled(t *testing.T) Kubectl {
	t.Helper()
	c.await(t, v1beta1.Progressing, metav1.ConditionFalse, "the spec is carried out")
	c.await(t, v1beta1.Available, metav1.ConditionTrue)
	return c.guest(t)
}

func managementID(t *testing.T, h *Hangar) string { return Must(embedded.ReadSettings(h.Home))(t).ID }

func listens(t *testing.T, address string) bool {
	dialer := net.Dialer{Timeout: time.Second}
	conn, err := dialer.DialContext(t.Context(), "tcp", strings.TrimPrefix(address, "https://"))
	return err == nil && conn.Close() == nil
}

// serveOpenShiftKind has the management API serve a cluster-wide kind of OpenShift's config API.
func serveOpenShiftKind(t *testing.T, h *Hangar, kind, plural string) {
	t.Helper()
	h.Management().Apply(t, strings.NewReplacer("widgets", plural, "Widget", kind, "example.com", "config.openshift.io", "Namespaced", "Cluster").Replace(widgets))
	h.Management().OK(t, "wait", "--for=condition=Established", "crd/"+plural+".config.openshift.io")
}
