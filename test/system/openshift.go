package system

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release"

	. "github.com/hangar-project/hangar/test/framework"
)

// OpenShiftVersion names the releases that tests make of OpenShift's programs.
const OpenShiftVersion = "4.21.0"

// OpenShiftDir returns the directory with OpenShift's real programs. No package has them, so their tests skip even in CI.
func OpenShiftDir(t testing.TB) string {
	t.Helper()
	return BuiltElsewhere(t, openShiftVariable, v1beta1.OpenShiftAPIServer)
}

// OLMDir is the same for OLM's two programs, which the directory may have without the others.
func OLMDir(t testing.TB) string {
	t.Helper()
	return BuiltElsewhere(t, openShiftVariable, v1beta1.OLMProgram)
}

// OpenShiftImages returns its subdirectory with the files of the operators' images.
func OpenShiftImages(t testing.TB) string {
	t.Helper()
	return filepath.Join(BuiltElsewhere(t, openShiftVariable, "images"), "images")
}

const openShiftVariable = "HANGAR_TEST_OPENSHIFT_BIN"

// OpenShiftFlags have `release build` make a release of the control plane's programs and manifests in that directory.
func OpenShiftFlags(t testing.TB) []string {
	t.Helper()
	manifests := "--manifests=cluster-config-api=" + filepath.Join(OpenShiftDir(t), "manifests")
	return append(OpenShiftProgramFlags(t, "4.21"), "--name="+OpenShiftVersion, manifests)
}

// OpenShiftProgramFlags are those for the programs alone. Kubernetes' own are those of a subdirectory for the minor
// version, if there is one.
func OpenShiftProgramFlags(t testing.TB, minor string) (flags []string) {
	t.Helper()
	dir := OpenShiftDir(t)
	hyperkube := filepath.Join(dir, minor)
	if _, err := os.Stat(hyperkube); err != nil {
		hyperkube = dir
	}
	for _, name := range release.ControlPlanePrograms() {
		flags = append(flags, "--program=hyperkube="+filepath.Join(hyperkube, name))
	}
	for _, name := range release.OpenShiftPrograms() {
		flags = append(flags, "--program="+filepath.Join(dir, name))
	}
	return flags
}

// MachineConfigLayer has the machine-config-operator's programs and templates where its image does.
func MachineConfigLayer(t testing.TB) Layer {
	t.Helper()
	dir, layer := os.DirFS(OpenShiftDir(t)), Layer{}
	for _, name := range []string{"machine-config-operator", "machine-config-controller"} {
		layer["usr/bin/"+name] = string(Must(fs.ReadFile(dir, name))(t))
	}
	Check(t, fs.WalkDir(dir, "templates", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			layer["etc/mcc/"+name] = string(Must(fs.ReadFile(dir, name))(t))
		}
		return err
	}))
	return layer
}

// OpenShiftDefinitions is a release's layer with the names, and no more, of the CRDs that OpenShift needs.
func OpenShiftDefinitions() Layer {
	layer := Layer{}
	for _, name := range openshift.NeededDefinitions() {
		layer["release-manifests/"+name+".yaml"] = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: " + name +
			", annotations: {include.release.openshift.io/ibm-cloud-managed: 'true'}}}"
	}
	return layer
}

// An OC is the real oc as someone has it who knows only where a cluster is, and its CA.
type OC struct {
	Kubeconfig, Server string
	ca                 []byte
}

// NewOC takes just that from an administrator's kubeconfig.
func NewOC(t testing.TB, admin Kubectl) OC {
	t.Helper()
	config := admin.Config(t)
	return OC{WriteFile(t, "kubeconfig", ""), config.Host, config.CAData}
}

// Run runs oc with some input.
func (o OC) Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	cmd := Command(t, Program(t, "oc"), append([]string{"--kubeconfig", o.Kubeconfig, "--cache-dir", t.TempDir()}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(t, cmd)
}

// OK runs oc, requires success, and returns the output.
func (o OC) OK(t testing.TB, args ...string) string {
	t.Helper()
	return o.Run(t, "", args...).OK(t)
}

// Login signs in.
func (o OC) Login(t testing.TB, user, password string) Result {
	t.Helper()
	return o.Run(t, "", "login", o.Server, "--certificate-authority", WriteFile(t, "ca.crt", o.ca), "--username", user, "--password", password)
}
