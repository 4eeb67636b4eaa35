package pin

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/test/framework"
)

func TestAKubeletOfAnotherArchitectureIsDownloadedAndChecked(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/release/v1.34.3/bin/linux/s390x/kubelet":
			fmt.Fprint(w, "program")
		case "/release/v1.34.2/bin/linux/s390x/kubelet":
			fmt.Fprint(w, "spoiled")
		default:
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte("program")))
		}
	}))
	defer site.Close()
	r := &Resolver{Architecture: "amd64", Store: store.At(t.TempDir()), downloads: site.URL}
	get := func(version string) (v1beta1.Program, error) {
		return r.Kubelet(t.Context(), Request{}, v1beta1.WorkerRelease{Image: "builtin:" + version, KubernetesVersion: version}, "s390x", func(string) {})
	}
	first := framework.Must(get("1.34.3"))(t)
	_, err := get("1.34.2")
	framework.ErrorContains(t, err, "checksum")
	site.Close()
	if again := framework.Must(get("1.34.3"))(t); again != first || string(framework.Must(os.ReadFile(r.Store.Path(again)))(t)) != "program" {
		t.Errorf("first %+v, then %+v", first, again)
	}
}

func TestWhatAClustersOwnMirrorServesIsItsAlone(t *testing.T) {
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	mirror := framework.StartQuickRegistry(t)
	// The file has to pass for a binary.
	program := string(framework.Must(os.ReadFile("/bin/true"))(t))
	framework.Push(t, mirror+"/k8s/kubelet:v1.34.3", framework.Image(t, "s390x", framework.Layer{"usr/local/bin/kubelet": program}))
	own := Request{Mirrors: registry.Mirrors{{Source: "registry.k8s.io", Mirrors: []string{mirror + "/k8s"}, ByTag: true}}}
	r := &Resolver{Architecture: "amd64", Store: store.At(t.TempDir()), downloads: nowhere.URL}
	get := func(request Request) (v1beta1.Program, error) {
		return r.Kubelet(t.Context(), request, v1beta1.WorkerRelease{Image: "builtin:1.34.3", KubernetesVersion: "1.34.3"}, "s390x", func(string) {})
	}
	if got := framework.Must(get(own))(t); got.Source != ownMirrors {
		t.Errorf("the kubelet is from %s", got.Source)
	}
	_, err := get(Request{})
	framework.ErrorContains(t, err, "nowhere", "no mirror is set")
	r.Allowed = []string{"builtin"}
	_, err = get(own)
	framework.ErrorContains(t, err, "nowhere", "no mirror is set")
}
