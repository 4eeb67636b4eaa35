package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/transport"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// Access is how a client reaches an etcd.
type Access struct {
	// Endpoint is a URL, or for Reach several with commas between.
	Endpoint string
	CA       []byte
	Client   pki.Pair
}

// Reach checks that one of the endpoints takes the client's credentials.
func (a Access) Reach(ctx context.Context) error {
	_, err := a.version(ctx)
	return err
}

// version returns the status of the first answer. Any will do: a port that serves only gRPC has no such path.
func (a Access) version(ctx context.Context) (status int, err error) {
	for endpoint := range strings.SplitSeq(a.Endpoint, ",") {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		response, failure := a.call(ctx, http.MethodGet, strings.TrimRight(endpoint, "/")+"/version", nil)
		cancel()
		if failure == nil {
			return response.StatusCode, response.Body.Close()
		}
		err = errors.Join(err, failure)
	}
	return 0, err
}

// await is version for an etcd that may be starting.
func (a Access) await(ctx context.Context) (status int, err error) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		status, err = a.version(ctx)
		return err == nil, nil
	})
	if err != nil {
		err = fmt.Errorf("etcd does not answer: %w", err)
	}
	return status, err
}

func (a Access) call(ctx context.Context, method, address string, body io.Reader) (*http.Response, error) {
	config, tlsErr := a.tls()
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err := errors.Join(tlsErr, err); err != nil {
		return nil, err
	}
	once := &http.Transport{TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second, DisableKeepAlives: true}
	return once.RoundTrip(request)
}

func (a Access) tls() (*tls.Config, error) {
	config := transport.TLSConfig{CAData: a.CA, CertData: a.Client.Cert, KeyData: a.Client.Key}
	return transport.TLSConfigFor(&transport.Config{TLS: config})
}

func (a Access) connect(ctx context.Context) (*clientv3.Client, error) {
	config, err := a.tls()
	if err != nil {
		return nil, err
	}
	return clientv3.New(clientv3.Config{
		Endpoints:            []string{a.Endpoint},
		TLS:                  config,
		Logger:               zap.NewNop(),
		Context:              ctx,
		DialKeepAliveTime:    30 * time.Second,
		DialKeepAliveTimeout: time.Minute,
		DialOptions:          []grpc.DialOption{grpc.WithNoProxy()},
	})
}
