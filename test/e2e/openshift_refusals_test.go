package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hangar-project/hangar/internal/release"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestCheckFindsEveryComponentOfARealRelease(t *testing.T) {
	t.Parallel()
	h, push, folder := suite.New(t), loopback(t), Data(t, "image-references/ocp-4.12")[0]
	check := func(image v1.Image) Result {
		// Nothing may ask the registry that the list names.
		cluster := "{apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster, metadata: {namespace: a, name: a}, spec: {release: {image: '" + push("release:1", image) + "'}}}"
		return h.Run(t, "check", "-f", WriteFile(t, "cluster.yaml", cluster), "--registry-overrides=quay.io=127.0.0.1:1")
	}
	whole := check(ReleaseFromFolder(t, folder))
	t.Log(whole.Stderr + whole.Stdout)
	whole.Fails(t, "4.12.0 is OpenShift, and has hyperkube, openshift-apiserver, cluster-policy-controller, openshift-controller-manager, oauth-apiserver, oauth-server", "holds Kubernetes 1.25.4")
	if strings.Contains(whole.Stdout+whole.Stderr, "no component") {
		t.Error("it misses a component")
	}
	list := string(Must(os.ReadFile(filepath.Join(folder, "image-references")))(t))
	lacking := strings.NewReplacer(`"oauth-apiserver"`, `"a"`, `"cluster-policy-controller"`, `"b"`).Replace(list)
	check(Image(t, runtime.GOARCH, Layer{release.ReferencesFile: lacking})).Fails(t, `no component "oauth-apiserver"`, `no component "cluster-policy-controller"`)
}
