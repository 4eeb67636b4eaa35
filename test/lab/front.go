package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/test/framework"
)

// A Front puts TLS before each of the cloud's services, at an address that lab machines reach. It can spoil calls.
type Front struct {
	Keystone string
	CA       []byte

	spoil atomic.Pointer[Spoiler]
}

// A Spoiler has its way with a call. pass has the cloud carry it out, and returns the answer.
type Spoiler func(r *http.Request, pass func() *http.Response) *http.Response

// Spoil gives all further calls to a Spoiler or, with nil, to the cloud. One that returns nil has the connection cut.
func (f *Front) Spoil(s Spoiler) { f.spoil.Store(&s) }

// Rejection is an answer that never came from the cloud.
func Rejection(status int, body string) *http.Response {
	return &http.Response{
		StatusCode: status, Header: http.Header{"Retry-After": {"0"}}, Body: io.NopCloser(strings.NewReader(body)),
	}
}

func startFront(t testing.TB) *Front {
	t.Helper()
	ca, pair := Certificate(t, "", Host)
	f := &Front{CA: ca}
	servers := map[int]*httptest.Server{}
	f.Spoil(nil)
	var addresses []string
	for _, port := range []int{cloudPort, cloudPort + 1, cloudPort + 2, cloudPort + 4} {
		socket := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", Host+":0"))(t)
		servers[port] = &httptest.Server{
			Listener: socket, TLS: &tls.Config{Certificates: []tls.Certificate{Must(tls.X509KeyPair(pair.Cert, pair.Key))(t)}},
		}
		addresses = append(addresses, fmt.Sprint("http://127.0.0.1:", port), "https://"+socket.Addr().String())
	}
	// The catalog and the links in answers lead here too.
	moved := strings.NewReplacer(addresses...)
	for port, server := range servers {
		server.Config = &http.Server{
			Handler:           f.handler(fmt.Sprint("127.0.0.1:", port), moved),
			ReadHeaderTimeout: time.Minute,
			ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		}
		server.StartTLS()
		t.Cleanup(func() {
			server.CloseClientConnections()
			server.Close()
		})
	}
	f.Keystone = moved.Replace(Keystone)
	return f
}

func (f *Front) handler(backend string, moved *strings.Replacer) http.HandlerFunc {
	transport := &http.Transport{DisableKeepAlives: true}
	return func(w http.ResponseWriter, r *http.Request) {
		pass := func() *http.Response {
			out := r.Clone(context.WithoutCancel(r.Context()))
			out.URL.Scheme = "http"
			out.URL.Host = backend
			out.Host = backend
			out.RequestURI = ""
			answer, err := transport.RoundTrip(out)
			if err != nil {
				return Rejection(http.StatusBadGateway, err.Error())
			}
			return answer
		}
		spoil := *f.spoil.Load()
		if spoil == nil {
			spoil = func(_ *http.Request, pass func() *http.Response) *http.Response { return pass() }
		}
		answer := spoil(r, pass)
		if answer == nil {
			panic(http.ErrAbortHandler)
		}
		defer answer.Body.Close()
		content := io.Reader(answer.Body)
		maps.Copy(w.Header(), answer.Header)
		if strings.Contains(answer.Header.Get("Content-Type"), "json") {
			text, _ := io.ReadAll(content)
			content = strings.NewReader(moved.Replace(string(text)))
			w.Header().Del("Content-Length")
		}
		w.WriteHeader(answer.StatusCode)
		_, _ = io.Copy(w, content)
	}
}
