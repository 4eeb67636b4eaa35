package localregistry

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	. "github.com/hangar-project/hangar/test/framework"
)

func storeIn(root, cluster string) Store {
	return Store{Dir: filepath.Join(root, cluster), Root: root, Peers: "*"}
}

func start(t *testing.T) *Server {
	listener := httptest.NewUnstartedServer(nil)
	s := &Server{Store: storeIn(t.TempDir(), "one"), Port: uint16(listener.Listener.Addr().(*net.TCPAddr).Port)}
	s.BuiltIn = func(name string) *v1.Config { return map[string]*v1.Config{"system.invalid/pause:1": {}}[name] }
	listener.Listener, listener.Config.Handler = OwnUserOnly(listener.Listener), s.ForUser()
	listener.Start()
	t.Cleanup(listener.Close)
	return s
}

func TestWhatIsPushedCanBePulled(t *testing.T) {
	s := start(t)
	image := Image(t, "amd64", Layer{"a": "1"}, Layer{"b": "2"})
	for repository, artifact := range map[string]Artifact{
		"image": image, "team/index": Index(t, types.OCIImageIndex, image, Image(t, "arm64", Layer{"c": "3"})),
	} {
		tagged := Host(s.Port) + "/" + repository + ":1"
		for _, reference := range []string{Push(t, tagged, artifact), tagged} {
			pulled := Must(remote.Image(Must(name.ParseReference(reference))(t)))(t)
			for _, layer := range Must(pulled.Layers())(t) {
				// The client checks each digest as it reads.
				Must(io.Copy(io.Discard, Must(layer.Compressed())(t)))(t)
			}
			if Must(pulled.Digest())(t) != Must(image.Digest())(t) {
				t.Errorf("%s is another image", reference)
			}
		}
	}
	if tags := Must(s.Store.Tags())(t); len(tags) != 2 || tags[0].Name != Host(s.Port)+"/image:1" || tags[0].Loaded {
		t.Errorf("the tags are %+v", tags)
	}
}

func TestRequests(t *testing.T) {
	s := start(t)
	Must(s.Store.AddImage("docker.io/library/app:dev", Image(t, "amd64", Layer{"a": "1"}), true))(t)
	own := "http://" + Host(s.Port)
	zeros := "sha256:" + strings.Repeat("0", 64)
	for name, tc := range map[string]struct {
		handler                   http.Handler
		method, url, body, origin string
		want                      int
	}{
		"a node finds a loaded image":     {s.ForNodes(), "HEAD", "/v2/library/app/manifests/dev?ns=docker.io", "", "", 200},
		"and a built-in one":              {s.ForNodes(), "GET", "/v2/pause/manifests/1?ns=system.invalid", "", "", 200},
		"and goes on for another's":       {s.ForNodes(), "GET", "/v2/library/app/manifests/dev?ns=other.invalid", "", "", 404},
		"a node cannot push":              {s.ForNodes(), "POST", "/v2/app/blobs/uploads/", "", "", 405},
		"nor can a web page":              {s.ForUser(), "POST", own + "/v2/app/blobs/uploads/", "", "http://page.invalid", 403},
		"nor one whose name leads here":   {s.ForUser(), "POST", "http://page.invalid/v2/app/blobs/uploads/", "", "", 403},
		"content has to match its digest": {s.ForUser(), "POST", own + "/v2/app/blobs/uploads/?digest=" + zeros, "x", "", 400},
		"an upload has to be begun":       {s.ForUser(), "PATCH", own + "/v2/app/blobs/uploads/..", "x", "", 404},
		"a manifest needs its layers":     {s.ForUser(), "PUT", own + "/v2/app/manifests/1", `{"layers": [{"digest": "` + zeros + `"}]}`, "", 400},
	} {
		t.Run(name, func(t *testing.T) {
			request, response := httptest.NewRequestWithContext(t.Context(), tc.method, tc.url, strings.NewReader(tc.body)), httptest.NewRecorder()
			request.Header.Set("Origin", tc.origin)
			if tc.handler.ServeHTTP(response, request); response.Code != tc.want {
				t.Errorf("it is answered %d: %s", response.Code, response.Body)
			}
		})
	}
}

func TestClustersShareALayerAndEachKeepsIt(t *testing.T) {
	root, image := t.TempDir(), Image(t, "amd64", Layer{"a": "1"})
	one, two := storeIn(root, "one"), storeIn(root, "two")
	layer := Must(image.Manifest())(t).Layers[0].Digest
	var files []os.FileInfo
	for _, store := range []Store{one, two} {
		Must(store.AddImage("docker.io/library/app:dev", image, true))(t)
		files = append(files, Must(os.Stat(store.blobPath(layer)))(t))
	}
	Check(t, os.RemoveAll(one.Dir))
	if !os.SameFile(files[0], files[1]) || !two.Has(layer) {
		t.Error("it is stored twice, or went with the first")
	}
}
