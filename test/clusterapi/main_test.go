// Package clusterapi tests Hangar with Cluster API's real manager and clusterctl.
package clusterapi

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	lab.Main(m, &suite)
}

// A side is a management side.
type side struct {
	*Hangar
	Kubectl Kubectl
	// config is clusterctl's.
	config string
}

// newSide has some further directories on its PATH.
func newSide(t *testing.T, path ...string) *side {
	lab.Require(t)
	s := &side{Hangar: suite.New(t), config: writeRepository(t)}
	s.Env = append(s.Env, strings.Join(append([]string{PathOf(t, Kubernetes, OlderKubernetes)}, path...), ":"))
	s.OK(t, "up", "--bind-address", lab.Host, lab.NoUpstream)
	s.Kubectl = s.Management()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Kubectl.Run(t, "", "get", "-A", "-o=custom-columns=KIND:.kind,NAME:.metadata.name,SAYS:.status.conditions[*].message",
				"hostedclusters,nodepools,cluster-api").Stdout)
			t.Log(lab.LastLines(s.Run(t, "logs", "--system", "operator").Stdout))
		}
	})
	return s
}

// writeRepository lays the providers out as their releases are, and returns a configuration of clusterctl that names them.
// The core's has no Deployment, since the management side runs no pods.
func writeRepository(t *testing.T) string {
	dir, source := t.TempDir(), Installed(t, "cluster-api")
	Run(t, Command(t, Must(filepath.Abs("../../hack/clusterctl-repository"))(t), dir, "0.1.0")).OK(t)
	Run(t, Command(t, "sh", "-ec", `mkdir -p "$1"; cp "$0/metadata.yaml" "$1"
		{ echo '{apiVersion: v1, kind: Namespace, metadata: {name: capi-system}}'; sed 's/\$/$$/g' "$0"/bases/*; } >"$1/core-components.yaml"`,
		source, dir+"/cluster-api/v1.14.2")).OK(t)
	return WriteFile(t, "clusterctl.yaml", fmt.Sprintf(`providers:
- {name: cluster-api, type: CoreProvider, url: %[1]s/cluster-api/v1.14.2/core-components.yaml}
- {name: hangar, type: ControlPlaneProvider, url: %[1]s/control-plane-hangar/v0.1.0/control-plane-components.yaml}
- {name: hangar, type: BootstrapProvider, url: %[1]s/bootstrap-hangar/v0.1.0/bootstrap-components.yaml}
`, dir))
}

func (s *side) clusterctlCommand(t *testing.T, args ...string) *exec.Cmd {
	cmd := Command(t, filepath.Join(Installed(t, "cluster-api"), "clusterctl"),
		append(args, "--config", s.config, "--kubeconfig", s.Kubectl.Kubeconfig)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "CLUSTERCTL_DISABLE_VERSIONCHECK=true"}
	return cmd
}

func (s *side) clusterctl(t *testing.T, args ...string) string {
	t.Helper()
	return Run(t, s.clusterctlCommand(t, args...)).OK(t)
}

// definition is that of a kind which may have any field.
func definition(group, version, kind, labels string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s, labels: {%[5]s}}
spec:
  group: %[1]s
  names: {kind: %[4]s, plural: %[3]ss, categories: [cluster-api]}
  scope: Namespaced
  versions:
  - {name: %[2]s, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group, version, strings.ToLower(kind), kind, labels)
}

// installClusterAPI runs the core's manager as a process, with its webhooks.
func (s *side) installClusterAPI(t *testing.T) {
	// With these, clusterctl takes cert-manager for installed.
	s.Kubectl.Apply(t, definition("cert-manager.io", "v1", "Issuer", "")+definition("cert-manager.io", "v1", "Certificate", ""))
	s.Kubectl.OK(t, "wait", "crd", "--all", "--for=condition=Established")
	s.clusterctl(t, "init", "--core=cluster-api:v1.14.2", "--control-plane=hangar:v0.1.0", "--bootstrap=hangar:v0.1.0")
	dir := Installed(t, "cluster-api")
	s.startManager(t, dir, "core", nil, "--feature-gates=ClusterTopology=true", "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields")
}

// startManager registers the webhooks of a folder, and returns once a program of it serves them.
func (s *side) startManager(t *testing.T, dir, name string, env []string, flags ...string) {
	manifests := string(Must(os.ReadFile(filepath.Join(dir, "webhook/manifests.yaml")))(t))
	manifests = strings.ReplaceAll(manifests, "-webhook-configuration", "-"+filepath.Base(dir))
	webhooks := envtest.WebhookInstallOptions{Paths: []string{WriteFile(t, "webhooks.yaml", manifests)}, LocalServingHost: "127.0.0.1"}
	Check(t, webhooks.Install(s.Kubectl.Config(t)))
	t.Cleanup(func() { _ = webhooks.Cleanup() })
	lab.Start(t, env, filepath.Join(dir, name), append(flags, "--kubeconfig", s.Kubectl.Kubeconfig, "--diagnostics-address=0", "--health-addr=0",
		"--webhook-cert-dir", webhooks.LocalServingCertDir, fmt.Sprint("--webhook-port=", webhooks.LocalServingPort))...)
	awaitPort(t, webhooks.LocalServingPort)
}

func awaitPort(t *testing.T, port int) {
	Eventually(t, func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			err = conn.Close()
		}
		return err
	})
}

// says checks that kubectl prints just some words, in any layout.
func says(t *testing.T, kubectl Kubectl, want string, args ...string) error {
	r := kubectl.Run(t, "", args...)
	if r.Code != 0 || strings.Join(strings.Fields(r.Stdout), " ") != want {
		return fmt.Errorf("want %q of kubectl %s: %s%s", want, args, r.Stdout, r.Stderr)
	}
	return nil
}
