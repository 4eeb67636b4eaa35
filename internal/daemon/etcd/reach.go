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
	_, err := a.probe(ctx)
	return err
}

// probe asks each endpoint until one answers. It reports whether that was a member: the receiver of a restore has no
// such path. A member gives its version or, on a port that serves only gRPC, says that this request is not gRPC.
func (a Access) probe(ctx context.Context) (member bool, err error) {
	for endpoint := range strings.SplitSeq(a.Endpoint, ",") {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		response, failure := a.call(ctx, http.MethodGet, strings.TrimRight(endpoint, "/")+"/version", nil)
		cancel()
		if failure == nil {
			return response.StatusCode != http.StatusNotFound, response.Body.Close()
		}
		err = errors.Join(err, failure)
	}
	return false, err
}

// await is probe for an etcd that may be starting.
func (a Access) await(ctx context.Context) (member bool, err error) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		member, err = a.probe(ctx)
		return err == nil, nil
	})
	if err != nil {
		err = fmt.Errorf("etcd does not answer: %w", err)
	}
	return member, err
}

func (a Access) call(ctx context.Context, method, address string, body io.Reader) (*http.Response, error) {
	config, tlsErr := a.tls()
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err := errors.Join(tlsErr, err); err != nil {
		return nil, err
	}
	once := &http.Transport{
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		DisableKeepAlives:   true,
		ForceAttemptHTTP2:   true, // gRPC's server speaks nothing else
	}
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
