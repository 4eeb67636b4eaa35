// Package configclient fetches a machine's configuration, by its user data or with its node's certificate.
package configclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/hangar-project/hangar/internal/lib/splice"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A Server is the ignition server, with a credential for it.
type Server struct {
	client *http.Client
	// Address is HOST:PORT.
	Address string
	header  http.Header
	// Ahead is how far this machine's clock was ahead of the server's at the last answer.
	Ahead time.Duration
	// whole, if not nil, is the configuration with its binaries, and stands in for the server.
	whole []byte
}

// NewServer trusts one CA.
func NewServer(address string, ca []byte, certificates ...tls.Certificate) *Server {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &Server{Address: address, header: http.Header{}, client: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return splice.Dial(ctx, address)
		},
		TLSClientConfig:       &tls.Config{RootCAs: roots, Certificates: certificates},
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		DisableKeepAlives:     true,
	}}}
}

// A statusError is any answer of the server but OK.
type statusError struct {
	status int
	text   string
	// retry says that asking again will help.
	retry bool
}

func (a *statusError) Error() string { return a.text }

func (s *Server) ask(ctx context.Context, method, address string, header http.Header) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, s.header)
	maps.Copy(request.Header, header)
	response, err := s.client.Do(request)
	if err != nil {
		return nil, s.explain(err)
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		s.Ahead = time.Since(date)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
	return nil, &statusError{response.StatusCode, strings.TrimSpace(string(text)), response.Header.Get("Retry-After") != ""}
}

// explain says what to do about a request that got no answer.
func (s *Server) explain(cause error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](cause); ok && invalid.Reason == x509.Expired {
		return fmt.Errorf("this machine's clock says %s, when the ignition server's certificate is not valid\n"+
			"  set the clock, as with chrony or systemd-timesyncd", time.Now().UTC().Format(time.RFC3339))
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](cause); ok {
		return fmt.Errorf("%s is not the ignition server of the cluster that the user data is for\n"+
			"  if that cluster was made anew, get new user data with `hangar create ignition`", s.Address)
	}
	if failed, ok := errors.AsType[*url.Error](cause); ok {
		cause = failed.Err
	}
	fix := "check that Hangar is up, and that a route and the firewalls let this machine reach that port"
	if host, _, _ := net.SplitHostPort(s.Address); net.ParseIP(host).IsLoopback() {
		fix = "that is a loopback address: run `hangar up --bind-address IP` on the management side, and get new user data"
	}
	return fmt.Errorf("cannot reach the ignition server at %s: %w\n  %s", s.Address, cause, fix)
}

// Open returns the content of a file of the configuration.
func (s *Server) Open(ctx context.Context, r igntypes.Resource, progress func(string)) (io.ReadCloser, error) {
	if ignition.IsInline(r) {
		content, err := ignition.Open(r)
		return io.NopCloser(content), err
	}
	if !strings.HasPrefix(*r.Source, "https://"+s.Address+"/") {
		return nil, fmt.Errorf("it is not on the ignition server at %s", s.Address)
	}
	return s.get(ctx, *r.Source, nil, progress)
}

// newTokenLag covers the moment between a token's Secret being made and the server's seeing it.
const newTokenLag = 2 * time.Second

// IsStored reports whether the configuration came whole from a cloud, and is the same each time.
func (s *Server) IsStored() bool { return s.whole != nil }

// Payload returns the configuration.
func (s *Server) Payload(ctx context.Context, header http.Header, progress func(string)) ([]byte, error) {
	if s.whole != nil {
		return s.whole, nil
	}
	body, err := s.get(ctx, "https://"+s.Address+ignition.PayloadPath, header, progress)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// get waits for as long as the server says that waiting will help.
func (s *Server) get(
	ctx context.Context, address string, header http.Header, progress func(string),
) (io.ReadCloser, error) {
	began := time.Now()
	for {
		body, err := s.ask(ctx, http.MethodGet, address, header)
		if err == nil {
			return body, nil
		}
		rejected, answered := errors.AsType[*statusError](err)
		switch {
		case !answered || rejected.status != http.StatusNetworkAuthenticationRequired:
			return nil, err
		case rejected.retry:
			progress("waiting: " + rejected.text)
		case time.Since(began) > newTokenLag:
			namespace, pool, _ := strings.Cut(s.header.Get("NodePool"), "/")
			return nil, fmt.Errorf("%w\n  get new user data with `hangar create ignition -n %s --nodepool %s`; "+
				"--ttl makes it last longer", err, namespace, pool)
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Preview returns the configuration that some user data leads to, with no bootstrap credential in it.
func Preview(ctx context.Context, userData []byte, progress func(string)) ([]byte, error) {
	u, err := ReadUserData(userData)
	if err != nil {
		return nil, err
	}
	s, err := u.Server(ctx)
	if err != nil {
		return nil, err
	}
	return s.Payload(ctx, http.Header{ignition.PreviewHeader: {"true"}}, progress)
}

// DeleteNode is forbidden only to a node that was deleted before.
func (s *Server) DeleteNode(ctx context.Context) error {
	body, err := s.ask(ctx, http.MethodDelete, "https://"+s.Address+ignition.NodePath, nil)
	if err == nil {
		_ = body.Close()
	}
	if rejected, ok := errors.AsType[*statusError](err); ok && rejected.status == http.StatusForbidden {
		return nil
	}
	return err
}
