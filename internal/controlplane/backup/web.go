package backup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/hangar-project/hangar/internal/lib/splice"
)

// web is one https URL, such as a presigned one, which can only be read.
type web struct {
	client *http.Client
	url    string
}

// idleTimeout is how long a server may be silent.
const idleTimeout = 2 * time.Minute

func (a Access) transport() (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if bundle := a[CABundle]; len(bundle) > 0 && !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s is not PEM certificates\n  store text that begins with -----BEGIN CERTIFICATE-----",
			CABundle)
	}
	return &http.Transport{
		Proxy:              http.ProxyFromEnvironment,
		TLSClientConfig:    &tls.Config{RootCAs: roots},
		DisableCompression: true,
		IdleConnTimeout:    5 * time.Second,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := splice.Dial(ctx, address)
			return idleLimited{conn}, err
		},
	}, nil
}

// idleLimited gives up on a connection over which nothing moves. An archive's size has no limit, so its time has none.
type idleLimited struct{ net.Conn }

func (c idleLimited) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Read(p)
}

func (c idleLimited) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Write(p)
}

func newWeb(address string, a Access) (web, error) {
	transport, err := a.transport()
	return web{&http.Client{Transport: transport}, address}, err
}

func (w web) open(ctx context.Context, _ string) (io.ReadCloser, int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.url, nil)
	if err != nil {
		return nil, 0, errors.New("it is not a URL")
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, 0, errors.Unwrap(err) // the URL itself may be a credential
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, 0, fmt.Errorf("the server answers %s\n  check the URL; a presigned one may have expired", response.Status)
	}
	return response.Body, response.ContentLength, nil
}

var errReadOnly = errors.New("an https URL can only be read\n  write s3://BUCKET/KEY")

func (web) put(context.Context, string, io.Reader) error   { return errReadOnly }
func (web) list(context.Context, string) ([]string, error) { return nil, errReadOnly }
func (web) remove(context.Context, string) error           { return errReadOnly }
