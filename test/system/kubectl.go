package system

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	. "github.com/hangar-project/hangar/test/framework"
)

// Kubectl is the real kubectl, pointed at one cluster.
type Kubectl struct{ Kubeconfig string }

// Run runs kubectl with some input.
func (k Kubectl) Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	cmd := Command(t, Program(t, "kubectl"), append([]string{"--kubeconfig", k.Kubeconfig, "--cache-dir", t.TempDir()}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(t, cmd)
}

// OK runs kubectl, requires success, and returns the output.
func (k Kubectl) OK(t testing.TB, args ...string) string {
	t.Helper()
	return k.Run(t, "", args...).OK(t)
}

// Await runs kubectl until it succeeds with some words in its output, and returns that.
func (k Kubectl) Await(t testing.TB, args []string, words ...string) string {
	t.Helper()
	var r Result
	Eventually(t, func() error {
		r = k.Run(t, "", args...)
		if r.Code != 0 || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(r.Stdout, word) }) {
			return fmt.Errorf("want %q of kubectl %s: %s%s", words, args, r.Stdout, r.Stderr)
		}
		return nil
	})
	return r.Stdout
}

// Apply applies some YAML.
func (k Kubectl) Apply(t testing.TB, yaml string) {
	t.Helper()
	k.Run(t, yaml, "apply", "-f", "-").OK(t)
}

// Forward runs port-forward until the test ends, and returns the address that it listens on.
func (k Kubectl) Forward(t testing.TB, args ...string) string {
	t.Helper()
	cmd := Command(t, Program(t, "kubectl"), append([]string{"--kubeconfig", k.Kubeconfig, "--cache-dir", t.TempDir(), "port-forward"}, args...)...)
	out := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var address string
	Must(fmt.Fscanf(out, "Forwarding from %s", &address))(t)
	return address
}

// Config is the same connection for Go's client.
func (k Kubectl) Config(t testing.TB) *rest.Config {
	t.Helper()
	config := Must(clientcmd.BuildConfigFromFlags("", k.Kubeconfig))(t)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config
}

// Clientset is Go's client for the same cluster.
func (k Kubectl) Clientset(t testing.TB) *kubernetes.Clientset {
	t.Helper()
	return Must(kubernetes.NewForConfig(k.Config(t)))(t)
}
