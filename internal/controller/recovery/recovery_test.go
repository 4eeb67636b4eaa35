package recovery_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/recovery"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/operator"
	"github.com/hangar-project/hangar/test/framework"
)

func TestMain(m *testing.M) { Main(m) }

// A rig is a home with one cluster, which names a Secret and has a pool.
type rig struct {
	*Env
	home    home.Home
	cluster Cluster
	id      string
	// refuseClusters fails the operator's requests to create a HostedCluster.
	refuseClusters atomic.Bool
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (r *rig) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if r.refuseClusters.Load() && request.Method == http.MethodPost &&
			strings.HasSuffix(request.URL.Path, "/hostedclusters") {
			return nil, errors.New("the connection broke")
		}
		return next.RoundTrip(request)
	})
}

func newRig(t *testing.T) *rig {
	r := &rig{home: home.Home(t.TempDir())}
	framework.Check(t, os.Mkdir(r.home.Planes(), 0o700))
	r.Env = New(t, Configure(func(o *operator.Options) {
		o.Home = r.home
		o.Config.Wrap(r.wrap)
	}))
	r.PutSecret(t, "aes", v1beta1.EncryptionKeyKey, strings.Repeat("k", 32))
	r.cluster = r.ReadyCluster(t, "demo", "secretEncryption: {type: aescbc, aescbc: {activeKey: {name: aes}}}")
	r.id = r.cluster.ID(t)
	// The fake runtime makes no directory, and neither may the controller.
	if _, err := os.Stat(r.home.Plane(r.id)); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the control plane's directory: %v", err)
	}
	framework.Check(t, os.Mkdir(r.home.Plane(r.id), 0o700))
	r.cluster.Pool(t, "workers", "replicas: 0")
	Eventually(t, func() error {
		_, err := recovery.Read(r.home, r.id)
		return err
	})
	r.Settle(t)
	return r
}

func TestAClusterIsTakenBackWithNoRestart(t *testing.T) {
	for name, interrupted := range map[string]bool{"at the first try": false, "after a try that was cut short": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.cluster.Patch(t, "{hangar: {rotate: {encryptionKey: once}}}")
			r.cluster.Ready(t)
			data := r.cluster.Data(t)
			restarts := r.cluster.Restarts(t)
			r.LoseObjects(t)
			if interrupted {
				r.refuseClusters.Store(true)
				r.Start(t)
				framework.Contains(t, r.Log(), "cannot adopt a control plane")
				r.refuseClusters.Store(false)
			}
			r.Start(t)
			r.cluster.Ready(t)
			if r.cluster.ID(t) != r.id || r.cluster.Data(t) != data || !r.Handle(t, "NodePool", "workers").Exists(t) {
				t.Error("it is not the same cluster, or has lost its pool")
			}
			if restarted := restarts(); len(restarted) > 0 {
				t.Errorf("these restarted: %v", restarted)
			}
		})
	}
}

func TestLostKeysDoNotReplaceTheirCopy(t *testing.T) {
	r := newRig(t)
	keys := r.cluster.Owned(t, "Secret", owned.Authorities)
	framework.Check(t, keys.TryPatch(t, "data: null"))
	r.cluster.Await(t, v1beta1.Degraded, True, v1beta1.ReasonKeysLost)
	r.Settle(t)
	r.LoseObjects(t)
	r.Start(t)
	r.cluster.Ready(t)
}

func TestAClusterThatWasRemovedByForceStaysRemoved(t *testing.T) {
	r := newRig(t)
	r.Crash(t)
	framework.Check(t, r.cluster.TryPatch(t, "metadata: {finalizers: null}"))
	r.cluster.Delete(t)
	r.Start(t)
	if r.cluster.Exists(t) {
		t.Error("it was created again")
	}
}

func TestAClusterWhoseNameIsTakenIsLeftAsItIs(t *testing.T) {
	r := newRig(t)
	r.LoseObjects(t)
	other := r.Cluster(t, "demo", "")
	r.Start(t)
	other.Ready(t)
	framework.Contains(t, r.Log(), "the name clusters/demo is taken")
	if other.ID(t) == r.id || len(r.Runtime.Running(r.id)) == 0 {
		t.Error("the old control plane was given away or stopped")
	}
}
