package egress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// A Proxy is an HTTP proxy that connects only where its policy permits.
type Proxy struct {
	Policy Policy
	// Management returns the management side's ranges as they are now.
	Management func() ([]netip.Prefix, error)
	Log        *slog.Logger
}

// ServeHTTP takes CONNECT, and the plain requests of an image import that is marked as insecure.
func (p Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case r.URL.Scheme == "http":
		p.forward(w, r)
	default:
		http.Error(w, "this is a proxy", http.StatusBadRequest)
	}
}

func (p Proxy) dial(ctx context.Context, _, target string) (net.Conn, error) {
	management, err := p.Management()
	if err != nil {
		return nil, fmt.Errorf("reading the management side's ranges: %w", err)
	}
	own, err := ownAddresses()
	if err != nil {
		return nil, fmt.Errorf("listing this machine's addresses: %w", err)
	}
	return p.Policy.dial(ctx, target, append(own, management...))
}

// explain logs a failure for the cluster's owner, and words it for its users. They learn nothing of the names and
// addresses on the management side, not even which exist.
func (p Proxy) explain(target string, err error) (status int, text string) {
	p.Log.Warn("cannot call", "target", target, "error", err)
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved || errors.Is(err, ErrClosed) {
		return http.StatusForbidden, "that is no address which this control plane may call; use a Service or a public " +
			"address, or have the cluster's owner add its range to spec.hangar.egress.allowedCIDRs"
	}
	return http.StatusBadGateway, "it does not answer"
}

func (p Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	backend, dialErr := p.dial(r.Context(), "tcp", r.URL.Host)
	if dialErr == nil {
		defer backend.Close()
	}
	// The API server passes on the status line and nothing else, and net/http would not let us word that.
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if dialErr != nil {
		status, text := p.explain(r.URL.Host, dialErr)
		_, _ = fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Length: 0\r\n\r\n", status, text)
		return
	}
	if _, err := fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n"); err == nil {
		splice.Join(r.Context(), client, backend)
	}
}

func (p Proxy) forward(w http.ResponseWriter, r *http.Request) {
	forwarder := httputil.ReverseProxy{
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{DialContext: p.dial, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			status, text := p.explain(r.URL.Host, err)
			http.Error(w, text, status)
		},
	}
	forwarder.ServeHTTP(w, r)
}
