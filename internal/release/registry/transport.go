package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// transport adds deadlines and retries, and keeps credentials off plain HTTP.
type transport struct {
	base     *http.Transport
	insecure bool
	timeout  time.Duration
}

const (
	tries      = 5
	maxBackoff = 10 * time.Second
)

var errPlainHTTP = errors.New("it does not speak TLS")

func newTransport(o Options) (*transport, error) {
	t := &transport{insecure: o.Insecure, timeout: o.Timeout}
	if t.timeout == 0 {
		t.timeout = 30 * time.Second
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: o.SkipVerify}
	if len(o.TrustBundle) > 0 {
		var err error
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(o.TrustBundle) {
			return nil, errors.New("the trust bundle holds no PEM certificate")
		}
	}
	t.base = &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: t.timeout / 3}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   t.timeout / 3,
		ResponseHeaderTimeout: t.timeout,
		IdleConnTimeout:       time.Minute,
		MaxIdleConnsPerHost:   16,
		ForceAttemptHTTP2:     true,
	}
	return t, nil
}

func (t *transport) allowsPlain(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return t.insecure || host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !t.allowsPlain(request.URL.Host) {
		return nil, errPlainHTTP
	}
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Steps: tries}
	for try := 1; ; try++ {
		response, err := t.once(request)
		repeatable := request.Body == nil || request.Body == http.NoBody
		if err != nil || try == tries || !repeatable || !busy(response.StatusCode) {
			return response, err
		}
		pause := backoff.Step()
		if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
			pause = max(pause, time.Duration(seconds)*time.Second)
		}
		_ = response.Body.Close()
		select {
		case <-request.Context().Done():
			return nil, context.Cause(request.Context())
		case <-time.After(min(pause, maxBackoff)):
		}
	}
}

func busy(status int) bool {
	return status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func (t *transport) once(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	response, err := t.base.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	stalled := time.AfterFunc(t.timeout, func() { cancel(fmt.Errorf("it sent nothing for %s", t.timeout)) })
	stalled.Stop()
	response.Body = &stallGuard{response.Body, stalled, t.timeout, cancel}
	return response, nil
}

// An stallGuard gives up on a download that has stalled, however long a moving one takes.
type stallGuard struct {
	io.ReadCloser
	stalled *time.Timer
	timeout time.Duration
	cancel  context.CancelCauseFunc
}

func (b *stallGuard) Read(p []byte) (int, error) {
	b.stalled.Reset(b.timeout)
	defer b.stalled.Stop()
	return b.ReadCloser.Read(p)
}

func (b *stallGuard) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
