package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// newEnvtest has the same etcd and API server, and as always neither fsync nor any controller.
func newEnvtest(b *testing.B, h *Hangar) *envtest.Environment {
	controllerlog.SetLogger(logr.Discard())
	b.Setenv("HANGAR_BINARY", h.Binary)
	etcd := &envtest.Etcd{Path: WriteFile(b, "etcd", "#!/bin/sh\nexec \"$HANGAR_BINARY\" internal etcd --health-address=127.0.0.1:0 --unsafe-no-fsync \"$@\"\n")}
	Check(b, os.Chmod(etcd.Path, 0o700))
	return &envtest.Environment{UseExistingCluster: new(false), ControlPlane: envtest.ControlPlane{
		Etcd: etcd, APIServer: &envtest.APIServer{Path: filepath.Join(KubernetesDir(b, Kubernetes), "kube-apiserver")},
	}}
}
