package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"
	controllerwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hangar-project/hangar/pkg/hangartest"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

const hats = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hats.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Hat, plural: hats}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hats}
webhooks:
- name: hats.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: system, name: hooks, path: /hats}}
  objectSelector: {matchLabels: {color: red}}
  rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [hats], operations: [CREATE]}]
`

// TestAUserOfHangartest is the process that TestHangartest starts, and kills.
func TestAUserOfHangartest(t *testing.T) {
	if os.Getenv("HANGARTEST_HOME") == "" {
		t.Skip("TestHangartest runs it")
	}
	file := WriteFile(t, "hats.yaml", hats)
	source := hangartest.New(t, hangartest.Version(Kubernetes), hangartest.CRDs(file), hangartest.Webhooks(file),
		hangartest.WithoutControllers("job"))
	controllerlog.SetLogger(logr.Discard())
	server := controllerwebhook.NewServer(controllerwebhook.Options{Host: source.Webhooks.Host, Port: source.Webhooks.Port, CertDir: source.Webhooks.CertDir})
	server.Register("/hats", &controllerwebhook.Admission{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Denied("no red hats")
	})})
	go func() { _ = server.Start(t.Context()) }()
	guest := Kubectl{Kubeconfig: source.Kubeconfig}
	guest.Apply(t, "{apiVersion: example.com/v1, kind: Hat, metadata: {name: blue}}")
	Eventually(t, func() error {
		r := guest.Run(t, "{apiVersion: example.com/v1, kind: Hat, metadata: {name: red, labels: {color: red}}}", "create", "-f-", "--dry-run=server")
		if !strings.Contains(r.Stderr, "no red hats") {
			return errors.New(r.Stdout + r.Stderr)
		}
		return nil
	})
	t.Run("clone", func(t *testing.T) {
		clone := Kubectl{Kubeconfig: hangartest.New(t, hangartest.CloneOf(source.Name), hangartest.WithoutControllers("cronjob")).Kubeconfig}
		clone.OK(t, "create", "job", "left", "--image=none")
		clone.OK(t, "create", "deployment", "served", "--image=none")
		clone.Await(t, []string{"get", "pods"}, "served-")
		if pods := clone.OK(t, "get", "pods"); strings.Contains(pods, "left-") {
			t.Error("the Job controller runs:", pods)
		}
		clone.OK(t, "delete", "hat/blue")
	})
	guest.OK(t, "get", "hat/blue")
	_, err := hangartest.Start(t.Context(), hangartest.CloneOf("nobody"))
	ErrorContains(t, err, "there is no cluster nobody")
	if !t.Failed() {
		fmt.Println("ready")
		<-t.Context().Done()
	}
}

func TestHangartest(t *testing.T) {
	t.Parallel()
	h := suite.New(t)
	user := Command(t, os.Args[0], "-test.run=^TestAUserOfHangartest$", "-test.timeout=20m")
	user.Env = append(os.Environ(), "HANGARTEST_HOME="+string(h.Home), "HANGARTEST_BINARY="+h.Binary, "TMPDIR="+t.TempDir(),
		AllKubernetes(t), "HANGAR_TEST_PROGRAMS="+ProgramsDir(), "HOME="+t.TempDir())
	user.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output := Must(user.StdoutPipe())(t)
	user.Stderr = user.Stdout
	Check(t, user.Start())
	var said string
	for lines := bufio.NewScanner(output); !strings.HasSuffix(said, "ready\n"); said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatal(said, user.Wait())
		}
	}
	awaitClusters := func(want int) {
		t.Helper()
		Eventually(t, func() error {
			if names := h.Management().OK(t, "get", "hostedclusters", "-A", "-o=name"); len(strings.Fields(names)) != want {
				return errors.New(names)
			}
			return nil
		})
	}
	awaitClusters(1)
	Check(t, syscall.Kill(-user.Process.Pid, syscall.SIGKILL))
	_ = user.Wait()
	awaitClusters(0)
}
