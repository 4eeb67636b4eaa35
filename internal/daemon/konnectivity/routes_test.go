package konnectivity

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	tunnelclient "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/pkg/client"
	frontend "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/proto/client"
	"sigs.k8s.io/apiserver-network-proxy/pkg/server"
	"sigs.k8s.io/apiserver-network-proxy/pkg/server/proxystrategies"

	"github.com/hangar-project/hangar/test/framework"
)

// Both ends are the real ones: the API server's client, and the tunnel server with no agent.
func TestARouteLeadsToItsAddressAndNowhereElse(t *testing.T) {
	big := bytes.Repeat([]byte("0123456789"), 100_000)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(framework.Must(io.ReadAll(r.Body))(t))
	}))
	defer backend.Close()
	r := &routes{
		ProxyServiceServer: server.NewProxyServer("id",
			[]proxystrategies.ProxyStrategy{proxystrategies.ProxyStrategyDefault}, 1,
			&server.AgentTokenAuthenticationOptions{}, 10),
	}
	framework.Check(t, r.Set("known.invalid:80="+backend.Listener.Addr().String()))
	front := grpc.NewServer()
	socket := framework.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	frontend.RegisterProxyServiceServer(front, r)
	go func() { _ = front.Serve(socket) }()
	defer front.Stop()

	caller := &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			tunnel, err := tunnelclient.CreateSingleUseGrpcTunnelWithContext(ctx, t.Context(), socket.Addr().String(),
				grpc.WithTransportCredentials(insecure.NewCredentials()))
			if err != nil {
				return nil, err
			}
			return tunnel.DialContext(ctx, network, address)
		},
	}}
	echo := func(url string) ([]byte, error) {
		response, err := caller.Do(framework.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, url,
			bytes.NewReader(big)))(t))
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}
	if got := framework.Must(echo("http://known.invalid"))(t); !bytes.Equal(got, big) {
		t.Errorf("%d bytes of %d came back", len(got), len(big))
	}
	for _, url := range []string{backend.URL, "http://known.invalid:81"} {
		_, err := echo(url)
		framework.ErrorContains(t, err, "No agent available")
	}
}
