package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/transport"

	"github.com/hangar-project/hangar/internal/pki"
)

// Reach checks that one of an etcd's endpoints, which have commas between them, takes a client's credentials.
func Reach(ctx context.Context, endpoints string, ca []byte, client pki.Pair) error {
	config, err := clientTLS(ca, client)
	if err != nil {
		return err
	}
	caller := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	for endpoint := range strings.SplitSeq(endpoints, ",") {
		request, failure := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(endpoint, "/")+"/version", nil)
		if failure == nil {
			var response *http.Response
			// Any answer will do: a port that serves only gRPC has no such path.
			if response, failure = caller.Do(request); failure == nil {
				return response.Body.Close()
			}
		}
		err = errors.Join(err, failure)
	}
	return err
}

func clientTLS(ca []byte, client pki.Pair) (*tls.Config, error) {
	return transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{CAData: ca, CertData: client.Cert, KeyData: client.Key}})
}
