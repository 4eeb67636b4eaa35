package registry_test

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
)

// pull reads a whole image.
func pull(ctx context.Context, options registry.Options, image string) (content string, err error) {
	client, clientErr := registry.NewClient(options)
	ref, refErr := registry.ParseRef(image)
	if err := errors.Join(clientErr, refErr); err != nil {
		return "", err
	}
	defer client.Close()
	artifact, err := client.Get(ctx, ref)
	if err != nil {
		return "", err
	}
	found, err := artifact.Image(ctx, "amd64")
	if err != nil {
		return "", err
	}
	err = found.Walk(ctx, func(_ *tar.Header, r io.Reader) error {
		data, err := io.ReadAll(r)
		content += string(data)
		return err
	}, nil)
	return content, err
}

// faulty is a registry with the image a:1, whose blobs then go through a fault.
func faulty(t *testing.T, fault func(http.ResponseWriter, *http.Request) bool) string {
	var armed atomic.Bool
	host := StartQuickRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		return armed.Load() && strings.Contains(r.URL.Path, "/blobs/") && fault(w, r)
	})
	Push(t, host+"/a:1", Image(t, "amd64", Layer{"file": "hello"}))
	armed.Store(true)
	return host + "/a:1"
}

func TestABusyRegistryIsAskedAgain(t *testing.T) {
	var asked atomic.Int32
	image := faulty(t, func(w http.ResponseWriter, _ *http.Request) bool {
		status, busy := map[int32]int{1: 429, 2: 503, 4: 500}[asked.Add(1)]
		if busy {
			w.WriteHeader(status)
		}
		return busy
	})
	if got := Must(pull(t.Context(), registry.Options{}, image))(t); got != "hello" {
		t.Errorf("got %q", got)
	}
}

func TestAStalledDownloadIsGivenUp(t *testing.T) {
	image := faulty(t, func(w http.ResponseWriter, r *http.Request) bool {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	})
	_, err := pull(t.Context(), registry.Options{Timeout: time.Second}, image)
	ErrorContains(t, err, "sent nothing for 1s")
}

func TestCache(t *testing.T) {
	var fetched atomic.Int32
	image, dir := faulty(t, func(http.ResponseWriter, *http.Request) bool { fetched.Add(1); return false }), t.TempDir()
	options := registry.Options{Cache: registry.NewCache(dir, 4000)}
	var askers sync.WaitGroup
	for range 8 {
		askers.Go(func() {
			if got, err := pull(t.Context(), options, image); got != "hello" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	if askers.Wait(); fetched.Load() != 2 {
		t.Errorf("eight askers caused %d fetches of a config and a layer", fetched.Load())
	}
	for _, path := range Must(filepath.Glob(dir + "/*"))(t) {
		Check(t, os.WriteFile(path, []byte("spoiled"), 0o600))
	}
	if got := Must(pull(t.Context(), options, image))(t); got != "hello" || fetched.Load() != 4 {
		t.Errorf("from a spoiled cache: %q after %d fetches", got, fetched.Load())
	}
	host, size := StartQuickRegistry(t), int64(0)
	for i := range 5 {
		Must(pull(t.Context(), options, Push(t, host+"/b:1", Image(t, "amd64", Layer{"file": fmt.Sprint(i)}))))(t)
	}
	for _, path := range Must(filepath.Glob(dir + "/*"))(t) {
		size += Must(os.Stat(path))(t).Size()
	}
	if size == 0 || size > 4000 {
		t.Errorf("the cache holds %d bytes", size)
	}
}

func TestACopyResumesAndTagsLast(t *testing.T) {
	first, second := Layer{"first": "1"}, Layer{"second": "2"}
	image := Image(t, "amd64", first, second)
	broken := Must(image.Manifest())(t).Layers[1]
	var failing atomic.Bool
	host := StartQuickRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if failing.Load() && strings.HasSuffix(r.URL.Path, broken.Digest.Hex) {
			_, _ = w.Write(make([]byte, broken.Size))
			return true
		}
		return false
	})
	source := Must(registry.ParseRef(Push(t, host+"/a:1", image)))(t)
	for _, to := range []string{"oci:" + t.TempDir() + ":1", StartQuickRegistry(t) + "/b:1"} {
		client := Must(registry.NewClient(registry.Options{}))(t)
		transfer := func() (int64, error) {
			copier := client.NewCopier()
			err := copier.Copy(t.Context(), Must(client.Get(t.Context(), source))(t), Must(registry.ParseRef(to))(t))
			return copier.Copied.Load(), err
		}
		failing.Store(true)
		_, err := transfer()
		ErrorContains(t, err, host, "digest mismatch")
		_, err = pull(t.Context(), registry.Options{}, to)
		ErrorContains(t, err, "not found")
		failing.Store(false)
		Must(transfer())(t)
		if again := Must(transfer())(t); again != 0 || Must(pull(t.Context(), registry.Options{}, to))(t) != "21" {
			t.Errorf("%s: a finished copy sent %d bytes again, or is not whole", to, again)
		}
	}
}
