package framework

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// A Registry is Debian's docker-registry on loopback, with TLS and a password.
type Registry struct {
	Host, Password string
	// CA and PullSecret are files.
	CA, PullSecret string
	// Storage is the directory with its content.
	Storage string
	// Stop ends it before the test does.
	Stop func()

	options []remote.Option
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	socket := Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	defer socket.Close()
	address, _ := socket.Addr().(*net.TCPAddr)
	return address.Port
}

// Certificate makes a CA and a certificate from it, good for serving these hosts and as a client.
func Certificate(t testing.TB, user string, hosts ...string) (ca []byte, pair pki.Pair) {
	t.Helper()
	keys := Must(pki.New(rand.Text(), time.Now()))(t)
	Must(keys.Issue([]pki.Request{{Identity: "test", Authority: pki.ServingCA, User: user, Hosts: hosts}}, time.Now(), 24*time.Hour))(t)
	return keys.Trust(pki.ServingCA), keys.Certificates["test"]
}

// PullSecret is a pull secret with one entry.
func PullSecret(key, user, password string) string {
	return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, key, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

// StartRegistry starts one for a test.
func StartRegistry(t testing.TB) *Registry { t.Helper(); return StartRegistryAt(t, "127.0.0.1") }

// StartRegistryAt starts one on another address of this machine.
func StartRegistryAt(t testing.TB, ip string) *Registry {
	t.Helper()
	program, dir := Program(t, "docker-registry"), Must(os.MkdirTemp("", "hangar-registry-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Check(t, os.Chmod(dir, 0o755))
	write := func(name string, data []byte) string {
		Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
		return filepath.Join(dir, name)
	}
	ca, pair := Certificate(t, "", ip)
	r := &Registry{Host: fmt.Sprintf("%s:%d", ip, FreePort(t)), Password: rand.Text(), CA: write("ca.crt", ca), Storage: filepath.Join(dir, "storage")}
	r.PullSecret = write("pull-secret.json", []byte(PullSecret(r.Host, "tester", r.Password)))
	users := write("htpasswd", append([]byte("tester:"), Must(bcrypt.GenerateFromPassword([]byte(r.Password), bcrypt.MinCost))(t)...))
	config := write("config.yml", fmt.Appendf(nil, `version: 0.1
log: {level: error}
storage: {filesystem: {rootdirectory: %q}}
auth: {htpasswd: {realm: test, path: %q}}
http: {addr: %q, secret: test, tls: {certificate: %q, key: %q}}
`, r.Storage, users, r.Host, write("tls.crt", pair.Cert), write("tls.key", pair.Key)))

	cmd := exec.CommandContext(context.Background(), program, "serve", config)
	Check(t, cmd.Start())
	r.Stop = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(r.Stop)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots}}
	Eventually(t, func() error {
		conn, err := dialer.DialContext(t.Context(), "tcp", r.Host)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	r.options = []remote.Option{
		remote.WithAuth(&authn.Basic{Username: "tester", Password: r.Password}),
		remote.WithTransport(&http.Transport{TLSClientConfig: dialer.Config}),
	}
	return r
}

// StartQuickRegistry starts go-containerregistry's registry in this process, on plain HTTP, and
// returns its host. Each fault sees a request first, and answers it by returning true.
func StartQuickRegistry(t testing.TB, faults ...func(http.ResponseWriter, *http.Request) bool) string {
	real := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, fault := range faults {
			if fault(w, r) {
				return
			}
		}
		real.ServeHTTP(w, r)
	}))
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Flags let a hangar command into the registry.
func (r *Registry) Flags() []string {
	return []string{"--pull-secret", r.PullSecret, "--certificate-authority", r.CA}
}

// OC runs one of the real `oc adm release` commands against the registry.
func (r *Registry) OC(t testing.TB, args ...string) Result {
	t.Helper()
	cmd := Command(t, Program(t, "oc"), append([]string{"adm", "release", "-a", r.PullSecret}, args...)...)
	cmd.Env = []string{"SSL_CERT_FILE=" + r.CA, "HOME=" + filepath.Dir(r.CA)}
	return Run(t, cmd)
}

// CountVisitors takes the port of a registry that was stopped, and counts who comes.
func (r *Registry) CountVisitors(t testing.TB) *atomic.Int32 {
	t.Helper()
	var visitors atomic.Int32
	socket := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", r.Host))(t)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			visitors.Add(1)
			_ = conn.Close()
		}
	}()
	return &visitors
}

// Pull returns an image that the registry has.
func (r *Registry) Pull(t testing.TB, reference string) v1.Image {
	t.Helper()
	return Must(remote.Image(Must(name.ParseReference(reference))(t), r.options...))(t)
}

// Push stores an image or an index as REPOSITORY:TAG, and returns its name by digest.
func (r *Registry) Push(t testing.TB, tagged string, artifact Artifact) string {
	t.Helper()
	return Push(t, r.Host+"/"+tagged, artifact, r.options...)
}

// Push stores an image or an index in any registry, and returns its name by digest.
func Push(t testing.TB, to string, artifact Artifact, options ...remote.Option) string {
	t.Helper()
	ref := Must(name.ParseReference(to))(t)
	Check(t, remote.Push(ref, artifact, options...))
	return ref.Context().Digest(Must(artifact.Digest())(t).String()).String()
}
