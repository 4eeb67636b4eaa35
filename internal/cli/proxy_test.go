package cli

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/test/framework"
)

// route says how a configuration would reach its server. It dials nothing.
func route(t *testing.T, config *rest.Config) string {
	if config.Proxy == nil {
		return "environment"
	}
	if proxy := framework.Must(config.Proxy(&http.Request{}))(t); proxy != nil {
		return proxy.Host
	}
	return "direct"
}

func TestAServerOnThisMachineIsReachedDirectly(t *testing.T) {
	want := map[string]string{"elsewhere.invalid": "environment", framework.Must(os.Hostname())(t): "direct"}
	for _, address := range framework.Must(net.InterfaceAddrs())(t) {
		want[address.(*net.IPNet).IP.String()] = "direct"
	}
	for host, want := range want {
		config := &rest.Config{Host: "https://" + net.JoinHostPort(host, "6443")}
		bypassProxyIfLocal(config)
		if got := route(t, config); got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
		config.Proxy = http.ProxyURL(&url.URL{Host: "own.invalid"})
		bypassProxyIfLocal(config)
		if got := route(t, config); got != "own.invalid" {
			t.Errorf("%s: its own proxy became %s", host, got)
		}
	}
}

func TestAnEmbeddedClusterIsReachedDirectlyUnderAnyName(t *testing.T) {
	const kubeconfig = `{clusters: [{name: a, cluster: {server: "https://api.invalid"}}], contexts: [{name: a, context: {cluster: a}}], current-context: a}`
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string][]byte{v1beta1.KubeconfigKey: []byte(kubeconfig)}}
	hc := &v1beta1.HostedCluster{}
	hc.Status.Kubeconfig = &corev1.LocalObjectReference{Name: "a"}
	for dir, want := range map[string]string{t.TempDir(): "direct", "": "environment"} {
		m := &management{Client: fake.NewClientBuilder().WithObjects(secret).Build(), home: home.Home(dir)}
		if got := route(t, framework.Must(m.guestConfig(t.Context(), hc))(t)); got != want {
			t.Errorf("with the home %q: got %s, want %s", dir, got, want)
		}
	}
}
