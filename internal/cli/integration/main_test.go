// Package integration tests commands against the real controllers, on the fake runtime.
package integration

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/cli"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

// asHangar, if set, makes this binary the command line.
const asHangar = "HANGAR_TEST_AS_HANGAR"

// userEnvironment is read before the harness empties PATH.
var userEnvironment = os.Environ()

func TestMain(m *testing.M) {
	if os.Getenv(asHangar) != "" {
		controllertest.Isolate()
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	controllertest.Main(m)
}

// start returns a management side, and the command line with a home whose embedded side that is.
func start(t *testing.T) (*controllertest.Env, *Hangar) {
	t.Helper()
	env := controllertest.New(t)
	dir := t.TempDir()
	h := &Hangar{
		Binary: Must(os.Executable())(t),
		Home:   home.Home(filepath.Join(dir, "home")),
		Config: filepath.Join(dir, "config"),
		Env:    []string{asHangar + "=true", "HOME=" + dir, "GORACE=" + os.Getenv("GORACE"), AllKubernetes(t)},
	}
	Check(t, h.Home.Create())
	Check(t, statefile.Write(h.Home.Settings(), embedded.Settings{DefaultVersion: Kubernetes}))
	Check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"test": {Server: env.Config.Host, CertificateAuthorityData: env.Config.CAData},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: env.Config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, h.Home.Kubeconfig()))
	return env, h
}

func cluster(t *testing.T, env *controllertest.Env, name string) controllertest.Cluster {
	t.Helper()
	return controllertest.Cluster{Handle: env.Handle(t, "HostedCluster", name)}
}
